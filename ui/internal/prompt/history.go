package prompt

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	historyFormat = 1
	// historyBytes is how much of the file is read, from its end.
	historyBytes = 1 << 20
)

// historyLine is one line of the history file.
type historyLine struct {
	Format int    `json:"format"`
	Text   string `json:"text"`
}

// history holds earlier prompts, oldest first. Sessions append to one file.
type history struct {
	file    string
	loaded  bool
	entries []string
	// back counts the steps taken from the draft.
	back  int
	draft string
}

// load reads the file on first use. A line that cannot be read is passed over:
// a damaged history must not stand between the operator and the prompt.
func (h *history) load() {
	if h.loaded {
		return
	}
	h.loaded = true
	file, err := os.Open(h.file)
	if err != nil {
		return
	}
	defer file.Close()
	_, _ = file.Seek(-historyBytes, io.SeekEnd) // fails, and stays at the start, in a shorter file
	data, _ := io.ReadAll(io.LimitReader(file, historyBytes))
	for raw := range bytes.Lines(data) {
		var line historyLine
		if json.Unmarshal(raw, &line) == nil && line.Format == historyFormat {
			h.entries = append(h.entries, line.Text)
		}
	}
	h.entries = slices.Compact(h.entries)
}

func (h *history) remember(text string) {
	h.load()
	h.back = 0
	if text = strings.TrimSpace(text); text != "" {
		h.entries = slices.Compact(append(h.entries, text))
	}
}

func (h *history) save(text string) error {
	if h.file == "" {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(h.file), 0o700); err != nil {
		return err
	}
	file, err := os.OpenFile(h.file, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(historyLine{historyFormat, text}), file.Close())
}

// move returns an older (-1) or a newer (1) text. The newest is the draft.
func (h *history) move(by int, current string) (string, bool) {
	h.load()
	back := h.back - by
	if back < 0 || back > len(h.entries) {
		return "", false
	}
	if h.back == 0 {
		h.draft = current
	}
	if h.back = back; back == 0 {
		return h.draft, true
	}
	return h.entries[len(h.entries)-back], true
}
