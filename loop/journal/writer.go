package journal

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/proofcage/proofcage/loop/event"
)

// Writer appends to one session's record, and holds its lock. After a failed
// write it refuses every later one, so the log never has a gap. Only PutBlob may
// be called concurrently.
type Writer struct {
	stateDir, id    string
	key             ed25519.PrivateKey
	log, signatures *os.File

	// size and hash describe the log's entries, and length is its bytes.
	size, length int64
	hash         string
	signed       head
	unsynced     bool
	failure      error

	blobMutex     sync.Mutex
	unsyncedBlobs []string
}

// Create starts the record of a new session.
func Create(stateDir string) (*Writer, error) {
	id := make([]byte, idLength/2)
	rand.Read(id)
	w := &Writer{stateDir: stateDir, id: hex.EncodeToString(id)}
	if err := w.create(); err != nil {
		w.release()
		_ = remove(stateDir, w.id)
		return nil, fmt.Errorf("cannot start the session's log: %w; make room there, or set XDG_STATE_HOME to a folder that can be written", err)
	}
	return w, nil
}

func (w *Writer) create() (err error) {
	if w.key, err = ensureKey(w.stateDir); err != nil {
		return err
	}
	for _, dir := range []string{filepath.Dir(headPath(w.stateDir, w.id)), w.path(blobsName)} {
		if err := os.MkdirAll(dir, 0o700); err != nil {
			return err
		}
	}
	if err := w.open(os.O_CREATE | os.O_EXCL); err != nil {
		return err
	}
	// With a head from the first moment, a missing head is never innocent.
	if err := w.writeHead(false); err != nil {
		return err
	}
	return errors.Join(syncPath(w.dir()), syncPath(sessionsDir(w.stateDir)))
}

// Resume reopens a session's record for writing, after checking it. The note,
// if any, describes a torn last line that was dropped.
func Resume(stateDir, id string) (w *Writer, note string, err error) {
	if err := checkID(id); err != nil {
		return nil, "", err
	}
	w = &Writer{stateDir: stateDir, id: id}
	if note, err = w.resume(); err != nil {
		w.release()
		return nil, "", fmt.Errorf("cannot continue session %s: %w", id, err)
	}
	return w, note, nil
}

func (w *Writer) resume() (note string, err error) {
	if err := w.open(0); err != nil {
		return "", err
	}
	if w.key, err = loadKey(w.stateDir); err != nil {
		return "", err
	}
	found, err := localRecord(w.stateDir, w.id, publicHalf(w.key)).check(false)
	if err != nil {
		return "", err
	}
	w.size, w.hash, w.length = found.Entries, found.hash, found.length
	if found.TornBytes > 0 {
		note = fmt.Sprintf("The log ended in a torn line of %d bytes after entry %d, which was dropped.", found.TornBytes, found.Entries)
	}
	if err := errors.Join(w.log.Truncate(w.length), w.signatures.Truncate(found.signaturesLength)); err != nil {
		return "", err
	}
	w.signed.number, w.unsynced = found.Signatures, true
	return note, w.writeHead(false)
}

func (w *Writer) open(flags int) (err error) {
	flags |= os.O_WRONLY | os.O_APPEND
	if w.log, err = os.OpenFile(w.path(logName), flags, 0o600); err != nil {
		return err
	}
	if err := lock(w.log); err != nil {
		return err
	}
	w.signatures, err = os.OpenFile(w.path(signaturesName), flags, 0o600)
	return err
}

// ID returns the session's ID.
func (w *Writer) ID() string { return w.id }

// ArtifactDir returns a folder whose files are covered by the next signature.
func (w *Writer) ArtifactDir() string { return w.path(artifactsName) }

func (w *Writer) dir() string { return recordDir(w.stateDir, w.id) }

func (w *Writer) path(name string) string { return filepath.Join(w.dir(), name) }

// Key returns a secret that stays the same whenever this session is resumed. It
// reveals nothing about the signing key.
func (w *Writer) Key() []byte {
	mac := hmac.New(sha256.New, w.key.Seed())
	mac.Write([]byte("session key " + w.id))
	return mac.Sum(nil)
}

// Append sets the event's Seq, Prev and Format, and its Time if that is unset,
// and writes it. From then on it survives the death of this process, and after
// Sync that of the machine.
func (w *Writer) Append(e *event.Event) error {
	return w.attempt(func() error {
		e.Seq, e.Prev, e.Format = w.size+1, w.hash, 0
		if w.size == 0 {
			e.Format = currentFormat
		}
		if e.Time.IsZero() {
			e.Time = time.Now().UTC()
		}
		var line bytes.Buffer
		encoder := json.NewEncoder(&line)
		encoder.SetEscapeHTML(false)
		if err := encoder.Encode(e); err != nil {
			return err
		}
		if line.Len() > maxEntry {
			return fmt.Errorf("a %s entry of %s is past the limit of %s", e.Type, event.Bytes(int64(line.Len())), event.Bytes(maxEntry))
		}
		if _, err := w.log.Write(line.Bytes()); err != nil {
			// If this fails too, Resume drops the torn line.
			_ = w.log.Truncate(w.length)
			return err
		}
		w.size, w.length, w.unsynced = w.size+1, w.length+int64(line.Len()), true
		w.hash = digest(line.Bytes())
		return nil
	})
}

// Sync returns once every appended event is on the disk.
func (w *Writer) Sync() error { return w.attempt(w.syncLog) }

func (w *Writer) syncLog() error {
	if !w.unsynced {
		return nil
	}
	var stat unix.Stat_t
	if err := errors.Join(unix.Fdatasync(int(w.log.Fd())), unix.Fstat(int(w.log.Fd()), &stat)); err != nil {
		return err
	}
	if stat.Nlink == 0 || stat.Size != w.length {
		return fmt.Errorf("%s was deleted or changed by another program", w.log.Name())
	}
	w.unsynced = false
	return nil
}

// Sign syncs the record and signs its head.
func (w *Writer) Sign() error {
	return w.attempt(func() error { return w.writeHead(false) })
}

// Close signs the record as finished and releases its lock.
func (w *Writer) Close() error {
	if w.log == nil {
		return nil
	}
	defer w.release()
	err := w.attempt(func() error { return w.writeHead(true) })
	w.failure = cmp.Or(err, errors.New("the session's log is closed"))
	return err
}

func (w *Writer) writeHead(closed bool) error {
	artifacts, err := w.listArtifacts()
	if err != nil {
		return err
	}
	next := head{session: w.id, number: w.signed.number, size: w.size, hash: cmp.Or(w.hash, none), artifacts: artifacts, closed: closed}
	if next == w.signed {
		return nil
	}
	// Each write reaches the disk before the one that vouches for it.
	if err := errors.Join(w.syncBlobs(), w.syncLog()); err != nil {
		return err
	}
	next.number++
	line := next.sign(w.key)
	if _, err := w.signatures.Write(line); err != nil {
		return err
	}
	if err := w.signatures.Sync(); err != nil {
		return err
	}
	w.signed = next
	return placeFile(headPath(w.stateDir, w.id), line, true, os.Rename)
}

func (w *Writer) attempt(write func() error) error {
	if w.failure == nil {
		if err := write(); err != nil {
			w.failure = w.explain(err)
		}
	}
	return w.failure
}

func (w *Writer) explain(err error) error {
	if cause, _ := errors.AsType[unix.Errno](err); cause == unix.ENOSPC || cause == unix.EDQUOT {
		return fmt.Errorf("%s: %w; free some space, then `proofcage resume %s`", w.stateDir, cause, w.id)
	}
	return err
}

func (w *Writer) release() {
	w.signatures.Close()
	w.log.Close()
	w.log, w.signatures = nil, nil
}
