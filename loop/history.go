package loop

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"

	"github.com/proofcage/proofcage/config"
	"github.com/proofcage/proofcage/jail"
	"github.com/proofcage/proofcage/loop/event"
	"github.com/proofcage/proofcage/loop/internal/checkpoint"
	"github.com/proofcage/proofcage/loop/internal/redact"
	"github.com/proofcage/proofcage/loop/journal"
)

// workspaceHistory is a workspace's checkpoints outside a session, behind the
// same masks as inside one.
type workspaceHistory struct {
	store    *checkpoint.Store
	files    jail.Files
	redactor *redact.Redactor
	closer   io.Closer
}

// openHistory opens the workspace, or a copy of it at backing.
func openHistory(c config.Config, backing string) (*workspaceHistory, error) {
	files, closer, err := jail.OpenFiles(jailOver(c, backing))
	if err != nil {
		return nil, err
	}
	return newHistory(c, backing, files, closer)
}

// newHistory takes over the closer of files, also if it fails.
func newHistory(c config.Config, backing string, files jail.Files, closer io.Closer) (*workspaceHistory, error) {
	store, err := openCheckpoints(c, backing, files)
	if err != nil {
		return nil, errors.Join(err, closer.Close())
	}
	// These placeholders are only shown, so any key will do.
	redactor := newRedactor([]byte(rand.Text()), c, files)
	return &workspaceHistory{store, files, redactor, closer}, nil
}

// Diff returns the redacted diff between two trees.
func (h *workspaceHistory) Diff(from, to string) (string, error) {
	diff, err := h.store.Diff(from, to)
	return h.redactor.Text(diff), err
}

// Close releases the checkpoints.
func (h *workspaceHistory) Close() error { return errors.Join(h.closer.Close(), h.store.Close()) }

// amend adds to the record of a session that is not running. It holds the
// session's lock while act does what the returned event then records.
func amend(stateDir, id string, act func(redactionKey []byte) (event.Event, error)) (event.Event, error) {
	log, note, err := journal.Resume(stateDir, id)
	if err != nil {
		return event.Event{}, err
	}
	var e event.Event
	if note != "" {
		err = log.Append(&event.Event{Type: event.Notice, Level: "warning", Text: note})
	}
	if err == nil {
		e, err = act(log.Key())
	}
	if err != nil {
		log.Close()
		return e, err
	}
	if err := errors.Join(log.Append(&e), log.Close()); err != nil {
		return e, fmt.Errorf("the files were changed, but that was not recorded: %w", err)
	}
	return e, nil
}
