package egress

import (
	"cmp"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"
)

// upstream returns the user's own proxy for an endpoint, or nil.
func (p *Proxy) upstream(e endpoint) (*url.URL, error) {
	config := httpproxy.Config{
		HTTPProxy:  p.getenv("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"),
		HTTPSProxy: p.getenv("https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"),
		NoProxy:    p.getenv("no_proxy", "NO_PROXY"),
	}
	target := &url.URL{Scheme: "https", Host: e.String()}
	if e.port == 80 || e.port != 443 && config.HTTPSProxy == "" {
		target.Scheme = "http"
	}
	via, err := config.ProxyFunc()(target)
	if via != nil && !speaksHTTP(via) && !strings.HasPrefix(via.Scheme, "socks5") {
		return nil, fmt.Errorf("the user's proxy speaks %q; only http, https and socks5 can be chained to", via.Scheme)
	}
	return via, err
}

func speaksHTTP(via *url.URL) bool {
	return via != nil && (via.Scheme == "http" || via.Scheme == "https")
}

// hostPort fills in a URL's default port.
func hostPort(u *url.URL) string {
	port := "1080"
	switch u.Scheme {
	case "http":
		port = "80"
	case "https":
		port = "443"
	case "git":
		port = "9418"
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))
}

func basic(user *url.Userinfo) string {
	password, _ := user.Password()
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password))
}

// dialled hands the SOCKS client a connection that is already open.
type dialled struct{ conn net.Conn }

func (d dialled) Dial(_, _ string) (net.Conn, error) { return d.conn, nil }

func (p *Proxy) negotiate(conn net.Conn, r route, plain bool) (net.Conn, error) {
	if !speaksHTTP(r.via) {
		socks, err := proxy.FromURL(r.via, dialled{conn})
		if err == nil {
			_, err = socks.Dial("tcp", r.String())
		}
		return conn, err
	}
	if r.via.Scheme == "https" {
		authority, err := p.authority()
		if err != nil {
			return nil, err
		}
		conn = tls.Client(conn, &tls.Config{ServerName: r.via.Hostname(), RootCAs: authority.roots})
	}
	if plain {
		return conn, nil
	}
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: r.String()}, Host: r.String(), Header: http.Header{}}
	if r.via.User != nil {
		request.Header.Set("Proxy-Authorization", basic(r.via.User))
	}
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	tunnel := newPeeker(conn)
	response, err := http.ReadResponse(tunnel.Reader, request)
	if err == nil && response.StatusCode/100 != 2 {
		err = errors.New("it answered " + http.StatusText(response.StatusCode))
	}
	return tunnel, err
}
