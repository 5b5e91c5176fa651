// Package journal keeps a session's record: an append-only, hash-chained log of
// its events, the large outputs beside it, and Ed25519 signatures over its head.
// It never rewrites a complete line, and never reports as intact what it has not
// checked. docs/log-format.md describes the bytes.
package journal

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// currentFormat is the version of the record that this package reads and writes.
const currentFormat = 1

const (
	logName        = "log.jsonl"
	signaturesName = "signatures"
	blobsName      = "blobs"
	artifactsName  = "artifacts"

	// maxEntry bounds one line of the log. A model's whole context is smaller.
	maxEntry = 64 << 20
	// unfinished starts the name of a file that is still being written.
	unfinished = ".part-"
)

// ErrInUse means that another process is writing the session.
var ErrInUse = errors.New("open in another process")

func sessionsDir(stateDir string) string { return filepath.Join(stateDir, "sessions") }

// recordDir returns the folder that holds a session's record.
func recordDir(stateDir, id string) string { return filepath.Join(sessionsDir(stateDir), id) }

// headPath is outside the session's folder, so that cutting or restoring that
// folder leaves the latest head standing.
func headPath(stateDir, id string) string { return filepath.Join(stateDir, "heads", id) }

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}

func isHex(s string, length int) bool {
	return len(s) == length && strings.Trim(s, "0123456789abcdef") == ""
}

const (
	idLength   = 12
	hashLength = 2 * sha256.Size
)

func checkID(id string) error {
	if !isHex(id, idLength) {
		return fmt.Errorf("%.40q is not a session ID; `proofcage sessions` lists them", id)
	}
	return nil
}

// placeFile writes data under a temporary name and gives it its real one with
// place, so that no reader ever sees a part of it.
func placeFile(path string, data []byte, durable bool, place func(from, to string) error) error {
	file, err := os.CreateTemp(filepath.Dir(path), unfinished)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	if err == nil && durable {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if err := place(file.Name(), path); err != nil || !durable {
		return err
	}
	return syncPath(filepath.Dir(path))
}

func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return file.Sync()
}
