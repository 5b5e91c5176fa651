package journal

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
)

// PutBlob stores a large output beside the log, and returns its name, which is
// its SHA-256.
func (w *Writer) PutBlob(data []byte) (name string, err error) {
	name = digest(data)
	path := filepath.Join(w.path(blobsName), name)
	if info, err := os.Stat(path); err == nil && info.Size() == int64(len(data)) {
		return name, nil
	}
	if err := placeFile(path, data, false, os.Rename); err != nil {
		return "", w.explain(err)
	}
	w.blobMutex.Lock()
	defer w.blobMutex.Unlock()
	w.unsyncedBlobs = append(w.unsyncedBlobs, path)
	return name, nil
}

// syncBlobs waits for the disk once a turn, where PutBlob would wait once a step.
func (w *Writer) syncBlobs() error {
	w.blobMutex.Lock()
	paths := w.unsyncedBlobs
	w.unsyncedBlobs = nil
	w.blobMutex.Unlock()
	if len(paths) == 0 {
		return nil
	}
	for _, path := range append(paths, w.path(blobsName)) {
		if err := syncPath(path); err != nil {
			return err
		}
	}
	return nil
}

// ReadBlob returns a stored output, after checking it against its name.
func ReadBlob(stateDir, id, name string) ([]byte, error) {
	if err := checkID(id); err != nil {
		return nil, err
	}
	if !isHex(name, hashLength) {
		return nil, fmt.Errorf("%.80q does not name a stored output", name)
	}
	data, err := os.ReadFile(filepath.Join(recordDir(stateDir, id), blobsName, name))
	if err == nil && digest(data) != name {
		return nil, fmt.Errorf("the stored output %s was changed; see `proofcage log verify %s`", name, id)
	}
	return data, err
}

// listArtifacts stores the list of artifacts as a blob, and returns its name.
func (w *Writer) listArtifacts() (string, error) {
	list, err := artifactList(os.DirFS(w.dir()))
	if err != nil || len(list) == 0 {
		return none, err
	}
	return w.PutBlob(list)
}

// artifactList has a line for each artifact: its SHA-256 and its quoted path.
func artifactList(record fs.FS) ([]byte, error) {
	var list bytes.Buffer
	err := fs.WalkDir(record, artifactsName, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var sum string
			if sum, err = digestFile(record, path); err == nil {
				fmt.Fprintf(&list, "%s %s\n", sum, strconv.Quote(path))
			}
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	return list.Bytes(), err
}

func digestFile(record fs.FS, path string) (string, error) {
	file, err := record.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := sha256.New()
	if _, err := io.Copy(sum, file); err != nil {
		return "", err
	}
	return hex.EncodeToString(sum.Sum(nil)), nil
}
