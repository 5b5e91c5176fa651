package egress

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// shortestScrubbed is the length below which a secret would turn up in ordinary data by chance.
const shortestScrubbed = 8

// binding is a credential that has been checked.
type binding struct {
	Credential
	host pattern
}

func (b binding) value() string { return strings.ReplaceAll(b.Format, "{}", b.Secret) }

func bind(credentials []Credential) (bindings []binding, err error) {
	for _, c := range credentials {
		host, err := parsePatterns([]string{c.Host})
		if err != nil {
			return nil, fmt.Errorf("credential %q: %w", c.Name, err)
		}
		b := binding{c, host[0]}
		switch {
		case b.host == pattern{port: b.host.port}:
			return nil, fmt.Errorf("credential %q would be sent to every host; name one", c.Name)
		case !httpguts.ValidHeaderFieldName(c.Header):
			return nil, fmt.Errorf("credential %q: %q is not the name of an HTTP header", c.Name, c.Header)
		case !httpguts.ValidHeaderFieldValue(b.value()):
			return nil, fmt.Errorf("credential %q: its format or $%s holds a line break or control character, which a header cannot", c.Name, c.Env)
		}
		// Other ports of the host, such as that of ssh, speak no HTTP.
		if b.host.port == 0 && !b.host.network.Addr().IsLoopback() {
			b.host.port = 443
		}
		bindings = append(bindings, b)
	}
	return bindings, nil
}

func (c *Call) credentialsFor(e endpoint) (held []binding) {
	for _, b := range c.proxy.credentials {
		switch {
		case !b.host.matches(e):
		case !slices.Contains(c.grant.Credentials, b.Name):
			c.hint("This call may not use the credential %q, so it was not sent to %s.", b.Name, e)
		case b.Secret == "":
			c.hint("The credential %q was not sent to %s, because $%s is not set where proofcage runs.", b.Name, e, b.Env)
		default:
			held = append(held, b)
		}
	}
	return held
}

// pass sends one HTTP request on to an endpoint, with the call's credentials for it.
func (c *Call) pass(w http.ResponseWriter, r *http.Request, e endpoint, secure bool) {
	// A command must not get a secret sent in the clear by choosing http://.
	held := slices.DeleteFunc(c.credentialsFor(e), func(b binding) bool {
		return !secure && !e.ip.IsLoopback() && e.port == 443 || r.Method == http.MethodTrace
	})
	transport, err := c.transport(e, secure)
	if err != nil {
		writeError(w, err)
		return
	}
	passer := httputil.ReverseProxy{
		Rewrite: func(request *httputil.ProxyRequest) {
			out := request.Out
			out.URL.Scheme, out.URL.Host, out.URL.RawQuery, out.URL.User = "http", e.String(), r.URL.RawQuery, nil
			if secure {
				out.URL.Scheme = "https"
			}
			// A shared front end would deliver to whichever site the Host header names.
			if named, err := parseEndpoint(hostPort(&url.URL{Scheme: out.URL.Scheme, Host: r.Host})); err != nil || named != e {
				out.Host = e.String()
			}
			for _, b := range held {
				out.Header.Set(b.Header, b.value())
				out.Header.Del("Accept-Encoding") // so that the reply can be searched
				out = labelled(out, b.Name)
			}
			request.Out = out
		},
		Transport:      c.git.authorize(transport),
		ModifyResponse: func(response *http.Response) error { scrub(response, held); return nil },
		ErrorHandler:   func(w http.ResponseWriter, _ *http.Request, err error) { c.explain(w, e, err) },
		ErrorLog:       quietLog(),
		FlushInterval:  -1,
	}
	passer.ServeHTTP(w, r)
}

func (c *Call) explain(w http.ResponseWriter, e endpoint, err error) {
	if _, unverified := errors.AsType[*tls.CertificateVerificationError](err); unverified {
		c.hint("No credential was sent to %s, whose certificate this machine does not trust: %v.", e, err)
	}
	writeError(w, err)
}

// labelled notes a credential's name on whichever connection carries the request.
func labelled(r *http.Request, credential string) *http.Request {
	return r.WithContext(httptrace.WithClientTrace(r.Context(), &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) {
		if session, ok := got.Conn.(*tls.Conn); ok {
			got.Conn = session.NetConn()
		}
		got.Conn.(*metered).credential.Store(credential)
	}}))
}

// destination keys a call's pools of connections.
type destination struct {
	endpoint
	secure bool
}

// transport never shares a connection between calls, and so never an approval.
func (c *Call) transport(e endpoint, secure bool) (*http.Transport, error) {
	const maxPools = 256
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if t := c.transports[destination{e, secure}]; t != nil {
		return t, nil
	}
	t := &http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			conn, err := c.dial(e, !secure)
			if err != nil {
				return nil, err
			}
			return conn, nil
		},
		DisableCompression: true, MaxIdleConnsPerHost: 16, IdleConnTimeout: patience, TLSHandshakeTimeout: patience,
	}
	if secure {
		authority, err := c.proxy.authority()
		if err != nil {
			return nil, err
		}
		t.TLSClientConfig = &tls.Config{RootCAs: c.git.trusting(authority.roots)}
	} else if via, _ := c.proxy.upstream(e); speaksHTTP(via) {
		// Many proxies allow CONNECT to port 443 only. Dial has done any TLS to the proxy.
		t.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: via.Host, User: via.User})
	}
	if len(c.transports) == maxPools {
		clear(c.transports)
	}
	c.transports[destination{e, secure}] = t
	return t, nil
}

// scrub blanks secrets in a reply, since servers quote a request in their errors.
func scrub(response *http.Response, held []binding) {
	for _, b := range held {
		if len(b.Secret) < shortestScrubbed {
			continue
		}
		for _, values := range response.Header {
			for i := range values {
				values[i] = strings.ReplaceAll(values[i], b.Secret, strings.Repeat("*", len(b.Secret)))
			}
		}
		if response.StatusCode != http.StatusSwitchingProtocols {
			response.Body = &scrubber{ReadCloser: response.Body, secret: []byte(b.Secret)}
		}
	}
}

// scrubber overwrites a secret in a stream, keeping its length. It holds back
// only what could be the secret's start, so that events still arrive at once.
type scrubber struct {
	io.ReadCloser
	secret []byte
	// pending has been searched, and its first ready bytes may go.
	pending []byte
	ready   int
	err     error
}

func (s *scrubber) Read(data []byte) (int, error) {
	for s.ready == 0 && s.err == nil && len(data) > 0 {
		var n int
		n, s.err = s.ReadCloser.Read(data)
		s.pending = bytes.ReplaceAll(append(s.pending, data[:n]...), s.secret, bytes.Repeat([]byte("*"), len(s.secret)))
		s.ready = max(0, len(s.pending)-len(s.secret)+1)
		for s.ready < len(s.pending) && (s.err != nil || !bytes.HasPrefix(s.secret, s.pending[s.ready:])) {
			s.ready++
		}
	}
	if s.ready == 0 {
		return 0, s.err
	}
	n := copy(data, s.pending[:s.ready])
	s.pending, s.ready = s.pending[n:], s.ready-n
	return n, nil
}
