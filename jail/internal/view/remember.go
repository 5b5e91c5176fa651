package view

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/proofcage/proofcage/jail/internal/beneath"
)

// maskRecord is what is stored of a masked file, so that `git add -f` in one
// session does not uncover it in the next.
type maskRecord struct {
	Format int      `json:"format"`
	Masked []string `json:"masked"`
}

const (
	maskFormat = 1
	maskFile   = "masks.json"
)

// remember adds to found what was masked before and still exists, and stores
// the lot. The record is one for all workspaces, since they may lie in each other.
func (m *Masks) remember(found []string) ([]string, error) {
	if m.o.StateDir == "" {
		return found, nil
	}
	path := filepath.Join(m.o.StateDir, maskFile)
	record, err := readMaskRecord(path)
	if err != nil {
		return nil, err
	}
	var added []string
	for _, shown := range found {
		if real := m.recordedName(shown); !slices.Contains(record.Masked, real) {
			added = append(added, real)
		}
	}
	realTop := realPath(m.o.Top)
	for _, real := range record.Masked {
		if beneath.Within(real, m.realWorkspace) {
			real = m.o.Workspace + strings.TrimPrefix(real, m.realWorkspace)
		} else if m.o.Top != "" && beneath.Within(real, realTop) {
			real = m.o.Top + strings.TrimPrefix(real, realTop)
		} else {
			continue
		}
		if _, err := os.Lstat(m.hostPath(real)); err == nil {
			found = append(found, real)
		}
	}
	if len(added) > 0 {
		if err := extendMaskRecord(path, added); err != nil {
			return nil, fmt.Errorf("cannot record which files are masked: %w (set XDG_STATE_HOME to a directory of yours)", err)
		}
	}
	return found, nil
}

func (m *Masks) recordedName(shown string) string {
	if beneath.Within(shown, m.o.Workspace) {
		return m.realWorkspace + strings.TrimPrefix(shown, m.o.Workspace)
	}
	return realPath(shown)
}

func readMaskRecord(path string) (maskRecord, error) {
	record := maskRecord{Format: maskFormat}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return record, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &record)
	}
	if err == nil && record.Format != maskFormat {
		err = fmt.Errorf("it has format %d, from a newer proofcage", record.Format)
	}
	if err != nil {
		return record, fmt.Errorf("cannot read %s, the list of masked files: %w; mend it, or delete it and check that git tracks no secret", path, err)
	}
	return record, nil
}

func extendMaskRecord(path string, added []string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	lock, err := os.OpenFile(path+".lock", os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	record, err := readMaskRecord(path)
	if err != nil {
		return err
	}
	record.Masked = append(record.Masked, added...)
	slices.Sort(record.Masked)
	record.Masked = slices.Compact(record.Masked)
	data, err := json.MarshalIndent(record, "", "  ")
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(append(data, '\n'))
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
