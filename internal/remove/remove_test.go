package remove

import (
	"errors"
	"io/fs"
	"os"
	"testing"
)

func TestShutFoldersGoAndWhatLinksLeadToStays(t *testing.T) {
	dir, outside := t.TempDir()+"/dir", t.TempDir()
	if err := errors.Join(os.MkdirAll(dir+"/shut/below", 0o700), os.Symlink(outside, dir+"/shut/link"),
		os.Chmod(outside, 0o500), os.Chmod(dir+"/shut", 0), os.Chmod(dir, 0), All(dir)); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the folder stays: %v", err)
	}
	if info, err := os.Stat(outside); err != nil || info.Mode().Perm() != 0o500 {
		t.Errorf("the link was followed: %v, %v", info, err)
	}
}
