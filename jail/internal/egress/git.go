package egress

import (
	"bytes"
	"crypto/x509"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/proofcage/proofcage/jail/internal/environ"
	"github.com/proofcage/proofcage/jail/internal/gitguard"
	"github.com/proofcage/proofcage/jail/internal/relay"
)

// maxReplay is the largest request that is sent again with a password. Git
// precedes a larger one with a small probe for just this purpose.
const maxReplay = 1 << 20

// gitAccess is what Grant.Git lends a call. A nil one lends nothing.
type gitAccess struct {
	gitguard.Access
	call *Call
	// web and ssh are the remotes. Without Grant.Public there are none: an
	// approval to sign a commit is not one to push it.
	web []*webRemote
	ssh []relay.Destination

	mutex sync.Mutex
	// reachable holds the remotes' endpoints, those of ssh once they are resolved.
	reachable []endpoint
	// logins are the ssh destinations that the call has asked about.
	logins []sshSettings
}

// webRemote is a remote over HTTP or HTTPS.
type webRemote struct {
	endpoint
	url *url.URL

	mutex sync.Mutex
	// authorization is asked for once, when the remote first demands it.
	asked         bool
	authorization string
}

func newGitAccess(c *Call, access gitguard.Access) *gitAccess {
	g := &gitAccess{Access: access, call: c}
	if !c.grant.Public {
		return g
	}
	for _, remote := range access.Remotes {
		if destination, ok := parseSSHRemote(remote); ok {
			g.ssh = append(g.ssh, destination)
		} else if u, err := url.Parse(remote); err == nil && slices.Contains([]string{"http", "https", "git"}, u.Scheme) {
			if e, err := parseEndpoint(hostPort(u)); err == nil {
				if g.reachable = append(g.reachable, e); u.Scheme != "git" {
					g.web = append(g.web, &webRemote{endpoint: e, url: u})
				}
			}
		}
	}
	return g
}

func (g *gitAccess) isRemote(e endpoint) bool {
	if g == nil {
		return false
	}
	g.mutex.Lock()
	defer g.mutex.Unlock()
	return slices.Contains(g.reachable, e)
}

func (g *gitAccess) anyWeb(test func(*webRemote) bool) bool {
	return g != nil && slices.ContainsFunc(g.web, test)
}

func (g *gitAccess) servesHTTP(e endpoint) bool {
	return g.anyWeb(func(r *webRemote) bool { return r.endpoint == e })
}

func (g *gitAccess) usesTLS() bool {
	return g.anyWeb(func(r *webRemote) bool { return r.url.Scheme == "https" })
}

func (g *gitAccess) hasLoopbackRemote() bool {
	return g.anyWeb(func(r *webRemote) bool { return r.ip.IsLoopback() })
}

// trusting adds the roots of the user's http.sslCAInfo.
func (g *gitAccess) trusting(roots *x509.CertPool) *x509.CertPool {
	if g == nil {
		return roots
	}
	roots = roots.Clone()
	for _, file := range g.Roots {
		if g.call.proxy.isUsers(file) {
			data, _ := os.ReadFile(file)
			roots.AppendCertsFromPEM(data)
		}
	}
	return roots
}

// covers reports whether a request is git's own protocol towards this remote.
// The password often opens the host's whole API, which the call does not get.
func (r *webRemote) covers(u *url.URL) bool {
	if u.Scheme != r.url.Scheme || u.Host != r.String() || path.Clean(u.Path) != u.Path || strings.ContainsAny(u.Path, `\;%`) {
		return false
	}
	rest, inside := strings.CutPrefix(u.Path, strings.TrimSuffix(strings.TrimRight(r.url.Path, "/"), ".git"))
	rest = strings.TrimPrefix(rest, ".git")
	return inside && (slices.Contains([]string{"/info/refs", "/git-upload-pack", "/git-receive-pack", "/HEAD"}, rest) ||
		strings.HasPrefix(rest, "/info/lfs/") || strings.HasPrefix(rest, "/objects/"))
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// authorize answers a remote's demand for a password on the call's behalf.
func (g *gitAccess) authorize(next http.RoundTripper) http.RoundTripper {
	if g == nil {
		return next
	}
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		i := slices.IndexFunc(g.web, func(remote *webRemote) bool { return remote.covers(r.URL) })
		if i < 0 || !slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut}, r.Method) {
			return next.RoundTrip(r)
		}
		remote := g.web[i]
		g.addHeaders(r, remote)
		send := func(authorization string) (*http.Response, error) {
			out := r.Clone(r.Context())
			if r.GetBody != nil {
				out.Body, _ = r.GetBody()
			}
			if authorization != "" {
				out = labelled(out, "git")
				out.Header.Set("Authorization", authorization)
			}
			return next.RoundTrip(out)
		}
		if known := g.password(remote, false); known != "" {
			return send(known)
		}
		repeatable, err := buffer(r)
		if err != nil {
			return nil, err
		}
		response, err := send("")
		if err != nil || response.StatusCode != http.StatusUnauthorized || !repeatable {
			return response, err
		}
		authorization := g.password(remote, true)
		if authorization == "" {
			return response, nil
		}
		response.Body.Close()
		if response, err = send(authorization); err == nil && response.StatusCode == http.StatusUnauthorized {
			g.call.hint("%s refused the password from the user's credential helper. The operator has to renew it.", remote.endpoint)
		}
		return response, err
	})
}

// buffer reads a small body into memory, and reports whether r can now be sent twice.
func buffer(r *http.Request) (bool, error) {
	if r.Body == nil {
		return true, nil
	}
	if r.ContentLength < 0 || r.ContentLength > maxReplay {
		return false, nil
	}
	body, err := io.ReadAll(r.Body)
	r.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	return true, err
}

// addHeaders applies http.extraHeader, which the jail's view of the config leaves out.
func (g *gitAccess) addHeaders(r *http.Request, remote *webRemote) {
	address := remote.url.Scheme + "://" + remote.url.Host + remote.url.Path + "/"
	for prefix, lines := range g.Headers {
		if prefix != "" && !strings.HasPrefix(address, strings.TrimSuffix(prefix, "/")+"/") {
			continue
		}
		for _, line := range lines {
			if name, value, ok := strings.Cut(line, ":"); ok {
				r.Header.Set(name, strings.TrimSpace(value))
			}
		}
	}
}

// password returns the Authorization header for a remote, or "".
func (g *gitAccess) password(remote *webRemote, demanded bool) string {
	remote.mutex.Lock()
	defer remote.mutex.Unlock()
	if remote.asked || !demanded {
		return remote.authorization
	}
	remote.asked = true
	var args []string
	for _, setting := range g.Helpers {
		args = append(args, "-c", setting)
	}
	// Git itself takes a password that is in the URL.
	answer, _, err := g.call.runOnHost(fmt.Appendf(nil, "url=%s\n\n", remote.url), "git", append(args, "credential", "fill")...)
	fields := strings.Split(string(answer), "\n")
	if err == nil {
		remote.authorization = basic(url.UserPassword(environ.Get(fields, "username"), environ.Get(fields, "password")))
	} else if remote.url.User != nil {
		remote.authorization = basic(remote.url.User)
	} else {
		g.call.hint("%s wants a password, and the credential helper in the user's own git config gave none. The operator has to log in outside the jail first.", remote.endpoint)
	}
	return remote.authorization
}
