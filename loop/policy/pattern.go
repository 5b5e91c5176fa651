package policy

import (
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/proofcage/proofcage/loop/policy/internal/risk"
)

// wildcard matches text against a pattern in which only * is special.
func wildcard(pattern, text string) bool {
	prefix, rest, starred := strings.Cut(pattern, "*")
	if !starred {
		return pattern == text
	}
	text, ok := strings.CutPrefix(text, prefix)
	for ok {
		var piece string
		if piece, rest, starred = strings.Cut(rest, "*"); !starred {
			return strings.HasSuffix(text, piece)
		}
		_, text, ok = strings.Cut(text, piece)
	}
	return false
}

// pathPattern matches absolute paths in the way of .gitignore: a name without a
// slash at any depth, and a directory with all that is in it.
type pathPattern struct {
	root, glob string
	exact      bool
}

func (p *Policy) expandHome(name string) string {
	if name == "~" || strings.HasPrefix(name, "~/") {
		return p.places.Home + name[1:]
	}
	return name
}

func (p *Policy) pathPattern(text string, exact bool) (pathPattern, error) {
	if exact {
		return pathPattern{root: p.absolute(text), exact: true}, nil
	}
	pattern := pathPattern{root: p.places.Workspace, glob: path.Clean(p.expandHome(text))}
	switch {
	case !doublestar.ValidatePattern(pattern.glob):
		return pattern, fmt.Errorf("path %q is not a valid glob (check its brackets and braces)", text)
	case path.IsAbs(pattern.glob):
		pattern.root, pattern.glob = "/", pattern.glob[1:]
	case pattern.glob == ".":
		pattern.glob = "**"
	case !strings.Contains(strings.TrimSuffix(text, "/"), "/"):
		pattern.glob = "**/" + pattern.glob
	}
	return pattern, nil
}

func (p pathPattern) matches(name string) bool {
	const longestPath = 4096
	if p.exact || !risk.Beneath(p.root, name) || len(name) > longestPath {
		return p.exact && name == p.root
	}
	name = strings.TrimPrefix(name[len(p.root):], "/")
	return doublestar.MatchUnvalidated(p.glob, name) || doublestar.MatchUnvalidated(p.glob+"/**", name)
}

func withPort(u *url.URL) string {
	switch {
	case u.Port() == "" && u.Scheme == "https":
		return u.Host + ":443"
	case u.Port() == "" && u.Scheme == "http":
		return u.Host + ":80"
	}
	return u.Host
}

func splitHost(text string) (host, port string) {
	host, port, err := net.SplitHostPort(text)
	if err != nil {
		host = strings.Trim(text, "[]")
	}
	if host = strings.TrimSuffix(strings.ToLower(host), "."); host == "localhost" {
		host = "127.0.0.1"
	}
	return host, port
}

// hostCovers reports whether a host pattern matches an address, or all that a
// narrower pattern does.
func hostCovers(pattern, narrower string) bool {
	wide, widePort := splitHost(pattern)
	host, port := splitHost(narrower)
	if widePort != "" && widePort != port {
		return false
	}
	if network, err := netip.ParsePrefix(wide); err == nil {
		address, _ := netip.ParseAddr(host)
		return wide == host || network.Contains(address.Unmap())
	}
	suffix, starred := strings.CutPrefix(wide, "*")
	return wide == host || starred && strings.HasSuffix(host, suffix)
}

func anyHostCovers(patterns []string, narrower string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return hostCovers(pattern, narrower) })
}
