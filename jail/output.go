package jail

import (
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/proofcage/proofcage/jail/internal/capture"
)

// CleanText turns terminal bytes into plain text, as in a Result: redrawn lines
// in their last state, no terminal codes, and valid UTF-8.
func CleanText(raw []byte) string { return capture.Clean(raw) }

const (
	// A command can pass its streams to another that outlives it. Once the command
	// has ended, they are read for no longer than a gap of lastWait, and for no more
	// than lastBytes, which is above what a pipe can hold.
	lastWait  = 2 * time.Second
	lastBytes = 4 << 20
	endOfFile = "\x04"
)

// output drains a command's streams, so that it never blocks on a full one.
type output struct {
	streams
	captured [2]capture.Buffer
	drained  sync.WaitGroup
	ended    atomic.Bool
	// mutex guards captured against a drain that finish gave up on.
	mutex sync.Mutex
}

func pump(s streams, spec Spec) *output {
	o := &output{streams: s}
	o.drained.Go(func() { o.drain(s.stdout, &o.captured[0], spec.Stdout, spec.Streams) })
	if s.stderr != nil {
		o.drained.Go(func() { o.drain(s.stderr, &o.captured[1], spec.Stderr, spec.Streams) })
	}
	if spec.Stdin != nil {
		go o.feed(spec.Stdin, spec.Streams)
	} else if spec.Streams == Pipes {
		s.input.Close()
	}
	return o
}

// feed ends with its source, or at the first byte after the command's end.
func (o *output) feed(source io.Reader, kind Streams) {
	target := o.input
	if o.stdin != nil {
		target, kind = o.stdin, Pipes
	}
	// A command need not read its input.
	_, _ = io.Copy(struct{ io.Writer }{target}, struct{ io.Reader }{source})
	if kind == Pipes {
		target.Close()
	} else {
		// The first may only end an unfinished line.
		_, _ = io.WriteString(o.input, endOfFile+endOfFile)
	}
}

func (o *output) drain(stream io.ReadCloser, captured *capture.Buffer, listener io.Writer, kind Streams) {
	chunk := make([]byte, 32<<10)
	for allowance := lastBytes; allowance > 0; {
		ended := o.ended.Load()
		if ended {
			limitWait(stream)
		}
		n, err := stream.Read(chunk)
		if ended {
			allowance -= n
		}
		o.mutex.Lock()
		_, _ = captured.Write(chunk[:n])
		o.mutex.Unlock()
		if listener != nil && n > 0 {
			if _, err := listener.Write(chunk[:n]); err != nil {
				listener = nil
				if kind == Pipes {
					stream.Close() // The command gets the broken pipe that it would outside.
				}
			}
		}
		// A terminal's end of file is EIO.
		if err != nil && (ended || !errors.Is(err, os.ErrDeadlineExceeded)) {
			return
		}
	}
}

func limitWait(stream io.Reader) {
	if file, ok := stream.(interface{ SetReadDeadline(time.Time) error }); ok {
		_ = file.SetReadDeadline(time.Now().Add(lastWait)) // Fails only if it is closed already.
	}
}

// finish waits for the last bytes. Once a context is done it no longer waits long for a stuck listener.
func (o *output) finish(command, session context.Context) {
	o.ended.Store(true)
	limitWait(o.stdout)
	limitWait(o.stderr)
	drained := make(chan struct{})
	go func() {
		o.drained.Wait()
		close(drained)
	}()
	select {
	case <-drained:
	case <-command.Done():
	case <-session.Done():
	}
	select {
	case <-drained:
	case <-time.After(2 * lastWait):
	}
	for _, stream := range []io.Closer{o.input, o.stdin, o.stdout, o.stderr} {
		if stream != nil {
			stream.Close()
		}
	}
}

func (o *output) text() (stdout, stderr string, truncated bool) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	stdout, cutOut := o.captured[0].Text()
	stderr, cutErr := o.captured[1].Text()
	o.captured = [2]capture.Buffer{} // A finished Process may be kept for long.
	return stdout, stderr, cutOut || cutErr
}
