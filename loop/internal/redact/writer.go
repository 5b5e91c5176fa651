package redact

import (
	"io"
	"strings"
	"sync"
	"time"
)

const (
	// Text that only might begin a secret is shown after a pause this long, so
	// that a prompt appears. At most glimpse bytes of it are.
	pause   = 50 * time.Millisecond
	glimpse = 8
)

// Writer redacts a stream, also where a secret is split between writes. It may
// write to w from another goroutine, but never twice at once nor after Close.
// Close writes what was held back, and leaves w open.
func (r *Redactor) Writer(w io.Writer) io.WriteCloser {
	return &writer{out: w, scanner: scanner{Redactor: r}, pause: pause}
}

type writer struct {
	mu      sync.Mutex
	out     io.Writer
	scanner scanner
	pause   time.Duration
	timer   *time.Timer
	// tail is the end of the stream. It is undecided from held on, and has been
	// written up to shown.
	tail        string
	held, shown int
	err         error
}

func (w *writer) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.advance(w.tail+string(p), false); w.err != nil {
		return 0, w.err
	}
	if w.shown < len(w.tail) {
		w.timer = time.AfterFunc(w.pause, w.showPrompt)
	}
	return len(p), nil
}

func (w *writer) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.advance(w.tail, true)
	return w.err
}

func (w *writer) advance(text string, final bool) {
	if w.timer != nil {
		w.timer.Stop()
	}
	spans, stop := w.scanner.scan(text, w.held, final)
	shown := max(w.shown, stop)
	w.emit(replace(text[:shown], w.shown, spans))
	drop := max(0, stop-lookBehind)
	w.tail, w.held, w.shown = text[drop:], stop-drop, shown-drop
}

// showPrompt keeps the undecided text, so that if it does turn into a secret
// the rest is still hidden.
func (w *writer) showPrompt() {
	w.mu.Lock()
	defer w.mu.Unlock()
	undecided := w.tail[w.held:]
	if len(undecided) > glimpse && !isAddress(undecided) {
		return
	}
	if probe := w.scanner; w.shown < len(w.tail) {
		if spans, _ := probe.scan(w.tail, w.held, true); len(spans) == 0 {
			w.emit(w.tail[w.shown:])
			w.shown = len(w.tail)
		}
	}
}

// isAddress tells the "://localhost:8080" that ends a server's greeting from a
// user and the start of a password.
func isAddress(text string) bool {
	rest, ok := strings.CutPrefix(text, schemeEnd)
	_, port, _ := strings.Cut(rest, ":")
	return ok && len(port) <= glimpse
}

func (w *writer) emit(text string) {
	if text != "" && w.err == nil {
		_, w.err = io.WriteString(w.out, text)
	}
}
