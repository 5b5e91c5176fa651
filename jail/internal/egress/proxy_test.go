package egress

import (
	"bufio"
	"bytes"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"pgregory.net/rapid"
)

// world is a network that exists only in the test: names resolve from a table,
// and every dial is noted and lands on one loopback server.
type world struct {
	*testing.T
	proxy   *Proxy
	address string

	mutex sync.Mutex
	// names holds the answers to successive look-ups; the last one repeats.
	names  map[string][]string
	events []string
}

func (w *world) note(format string, args ...any) {
	w.mutex.Lock()
	defer w.mutex.Unlock()
	w.events = append(w.events, fmt.Sprintf(format, args...))
}

// expect checks what has happened since it was last called.
func (w *world) expect(events ...string) {
	w.Helper()
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if got, want := strings.Join(w.events, "; "), strings.Join(events, "; "); got != want {
		w.Errorf("got  %s\nwant %s", got, want)
	}
	w.events = nil
}

func newWorld(t *testing.T, o Options, names map[string][]string) *world {
	w := &world{T: t, names: names}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		w.note("%s", strings.Join(strings.Fields(fmt.Sprintln(r.Method, r.RequestURI, r.Host, r.Header.Get("Authorization"), r.Header.Get("Proxy-Authorization"))), " "))
	}))
	t.Cleanup(server.Close)
	o.Listen = func(string) (net.Listener, error) {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if w.address == "" && err == nil {
			w.address = listener.Addr().String()
		}
		return listener, err
	}
	o.LookUp = func(_ context.Context, _, host string) (found []netip.Addr, _ error) {
		w.note("look up %s", host)
		answers := w.names[host]
		if len(answers) == 0 {
			return nil, errors.New("no such host")
		}
		if len(answers) > 1 {
			w.names[host] = answers[1:]
		}
		for text := range strings.FieldsSeq(answers[0]) {
			found = append(found, netip.MustParseAddr(text))
		}
		return found, nil
	}
	o.Dial = func(_ context.Context, _, address string) (net.Conn, error) {
		w.note("dial %s", address)
		if strings.HasPrefix(address, "203.0.113.99:") {
			return nil, errors.New("connection refused")
		}
		return net.Dial("tcp", server.Listener.Addr().String())
	}
	var err error
	if w.proxy, err = New(o); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(w.proxy.Close)
	return w
}

func quiet(g Grant) Grant {
	g.OnRequest, g.OnBlocked, g.OnUpload = func(Request) {}, func(string) {}, func(string) {}
	g.Pause = func() func() { return func() {} }
	return g
}

func (w *world) reach(g Grant, address string) error {
	conn, err := w.proxy.DialOut(w.Context(), quiet(g), address)
	if err == nil {
		conn.Close()
	}
	return err
}

func (w *world) begin(g Grant) *Call {
	c, err := w.proxy.Begin(quiet(g))
	if err != nil {
		w.Fatal(err)
	}
	w.Cleanup(func() { c.End() })
	return c
}

// send writes raw bytes to the proxy, with the call's token unless it is nil, and returns the status.
func (w *world) send(c *Call, head string) int {
	conn, err := net.Dial("tcp", w.address)
	if err != nil {
		w.Fatal(err)
	}
	defer conn.Close()
	if c != nil {
		head += "\r\nProxy-Authorization: " + basic(url.UserPassword(c.user, c.token))
	}
	fmt.Fprint(conn, head+"\r\n\r\n")
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		w.Fatal(err)
	}
	return response.StatusCode
}

func TestPatternsMatchWholeLabelsAndPorts(t *testing.T) {
	for _, row := range []struct{ pattern, matched, unmatched string }{
		{"Example.com.", "example.com:1 EXAMPLE.COM.:443", "a.example.com:443 example.com.example.org:443"},
		{"*.example.com:443", "a.example.com:443 a.b.example.com:443", "example.com:443 badexample.com:443 a.example.com:80"},
		{"localhost:80", "127.0.0.1:80 [::ffff:127.0.0.1]:80", "127.0.0.1:81 127.0.0.2:80"},
		{"10.0.0.0/8:443", "10.1.2.3:443", "11.0.0.0:443 10.1.2.3:22 example.com:443"},
		{"2001:db8::1", "[2001:db8:0::1]:1", "[2001:db8::2]:1"},
	} {
		list, err := parsePatterns([]string{row.pattern})
		if err != nil {
			t.Fatal(err)
		}
		for address := range strings.FieldsSeq(row.matched + " " + row.unmatched) {
			if e, err := parseEndpoint(address); err != nil || list.match(e) != strings.Contains(" "+row.matched+" ", " "+address+" ") {
				t.Errorf("%s against %s: %v, %v", row.pattern, address, list.match(e), err)
			}
		}
	}
	for _, bad := range []string{"", "https://example.com", "example.com/x", "a*.example.com", "example.com:0", "example.com:99999", "*.10.0.0.1", "bücher.example"} {
		if _, err := parsePatterns([]string{bad}); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func TestANameIsNotLookedUpUnlessItIsAllowed(t *testing.T) {
	w := newWorld(t, Options{Allow: []string{"*.example.com"}}, map[string][]string{"a.example.com": {"203.0.113.1"}, "new.example.org": {"203.0.113.2"}})
	yes := func(context.Context, string) bool { return true }
	for _, g := range []Grant{{}, {Public: true, Ask: yes, Deny: []string{"*.org"}}, {Public: true, Ask: yes, Confined: true, Within: []string{"*.com"}}} {
		if err := w.reach(g, "new.example.org:443"); !isRefusal(err) {
			t.Errorf("%+v gave %v", g, err)
		}
	}
	w.expect()
	if err := errors.Join(w.reach(Grant{}, "a.example.com:443"), w.reach(Grant{Ask: yes}, "new.example.org:443")); err != nil {
		t.Error(err)
	}
	w.expect("look up a.example.com", "dial 203.0.113.1:443", "look up new.example.org", "dial 203.0.113.2:443")
}

func TestPrivateAddressesAreRefusedInEverySpelling(t *testing.T) {
	w := newWorld(t, Options{Allow: []string{"*"}}, map[string][]string{})
	for ip := range strings.FieldsSeq(`127.0.0.1 127.9.9.9 0.0.0.0 10.0.0.1 172.31.0.1 192.168.1.1 169.254.1.1 100.64.0.1 224.0.0.1 255.255.255.255
		::1 :: fe80::1 fd00::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 2002:a00:1::`) {
		w.names["x.example.com"] = []string{ip}
		for _, host := range []string{ip, "x.example.com"} {
			if err := w.reach(Grant{Public: true}, net.JoinHostPort(host, "80")); !isRefusal(err) || !strings.Contains(err.Error(), "network.allow") {
				t.Errorf("%s as %s gave %v", ip, host, err)
			}
		}
		w.expect("look up x.example.com")
	}
	for _, address := range []string{"2130706433:80", "0x7f.1:80", "0177.0.0.1:80", "127.1:80", "[fe80::1%eth0]:80", "localhost.:80"} {
		if err := w.reach(Grant{Public: true}, address); !isRefusal(err) {
			t.Errorf("%s gave %v", address, err)
		}
	}
	w.expect()
}

func TestTheRefusalNamesTheEntryThatLiftsIt(t *testing.T) {
	names := map[string][]string{"mirror.example.com": {"10.0.0.5"}}
	err := newWorld(t, Options{Allow: []string{"mirror.example.com"}}, names).reach(Grant{}, "mirror.example.com:443")
	entry := strings.Split(err.Error(), `"`)[1]
	w := newWorld(t, Options{Allow: []string{"mirror.example.com", entry}}, names)
	if err := w.reach(Grant{}, "mirror.example.com:443"); err != nil || !isRefusal(w.reach(Grant{}, "mirror.example.com:22")) {
		t.Errorf("with %s: %v", entry, err)
	}
}

func TestOnlyTheAddressThatWasCheckedIsDialled(t *testing.T) {
	w := newWorld(t, Options{}, map[string][]string{"rebind.example.com": {"10.0.0.1 203.0.113.99 203.0.113.1", "127.0.0.1"}})
	if first, second := w.reach(Grant{Public: true}, "rebind.example.com:80"), w.reach(Grant{Public: true}, "rebind.example.com:80"); first != nil || !isRefusal(second) {
		t.Errorf("got %v, then %v", first, second)
	}
	w.expect("look up rebind.example.com", "dial 203.0.113.99:80", "dial 203.0.113.1:80", "look up rebind.example.com")
}

func TestTheUsersProxyIsChainedTo(t *testing.T) {
	const via = "http://me:pw@proxy.example.com:3128"
	w := newWorld(t, Options{Environ: []string{"HTTPS_PROXY=" + via, "http_proxy=" + via, "NO_PROXY=near.example.com"}},
		map[string][]string{"near.example.com": {"203.0.113.1"}, "inner.example.com": {"10.0.0.1"}})
	c := w.begin(Grant{Public: true})
	w.send(c, "CONNECT far.example.com:443 HTTP/1.1\r\nHost: x")
	w.expect("look up far.example.com", "dial proxy.example.com:3128", "CONNECT far.example.com:443 far.example.com:443 Basic bWU6cHc=")
	w.send(c, "GET http://far.example.com/a?b;c HTTP/1.1\r\nHost: x")
	w.expect("look up far.example.com", "dial proxy.example.com:3128", "GET http://far.example.com/a?b;c far.example.com Basic bWU6cHc=")
	w.send(c, "GET http://near.example.com/ HTTP/1.1\r\nHost: x")
	w.expect("look up near.example.com", "dial 203.0.113.1:80", "GET / near.example.com")
	if status := w.send(c, "CONNECT inner.example.com:443 HTTP/1.1\r\nHost: x"); status != http.StatusForbidden {
		t.Errorf("a private host gave %d", status)
	}
}

func TestAUsersSOCKSProxyIsChainedTo(t *testing.T) {
	outer := newWorld(t, Options{}, map[string][]string{"far.example.com": {"203.0.113.1"}})
	c := outer.begin(Grant{Public: true})
	inner := newWorld(t, Options{Environ: []string{"ALL_PROXY=socks5h://" + c.user + ":" + c.token + "@" + outer.address}}, nil)
	inner.proxy.options.Dial = new(net.Dialer).DialContext
	if err := inner.reach(Grant{Public: true}, "far.example.com:22"); err != nil {
		t.Error(err)
	}
	outer.expect("look up far.example.com", "dial 203.0.113.1:22")
}

func TestASecretIsNotSentInTheClearByTheCommandsChoice(t *testing.T) {
	names := map[string][]string{"api.example.com": {"203.0.113.1"}}
	for host, want := range map[string]string{"api.example.com": "", "api.example.com:80": " secret"} {
		w := newWorld(t, Options{Credentials: []Credential{{Name: "api", Host: host, Header: "Authorization", Format: "{}", Secret: "secret"}}}, names)
		w.send(w.begin(Grant{Public: true, Credentials: []string{"api"}}), "GET http://api.example.com/ HTTP/1.1\r\nHost: other.example.com")
		w.expect("look up api.example.com", "dial 203.0.113.1:80", "GET / api.example.com"+want)
		w.send(w.begin(Grant{Public: true, Credentials: []string{"api"}}), "GET http://api.example.com:443/ HTTP/1.1\r\nHost: x")
		w.expect("look up api.example.com", "dial 203.0.113.1:443", "GET / api.example.com:443")
	}
}

// serveInJail stands in for a command's own server on port 8000 of the jail's loopback.
func (w *world) serveInJail() {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		w.note("the jail's server got %q", r.Header.Get("Authorization"))
	}))
	w.Cleanup(server.Close)
	w.proxy.options.DialJail = func(_ context.Context, port int) (net.Conn, error) {
		if port != 8000 {
			return nil, errors.New("connection refused")
		}
		return net.Dial("tcp", server.Listener.Addr().String())
	}
}

func TestASecretIsNotSentToAServerInTheJail(t *testing.T) {
	w := newWorld(t, Options{
		Allow:       []string{"127.0.0.1"},
		Credentials: []Credential{{Name: "api", Host: "127.0.0.1", Header: "Authorization", Format: "{}", Secret: "secret"}},
	}, nil)
	w.serveInJail()
	w.proxy.options.Publish = []int{3000}
	c := w.begin(Grant{Credentials: []string{"api"}})
	w.send(c, "GET http://127.0.0.1:8000/ HTTP/1.1\r\nHost: x")
	w.expect(`the jail's server got ""`)
	w.send(c, "GET http://127.0.0.1:3000/ HTTP/1.1\r\nHost: x")
	w.expect("dial 127.0.0.1:3000", "GET / 127.0.0.1:3000")
	w.send(c, "GET http://127.0.0.1:9000/ HTTP/1.1\r\nHost: x")
	w.expect("dial 127.0.0.1:9000", "GET / 127.0.0.1:9000 secret")
}

func TestAForwardedPortLeadsToTheHostWhenAllOfLoopbackIsProxied(t *testing.T) {
	w := newWorld(t, Options{Allow: []string{"127.0.0.1:8000", "127.0.0.0/8"}}, nil)
	// In a jail it is the proxy itself that listens there.
	w.serveInJail()
	w.send(w.begin(Grant{}), "GET http://127.0.0.1:8000/ HTTP/1.1\r\nHost: x")
	w.expect("dial 127.0.0.1:8000", "GET / 127.0.0.1:8000")
}

func TestWithoutATokenAConnectionGetsWhatEveryRunningCallMay(t *testing.T) {
	w := newWorld(t, Options{Allow: []string{"203.0.113.1"}}, nil)
	statuses := func() string {
		return fmt.Sprint(w.send(nil, "GET http://203.0.113.1/ HTTP/1.1\r\nHost: x"), w.send(nil, "GET http://203.0.113.2/ HTTP/1.1\r\nHost: x"))
	}
	got := []string{statuses()}
	for _, g := range []Grant{{Public: true}, {}, {Confined: true}} {
		w.begin(g)
		got = append(got, statuses())
	}
	if want := "407 407, 200 200, 200 407, 407 407"; strings.Join(got, ", ") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}

func TestMavenKeepsItsOwnSettings(t *testing.T) {
	for text, mirror := range map[string]string{"": "", "<settings/>": "", "<settings><mirrors>m</mirrors></settings>": "m"} {
		var settings struct {
			Mirrors string   `xml:"mirrors"`
			Ports   []string `xml:"proxies>proxy>port"`
		}
		if err := xml.Unmarshal([]byte(MavenSettings(text)), &settings); err != nil || settings.Mirrors != mirror || len(settings.Ports) != 2 {
			t.Errorf("%q gave %+v, %v", text, settings, err)
		}
	}
}

func TestScrubbingDoesNotDependOnHowTheStreamIsCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secret, text := rapid.StringMatching("[ab]{1,5}").Draw(t, "secret"), rapid.StringMatching("[abc]{0,60}").Draw(t, "text")
		cut := rapid.SampledFrom([]func(io.Reader) io.Reader{iotest.OneByteReader, iotest.HalfReader, iotest.DataErrReader}).Draw(t, "cut")
		got, _ := io.ReadAll(&scrubber{ReadCloser: io.NopCloser(cut(strings.NewReader(text))), secret: []byte(secret)})
		if want := strings.ReplaceAll(text, secret, strings.Repeat("*", len(secret))); string(got) != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	})
}

func FuzzAddresses(f *testing.F) {
	f.Add([]byte("\x05\x01\x00\x03\x0bexample.com\x01\xbb"))
	f.Add([]byte("[::ffff:1.2.3.4]:80"))
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, address := range []string{string(data), (&socksReader{from: bytes.NewReader(data)}).target()} {
			_, _ = parsePattern(address)
			e, err := parseEndpoint(address)
			if err != nil {
				continue
			}
			again, _ := parseEndpoint(e.String())
			if own, err := parsePattern(e.String()); err != nil || !own.matches(e) || again != e || strings.ContainsAny(e.host, " \r\n/@") {
				t.Errorf("%q became %q", address, e)
			}
		}
	})
}

func FuzzSSH(f *testing.F) {
	f.Add([]byte("ssh://git@example.com:22/a"))
	f.Add([]byte("-oProxyCommand=a@example.com:b"))
	f.Add(ssh.Marshal(struct {
		Key, Data []byte
		Flags     uint32
	}{Key: []byte("key"), Data: []byte("\x00\x00\x00\x01s\x32\x00\x00\x00\x04root")}))
	f.Fuzz(func(t *testing.T, data []byte) {
		if d, ok := parseSSHRemote(string(data)); ok && checkDestination(d) == nil {
			if strings.HasPrefix(d.User, "-") || strings.HasPrefix(d.Host, "-") || strings.ContainsAny(d.User+d.Host+d.Port, " \n;$`'\"") {
				t.Errorf("ssh would be given %+v", d)
			}
		}
		// The account is not in the request, so no signature may be asked for.
		ring := keyring{keys: []*agent.Key{{Blob: []byte("key")}}, account: "not " + string(data)}
		for _, kind := range []byte{agentSign, agentExtension} {
			if answer, err := ring.answer(kind, data); err == nil {
				t.Errorf("%q was answered with %q", data, answer)
			}
		}
	})
}
