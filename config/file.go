package config

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"syscall"
)

// readFile reads a file of at most maxFileSize.
func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return readBounded(file)
}

func readBounded(file *os.File) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(file, int64(maxFileSize)+1))
	if err == nil && Size(len(data)) > maxFileSize {
		err = fmt.Errorf("%s is larger than %s, the limit for a config file", file.Name(), maxFileSize)
	}
	return data, err
}

// rewrite replaces a file atomically with what content returns. Other
// processes wait meanwhile, so that no update is lost.
func rewrite(path string, content func() ([]byte, error)) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("cannot save %s: %w", path, err)
		}
	}()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	data, err := content()
	if err != nil {
		return err
	}
	if Size(len(data)) > maxFileSize {
		return fmt.Errorf("it would grow past %s, the limit", maxFileSize)
	}
	file, err := os.CreateTemp(dir.Name(), ".saving-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
