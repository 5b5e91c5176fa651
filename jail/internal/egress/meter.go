package egress

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
)

// metered counts a connection's bytes and reports them when it closes. Without a
// call it stays inside the jail, and counts for nothing.
type metered struct {
	net.Conn
	call           *Call
	route          route
	sent, received atomic.Int64
	// credential names what the proxy added to its requests.
	credential atomic.Value
	// busy is held by reads and writes, so that the report waits for their counts.
	busy   sync.RWMutex
	report sync.Once
	closed chan struct{}
}

func (c *Call) meter(conn net.Conn, r route) (*metered, error) {
	if !c.admit() {
		conn.Close()
		return nil, context.Canceled
	}
	m := &metered{Conn: conn, call: c, route: r, closed: make(chan struct{})}
	go func() {
		defer c.work.Done()
		select {
		case <-c.life.Done():
			m.Close()
		case <-m.closed:
		}
	}()
	return m, nil
}

func (m *metered) Read(data []byte) (int, error) {
	m.busy.RLock()
	defer m.busy.RUnlock()
	n, err := m.Conn.Read(data)
	m.received.Add(int64(n))
	return n, err
}

func (m *metered) Write(data []byte) (int, error) {
	m.busy.RLock()
	defer m.busy.RUnlock()
	n, err := m.Conn.Write(data)
	m.sent.Add(int64(n))
	if c := m.call; c != nil {
		if limit, total := c.proxy.options.UploadLimit, c.sent.Add(int64(n)); limit > 0 && total > limit && total-int64(n) <= limit {
			c.grant.OnUpload(m.route.String())
		}
	}
	return n, err
}

func (m *metered) CloseWrite() error { return closeWrite(m.Conn) }

func (m *metered) Close() error {
	err := m.Conn.Close()
	if m.call != nil {
		m.report.Do(func() {
			defer close(m.closed)
			m.busy.Lock()
			defer m.busy.Unlock()
			credential, _ := m.credential.Load().(string)
			m.call.grant.OnRequest(Request{m.route.String(), true, m.route.reason, credential, m.sent.Load(), m.received.Load()})
		})
	}
	return err
}
