package egress

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/proofcage/proofcage/jail/internal/relay"
)

const (
	maxHeaderBytes = 256 << 10
	tlsHandshake   = 0x16
)

// serve tells SOCKS from HTTP by the first byte, so that one port does for both.
func (p *Proxy) serve(conn net.Conn, sender *Call) {
	client := newPeeker(conn)
	_ = client.SetDeadline(time.Now().Add(patience))
	if client.startsWith(socksVersion) {
		p.serveSOCKS(client, sender)
		return
	}
	_ = client.SetDeadline(time.Time{})
	serveHTTP(client, func(w http.ResponseWriter, r *http.Request) { p.handle(w, r, sender) })
}

func (p *Proxy) handle(w http.ResponseWriter, r *http.Request, sender *Call) {
	connect := r.Method == http.MethodConnect
	if !connect && (r.URL.Host == "" || r.URL.Scheme != "http" && r.URL.Scheme != "https") {
		http.Error(w, "proofcage: this is the jail's proxy; send it CONNECT or an absolute http URL", http.StatusBadRequest)
		return
	}
	address := r.Host
	if !connect {
		address = hostPort(r.URL)
	}

	login := http.Request{Header: http.Header{"Authorization": r.Header["Proxy-Authorization"]}}
	c := sender
	if user, token, shown := login.BasicAuth(); shown {
		c = p.identify(user, token)
	} else if e, err := parseEndpoint(address); c != nil && (err != nil || c.needsToken(e)) {
		c = nil
	}
	if c == nil {
		w.Header().Set("Proxy-Authenticate", `Basic realm="proofcage"`)
		http.Error(w, "proofcage: use the proxy with the token in this command's HTTPS_PROXY", http.StatusProxyAuthRequired)
		return
	}

	e, err := c.parse(address)
	switch {
	case err != nil:
		writeError(w, err)
	case e.host == relay.Host:
		c.serveRelay(w, r)
	case connect:
		if client, ok := hijack(w); ok {
			defer client.Close()
			c.tunnel(client, e, func(err error) { answerConnect(client, err) })
		}
	default:
		c.pass(w, r, e, r.URL.Scheme == "https")
	}
}

// needsToken reports whether a connection without one must be challenged. Java,
// for one, cannot send a token, and still gets what any running call would.
func (c *Call) needsToken(e endpoint) bool {
	bound := slices.ContainsFunc(c.proxy.credentials, func(b binding) bool { return b.host.matches(e) })
	git := c.git != nil || slices.ContainsFunc(c.members, func(member *Call) bool { return member.git != nil })
	return bound || git || e.host == relay.Host || c.members != nil && (c.barred(e) != "" || c.standing(e) == "")
}

func hijack(w http.ResponseWriter) (peeker, bool) {
	conn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return peeker{}, false
	}
	return peeker{conn, buffered.Reader}, true
}

func statusOf(err error) int {
	if isRefusal(err) {
		return http.StatusForbidden
	}
	return http.StatusBadGateway
}

func writeError(w http.ResponseWriter, err error) {
	http.Error(w, "proofcage: "+err.Error(), statusOf(err))
}

func answerConnect(client io.Writer, err error) {
	if err == nil {
		fmt.Fprint(client, "HTTP/1.1 200 Connection established\r\n\r\n")
		return
	}
	body := "proofcage: " + err.Error() + "\n"
	fmt.Fprintf(client, "HTTP/1.1 %d %s\r\nContent-Type: text/plain\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s",
		statusOf(err), http.StatusText(statusOf(err)), len(body), body)
}

// tunnel joins a client to an endpoint, having told it through answer whether
// it can. The bytes pass untouched unless the call has a secret for that host.
func (c *Call) tunnel(client peeker, e endpoint, answer func(error)) {
	if len(c.credentialsFor(e)) == 0 && !c.git.servesHTTP(e) {
		server, err := c.dial(e, false)
		if answer(err); err == nil {
			splice(c.life, client, server)
		}
		return
	}
	_, err := c.findRoute(e)
	if answer(err); err != nil {
		return
	}
	defer context.AfterFunc(c.life, func() { client.Close() })()
	var conn net.Conn = client
	secure := client.startsWith(tlsHandshake)
	if secure {
		authority, err := c.proxy.authority()
		if err != nil {
			return
		}
		session := tls.Server(client, &tls.Config{
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return authority.issue(e) },
		})
		if err := session.Handshake(); err != nil {
			c.hint("The proxy adds a credential for %s, so a program must trust the certificates in $SSL_CERT_FILE to reach it (%v).", e, err)
			return
		}
		conn = session
	}
	serveHTTP(conn, func(w http.ResponseWriter, r *http.Request) { c.pass(w, r, e, secure) })
}

// serveHTTP serves one connection until it is closed and its last handler has returned.
func serveHTTP(conn net.Conn, handle http.HandlerFunc) {
	listener := &oneConn{conn: conn, done: make(chan struct{})}
	var handling sync.Mutex
	server := http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			handling.Lock()
			defer handling.Unlock()
			handle(w, r)
		}),
		ReadHeaderTimeout: patience,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          quietLog(),
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed || state == http.StateHijacked {
				close(listener.done)
			}
		},
	}
	_ = server.Serve(listener)
	handling.Lock()
	defer handling.Unlock()
}

// quietLog keeps net/http from writing over the dashboard.
func quietLog() *log.Logger { return log.New(io.Discard, "", 0) }

// oneConn is a listener that yields one connection and closes when that has.
type oneConn struct {
	conn  net.Conn
	taken bool
	done  chan struct{}
}

func (l *oneConn) Accept() (net.Conn, error) {
	if !l.taken {
		l.taken = true
		return l.conn, nil
	}
	<-l.done
	return nil, net.ErrClosed
}

func (l *oneConn) Close() error   { return nil }
func (l *oneConn) Addr() net.Addr { return l.conn.LocalAddr() }
