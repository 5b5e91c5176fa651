package egress

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
)

// maxHints bounds what one command is told of its refusals.
const maxHints = 4

// Grant is a jail.Grant, with the means to reach the command.
type Grant struct {
	Role         string
	Confined     bool
	Within, Deny []string
	Public       bool
	Credentials  []string
	Git          bool
	// Ask may be nil. The others may not.
	Ask       func(ctx context.Context, address string) bool
	OnRequest func(Request)
	// OnBlocked and OnUpload raise alerts, and Pause stops the command's clock.
	OnBlocked func(address string)
	OnUpload  func(address string)
	Pause     func() (resume func())
}

// Request is a jail.Request.
type Request struct {
	Address            string
	Allowed            bool
	Reason, Credential string
	Sent, Received     int64
}

// Call is one command's use of the proxy.
type Call struct {
	proxy *Proxy
	grant Grant
	// An endpoint must match each of within and none of deny.
	within      []patterns
	deny        patterns
	user, token string
	// git is nil unless the call may act as the user towards git's remotes.
	git *gitAccess
	// members are the calls that a group stands for, and groups those that stand for this one.
	members, groups []*Call

	life context.Context
	end  context.CancelFunc
	// work counts the connections that End must see reported.
	work sync.WaitGroup
	sent atomic.Int64

	mutex      sync.Mutex
	answers    map[endpoint]func() bool
	transports map[destination]*http.Transport
	hints      []string
}

func (p *Proxy) newCall(ctx context.Context, g Grant) (_ *Call, err error) {
	c := &Call{proxy: p, grant: g, answers: map[endpoint]func() bool{}, transports: map[destination]*http.Transport{}}
	if c.deny, err = parsePatterns(g.Deny); err != nil {
		return nil, err
	}
	if g.Confined {
		within, err := parsePatterns(g.Within)
		if err != nil {
			return nil, err
		}
		c.within = []patterns{within}
	}
	c.life, c.end = context.WithCancel(ctx)
	return c, nil
}

// Begin registers a command before it starts. End must follow.
func (p *Proxy) Begin(g Grant) (*Call, error) {
	c, err := p.newCall(p.life, g)
	if err != nil {
		return nil, err
	}
	if g.Git {
		c.git = newGitAccess(c, p.options.Git())
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.begun++
	c.user = "call" + strconv.Itoa(p.begun)
	c.token = p.sign(c.user, g.Role)
	p.calls, p.group = append(p.calls, c), nil
	return c, nil
}

// sign makes a token that is good for one call in one role.
func (p *Proxy) sign(user, role string) string {
	mac := hmac.New(sha256.New, p.key)
	fmt.Fprintf(mac, "%s\x00%s", user, role)
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

// identify returns the running call that a token was signed for, or nil.
func (p *Proxy) identify(user, token string) *Call {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, c := range p.calls {
		if c.user == user && hmac.Equal([]byte(token), []byte(p.sign(user, c.grant.Role))) {
			return c
		}
	}
	return nil
}

// sender returns who is behind a connection that shows no token, as one to a
// forwarded port cannot. That is the running call, or if there are several, a
// group that may do only what every one of them may.
func (p *Proxy) sender() *Call {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	switch {
	case len(p.calls) == 0:
		return nil
	case len(p.calls) == 1:
		return p.calls[0]
	case p.group != nil:
		return p.group
	}
	group, _ := p.newCall(p.life, Grant{Public: true, Credentials: slices.Clone(p.calls[0].grant.Credentials)})
	group.members = slices.Clone(p.calls)
	g := &group.grant
	for _, c := range group.members {
		g.Public = g.Public && c.grant.Public
		g.Credentials = slices.DeleteFunc(g.Credentials, func(name string) bool { return !slices.Contains(c.grant.Credentials, name) })
		group.within, group.deny = append(group.within, c.within...), append(group.deny, c.deny...)
		c.groups = append(c.groups, group)
	}
	g.OnRequest = func(r Request) { group.tellMember(func(g Grant) { g.OnRequest(r) }) }
	g.OnBlocked = func(address string) { group.tellMember(func(g Grant) { g.OnBlocked(address) }) }
	g.OnUpload = func(address string) { group.tellMember(func(g Grant) { g.OnUpload(address) }) }
	p.group = group
	return group
}

// tellMember reports for a group to the newest of its calls that is still running.
func (c *Call) tellMember(tell func(Grant)) {
	for _, member := range slices.Backward(c.members) {
		if member.admit() {
			defer member.work.Done()
			tell(member.grant)
			return
		}
	}
}

// admit counts one more piece of work, unless the call is over.
func (c *Call) admit() bool {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.life.Err() != nil {
		return false
	}
	c.work.Add(1)
	return true
}

// End revokes the call's token, closes its connections and reports them. It
// returns what the command should be told if it failed.
func (c *Call) End() (hints []string) {
	p := c.proxy
	p.mutex.Lock()
	p.calls, p.group = slices.DeleteFunc(p.calls, func(other *Call) bool { return other == c }), nil
	orphans := slices.DeleteFunc(c.groups, func(group *Call) bool {
		return slices.ContainsFunc(group.members, func(member *Call) bool { return slices.Contains(p.calls, member) })
	})
	c.groups = nil
	p.mutex.Unlock()
	for _, group := range orphans {
		hints = append(hints, group.finish()...)
	}
	return append(hints, c.finish()...)
}

func (c *Call) finish() []string {
	c.mutex.Lock()
	c.end()
	c.mutex.Unlock()
	c.work.Wait()
	c.mutex.Lock()
	defer c.mutex.Unlock()
	return c.hints
}

func (c *Call) hint(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if len(c.hints) < maxHints && !slices.Contains(c.hints, text) {
		c.hints = append(c.hints, text)
	}
}
