// Package egress is the jail's only way out: a proxy that runs in the supervisor
// and listens on the jail's loopback. It never looks up a name that is not
// allowed, never connects to an address other than the one it checked, and never
// hands a secret to a command.
package egress

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/proofcage/proofcage/jail/internal/environ"
	"github.com/proofcage/proofcage/jail/internal/gitguard"
)

const (
	// proxyAddress lies above the ephemeral ports, so that no command's port 0 meets it.
	proxyAddress = "127.0.0.1:61080"
	// maxConnections bounds what commands can make the supervisor hold, for each port.
	maxConnections = 1024
	// patience bounds each handshake, look-up and dial.
	patience = 30 * time.Second
)

// Options fix what a Proxy allows for its whole life.
type Options struct {
	Allow       []string
	Publish     []int
	UploadLimit int64
	Credentials []Credential

	// Environ and Home are the user's.
	Environ []string
	Home    string
	// Writable lists the directories whose programs the supervisor must not run.
	Writable []string
	// Git reads what an approved git call may use.
	Git func() gitguard.Access

	// Listen, DialJail and Temp reach the jail's loopback and its /tmp.
	Listen   func(address string) (net.Listener, error)
	DialJail func(ctx context.Context, port int) (net.Conn, error)
	Temp     *os.Root
	// LookUp and Dial reach the host's network.
	LookUp func(ctx context.Context, network, host string) ([]netip.Addr, error)
	Dial   func(ctx context.Context, network, address string) (net.Conn, error)
}

// Credential is a jail.Credential.
type Credential struct{ Name, Host, Env, Header, Format, Secret string }

// Proxy serves one session.
type Proxy struct {
	options     Options
	allow       patterns
	credentials []binding
	key         []byte
	authority   func() (*authority, error)
	// forwarded are the allowed ports of the host's loopback, offered on the jail's.
	forwarded []endpoint

	life context.Context
	end  context.CancelFunc
	work sync.WaitGroup

	mutex sync.Mutex
	begun int
	calls []*Call
	// group stands for all of calls, once a connection has needed it.
	group *Call
}

// New starts listening.
func New(o Options) (_ *Proxy, err error) {
	p := &Proxy{options: o, key: []byte(rand.Text())}
	p.authority = sync.OnceValues(p.newAuthority)
	if p.allow, err = parsePatterns(o.Allow); err != nil {
		return nil, err
	}
	if p.credentials, err = bind(o.Credentials); err != nil {
		return nil, err
	}
	p.life, p.end = context.WithCancel(context.Background())
	if err := p.listen(); err != nil {
		p.Close()
		return nil, err
	}
	return p, nil
}

func (p *Proxy) listen() error {
	listener, err := p.options.Listen(proxyAddress)
	if err != nil {
		return err
	}
	p.accept(listener, p.serve)

	for _, rule := range p.allow {
		e := endpoint{port: rule.port}.at(rule.network.Addr())
		if e.port == 0 || !rule.network.IsSingleIP() || !e.ip.IsLoopback() || slices.Contains(p.forwarded, e) {
			continue
		}
		if slices.Contains(p.options.Publish, int(e.port)) {
			return fmt.Errorf("port %d is in both network.allow and network.publish, so it would lead to itself; remove one", e.port)
		}
		if listener, err = p.options.Listen(e.String()); err != nil {
			return fmt.Errorf("cannot offer the allowed %s: %w", e, err)
		}
		p.forwarded = append(p.forwarded, e)
		p.accept(listener, func(client net.Conn, sender *Call) { p.forward(client, sender, e) })
	}

	for _, port := range slices.Compact(slices.Sorted(slices.Values(p.options.Publish))) {
		address := "127.0.0.1:" + strconv.Itoa(port)
		if address == proxyAddress {
			return fmt.Errorf("port %d is the jail's proxy and cannot be published", port)
		}
		if listener, err = net.Listen("tcp4", address); err != nil {
			return fmt.Errorf("cannot publish port %d: %w; free it, or take it out of network.publish", port, err)
		}
		p.accept(listener, func(client net.Conn, _ *Call) {
			if server, err := p.options.DialJail(p.life, port); err == nil {
				splice(p.life, client, server)
			}
		})
	}
	return nil
}

// listensAt reports whether it is the proxy that answers at an endpoint in the jail.
func (p *Proxy) listensAt(e endpoint) bool {
	return e.String() == proxyAddress || slices.Contains(p.forwarded, e)
}

// accept serves each connection, telling serve who may have made it.
func (p *Proxy) accept(listener net.Listener, serve func(client net.Conn, sender *Call)) {
	slots := make(chan struct{}, maxConnections)
	p.work.Go(func() {
		<-p.life.Done()
		listener.Close()
	})
	p.work.Go(func() {
		for p.life.Err() == nil {
			client, err := listener.Accept()
			if err != nil {
				// Out of descriptors, most likely, which passes.
				select {
				case <-p.life.Done():
				case <-time.After(100 * time.Millisecond):
				}
				continue
			}
			select {
			case slots <- struct{}{}:
			default:
				client.Close()
				continue
			}
			sender := p.sender()
			p.work.Go(func() {
				defer func() { <-slots }()
				defer client.Close()
				defer context.AfterFunc(p.life, func() { client.Close() })()
				serve(client, sender)
			})
		}
	})
}

// forward carries a connection to an allowed port of the host's loopback.
func (p *Proxy) forward(client net.Conn, sender *Call, e endpoint) {
	if sender != nil {
		sender.tunnel(newPeeker(client), e, func(error) {})
	}
}

// Close ends every connection.
func (p *Proxy) Close() {
	p.end()
	p.work.Wait()
}

func (p *Proxy) getenv(names ...string) string { return environ.Get(p.options.Environ, names...) }
