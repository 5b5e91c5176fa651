package egress

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"net/url"
	"slices"
)

// pass sends one HTTP request on to an endpoint, with the call's credentials for it.
func (c *Call) pass(w http.ResponseWriter, r *http.Request, e endpoint, secure bool) {
	// A command must not get a secret sent in the clear by choosing http://.
	held := slices.DeleteFunc(c.credentialsFor(e), func(b binding) bool {
		return !secure && !e.ip.IsLoopback() && e.port == 443 || r.Method == http.MethodTrace
	})
	if len(held) > 0 {
		if own := c.dialJail(e); own != nil {
			own.Close()
			held = nil
		}
	}
	transport, err := c.transport(destination{e, secure, len(held) > 0})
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
	// secret connections never lead to a command's own server, whenever that starts to listen.
	secret bool
}

// transport never shares a connection between calls, and so never an approval.
func (c *Call) transport(d destination) (*http.Transport, error) {
	const maxPools = 256
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if t := c.transports[d]; t != nil {
		return t, nil
	}
	dial := c.dial
	if d.secret {
		dial = c.dialHost
	}
	t := &http.Transport{
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			conn, err := dial(d.endpoint, !d.secure)
			if err != nil {
				return nil, err
			}
			return conn, nil
		},
		DisableCompression: true, MaxIdleConnsPerHost: 16, IdleConnTimeout: patience, TLSHandshakeTimeout: patience,
	}
	if d.secure {
		authority, err := c.proxy.authority()
		if err != nil {
			return nil, err
		}
		t.TLSClientConfig = &tls.Config{RootCAs: c.git.trusting(authority.roots)}
	} else if via, _ := c.proxy.upstream(d.endpoint); speaksHTTP(via) {
		// Many proxies allow CONNECT to port 443 only. Dial has done any TLS to the proxy.
		t.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: via.Host, User: via.User})
	}
	if len(c.transports) == maxPools {
		clear(c.transports)
	}
	c.transports[d] = t
	return t, nil
}
