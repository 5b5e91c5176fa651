package egress

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"sync"
)

// peeker is a connection whose next bytes can be looked at.
type peeker struct {
	net.Conn
	*bufio.Reader
}

func newPeeker(conn net.Conn) peeker { return peeker{conn, bufio.NewReader(conn)} }

func (p peeker) Read(data []byte) (int, error) { return p.Reader.Read(data) }

func (p peeker) CloseWrite() error { return closeWrite(p.Conn) }

func (p peeker) startsWith(first byte) bool {
	next, err := p.Peek(1)
	return err == nil && next[0] == first
}

// splice copies both ways until both are done, and closes both ends.
func splice(ctx context.Context, a, b net.Conn) {
	closeBoth := func() { a.Close(); b.Close() }
	defer closeBoth()
	defer context.AfterFunc(ctx, closeBoth)()
	pour := func(to, from net.Conn) {
		if _, err := io.Copy(to, from); err != nil || closeWrite(to) != nil {
			closeBoth()
		}
	}
	var other sync.WaitGroup
	other.Go(func() { pour(a, b) })
	pour(b, a)
	other.Wait()
}

// closeWrite passes on an end of input, after which the reply may still come.
func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}
