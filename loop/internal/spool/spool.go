// Package spool holds a command's terminal output in bounded memory. Writing
// never waits for a reader, and nothing leaves a spool unredacted.
package spool

import (
	"bytes"
	"fmt"
	"io"
	"sync"

	"github.com/proofcage/proofcage/loop/internal/redact"
)

const (
	headSize = 256 << 10
	tailSize = 768 << 10
	// feedSize bounds the work of one Read. It is many screens.
	feedSize = 64 << 10
)

// Spool is safe for concurrent use.
type Spool struct {
	redactor *redact.Redactor
	onWrite  func()

	mu   sync.Mutex
	head []byte
	raw  tail

	// Redaction is done when someone reads, so that a flood costs only a copy.
	viewMu sync.Mutex
	fed    int64
	filter io.WriteCloser
	view   tail
}

// New calls onWrite after each write.
func New(redactor *redact.Redactor, onWrite func()) *Spool {
	s := &Spool{redactor: redactor, onWrite: onWrite}
	s.filter = redactor.Writer(&s.view)
	return s
}

func (s *Spool) Write(p []byte) (int, error) {
	s.mu.Lock()
	s.head = append(s.head, p[:min(len(p), headSize-len(s.head))]...)
	n, err := s.raw.Write(p)
	s.mu.Unlock()
	s.onWrite()
	return n, err
}

// Read returns the output from an offset on, and the next offset. A reader that
// has fallen behind skips ahead.
func (s *Spool) Read(offset int64) ([]byte, int64) {
	s.viewMu.Lock()
	defer s.viewMu.Unlock()
	fresh, skipped, end := s.raw.since(s.fed, feedSize)
	s.fed = end
	if skipped > 0 {
		fresh = append([]byte("\r\n"), fromNextLine(fresh)...)
	}
	if len(fresh) > 0 {
		_, _ = s.filter.Write(fresh) // a tail takes everything
	}
	data, _, next := s.view.since(offset, tailSize)
	return data, next
}

// Since returns up to limit bytes of the latest output after an offset, how
// many bytes it left out, and the next offset. Its offsets are not those of Read.
func (s *Spool) Since(offset int64, limit int) (text string, skipped, next int64) {
	data, skipped, next := s.raw.since(offset, limit)
	if skipped > 0 {
		whole := fromNextLine(data)
		data, skipped = whole, skipped+int64(len(data)-len(whole))
	}
	return s.redactor.Text(string(data)), skipped, next
}

// All returns the head and the tail of the output, and says how much lay between.
func (s *Spool) All() []byte {
	s.mu.Lock()
	head := s.head
	rest, skipped, _ := s.raw.since(int64(len(head)), tailSize)
	s.mu.Unlock()
	if skipped == 0 {
		return []byte(s.redactor.Text(string(head) + string(rest)))
	}
	total := int64(len(head)+len(rest)) + skipped
	head, rest = head[:bytes.LastIndexByte(head, '\n')+1], fromNextLine(rest)
	gap := fmt.Sprintf("\r\n[%d bytes left out]\r\n", total-int64(len(head)+len(rest)))
	return []byte(s.redactor.Text(string(head) + gap + string(rest)))
}

// fromNextLine drops the start of output that was cut, where the second half of
// a secret could not be recognised.
func fromNextLine(data []byte) []byte {
	const longestSecret = 4096
	window := data[:min(len(data), longestSecret)]
	if i := bytes.IndexAny(window, "\r\n"); i >= 0 {
		return data[i+1:]
	}
	return data[len(window):]
}

// tail keeps at least the last tailSize bytes written to it.
type tail struct {
	mu    sync.Mutex
	data  []byte
	total int64
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.total += int64(len(p))
	t.data = append(t.data, p...)
	if len(t.data) > 2*tailSize {
		t.data = t.data[:copy(t.data, t.data[len(t.data)-tailSize:])]
	}
	return len(p), nil
}

func (t *tail) since(offset int64, limit int) (data []byte, skipped, end int64) {
	t.mu.Lock()
	defer t.mu.Unlock()
	wanted := max(t.total-max(offset, 0), 0)
	n := min(wanted, int64(min(limit, len(t.data))))
	return bytes.Clone(t.data[int64(len(t.data))-n:]), wanted - n, t.total
}
