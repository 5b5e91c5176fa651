// Package remove deletes the folders that jailed code has filled. It never follows
// a link out of them.
package remove

import (
	"io/fs"
	"os"
	"path/filepath"
)

// All is os.RemoveAll that also removes directories that deny their owner, as Go's module cache does.
func All(path string) error {
	if os.RemoveAll(path) == nil {
		return nil
	}
	root, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer root.Close()
	// Whatever fails here makes the second attempt fail, which is reported.
	_ = fs.WalkDir(root.FS(), filepath.Base(path), func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = root.Chmod(name, 0o700)
		}
		return nil
	})
	return root.RemoveAll(filepath.Base(path))
}
