package cli

import (
	"bufio"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
)

// replaceFile goes by a rename, since the folder may be a workspace in which a
// command has left a link under that name.
func replaceFile(dir *os.Root, name string, mode fs.FileMode, write func(io.Writer) error) error {
	draft := ".proofcage-" + rand.Text()
	file, err := dir.OpenFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(file)
	if err = errors.Join(write(buffered), buffered.Flush(), file.Close()); err == nil {
		err = dir.Rename(draft, name)
	}
	if err != nil {
		return errors.Join(err, dir.Remove(draft))
	}
	return nil
}
