// Package browser loads one page in headless Chromium, speaking the DevTools
// protocol over the browser's standard streams. It never starts the browser,
// which belongs in a jail, and trusts nothing that comes back from it.
package browser

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	maxMessage  = 64 << 20
	maxProblems = 50
	// settle is how long a loaded page must stay quiet, since scripts often fail
	// just after loading. patience is how long its text may take to appear.
	settle   = 300 * time.Millisecond
	patience = 5 * time.Second
)

// ErrNotStarted means that the browser ended before it opened a tab.
var ErrNotStarted = errors.New("the browser did not start")

// launch first tells us the jail's proxy address. Only the page is given it, since
// no flag stops all of the requests that Chromium makes for itself. Chromium's own
// sandbox needs system calls that the jail refuses, and the jail stands in for it.
const launch = `for browser in "$@"; do command -v "$browser" >/dev/null && break; done
command -v "$browser" >/dev/null || exit 127
profile=$(mktemp -d)
printf '%s\0' "$HTTPS_PROXY"
HOME=$profile exec "$browser" --headless --remote-debugging-pipe --no-sandbox --no-zygote --disable-gpu --disable-quic \
	--no-first-run --disable-background-networking --disable-component-update --disable-sync --disable-crash-reporter \
	--no-proxy-server --host-resolver-rules='MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1' \
	--no-startup-window --disable-extensions --allow-file-access-from-files --window-size=1280,800 --user-data-dir="$profile" 3<&0 4>&1 </dev/null >&2`

// Command returns the command line that starts a browser for Load. An empty
// program means to look on PATH. It exits 127 if there is none.
func Command(program string) []string {
	names := []string{program}
	if program == "" {
		names = []string{"chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome", "chrome-headless-shell"}
	}
	return append([]string{"sh", "-c", launch, "sh"}, names...)
}

// Page is what loading a page showed.
type Page struct {
	Text       string
	Problems   []Problem
	Screenshot []byte
	// Hosts holds the hosts from which the page asked for something.
	Hosts map[string]bool
}

// Problem is an uncaught exception, a console error or a failed load.
type Problem struct {
	Message, Source string
	Line            int
}

type message struct {
	ID        int             `json:"id,omitempty"`
	SessionID string          `json:"sessionId,omitempty"`
	Method    string          `json:"method,omitempty"`
	Params    json.RawMessage `json:"params,omitempty"`
	Result    json.RawMessage `json:"result,omitempty"`
	Error     *struct {
		Message string `json:"message"`
	} `json:"error,omitempty"`
}

type object = map[string]any

// tab is the connection to one page.
type tab struct {
	to       io.Writer
	messages <-chan []byte
	proxy    url.URL
	session  string
	lastID   int
	loaded   bool
	page     Page
}

// Load opens an address, waits for the wanted text and takes a screenshot. The
// caller bounds it by ending the browser.
func Load(ctx context.Context, from io.Reader, to io.Writer, address string, wanted []string) (Page, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	t := &tab{to: to, messages: split(ctx, from), page: Page{Hosts: map[string]bool{}}}
	if proxy, err := url.Parse(string(<-t.messages)); err == nil {
		t.proxy = *proxy
	}
	if err := t.open(); err != nil {
		return t.page, fmt.Errorf("%w: %w", ErrNotStarted, err)
	}
	err := t.visit(address, wanted)
	return t.page, err
}

func split(ctx context.Context, from io.Reader) <-chan []byte {
	messages := make(chan []byte, 1024)
	scanner := bufio.NewScanner(from)
	scanner.Buffer(nil, maxMessage)
	scanner.Split(func(data []byte, _ bool) (int, []byte, error) {
		if i := bytes.IndexByte(data, 0); i >= 0 {
			return i + 1, data[:i], nil
		}
		return 0, nil, nil
	})
	go func() {
		defer close(messages)
		for scanner.Scan() {
			select {
			case messages <- slices.Clone(scanner.Bytes()):
			case <-ctx.Done():
				return
			}
		}
	}()
	return messages
}

func (t *tab) open() error {
	var target struct{ BrowserContextID, TargetID, SessionID string }
	settings := object{}
	if t.proxy.Host != "" {
		settings["proxyServer"] = t.proxy.Host
	}
	if err := t.call("Target.createBrowserContext", settings, &target); err != nil {
		return err
	}
	if err := t.call("Target.createTarget", object{"url": "about:blank", "browserContextId": target.BrowserContextID}, &target); err != nil {
		return err
	}
	if err := t.call("Target.attachToTarget", object{"targetId": target.TargetID, "flatten": true}, &target); err != nil {
		return err
	}
	t.session = target.SessionID
	for _, domain := range []string{"Runtime", "Log", "Page"} {
		if err := t.call(domain+".enable", object{}, nil); err != nil {
			return err
		}
	}
	return t.call("Fetch.enable", object{"handleAuthRequests": true}, nil)
}

func (t *tab) visit(address string, wanted []string) error {
	var navigation struct{ ErrorText string }
	t.loaded = false
	if err := t.call("Page.navigate", object{"url": address}, &navigation); err != nil {
		return err
	}
	if navigation.ErrorText != "" {
		t.problem("the page could not be loaded: "+navigation.ErrorText, address, 0)
		return nil
	}
	for !t.loaded {
		if _, err := t.next(nil); err != nil {
			return err
		}
	}
	for deadline := time.Now().Add(patience); ; {
		if err := t.listen(settle); err != nil {
			return err
		}
		var text struct{ Result struct{ Value string } }
		if err := t.call("Runtime.evaluate", object{"expression": "document.body ? document.body.innerText : ''"}, &text); err != nil {
			return err
		}
		t.page.Text = text.Result.Value
		complete := !slices.ContainsFunc(wanted, func(w string) bool { return !strings.Contains(t.page.Text, w) })
		if complete || len(t.page.Problems) > 0 || time.Now().After(deadline) {
			break
		}
	}
	var picture struct{ Data []byte }
	err := t.call("Page.captureScreenshot", object{"format": "png"}, &picture)
	t.page.Screenshot = picture.Data
	return err
}

func (t *tab) send(method string, params object) error {
	t.lastID++
	encoded, err := json.Marshal(params)
	if err == nil {
		encoded, err = json.Marshal(message{ID: t.lastID, SessionID: t.session, Method: method, Params: encoded})
	}
	if err == nil {
		_, err = t.to.Write(append(encoded, 0))
	}
	return err
}

func (t *tab) call(method string, params object, result any) error {
	if err := t.send(method, params); err != nil {
		return err
	}
	for id := t.lastID; ; {
		switch m, err := t.next(nil); {
		case err != nil:
			return err
		case m.ID != id:
		case m.Error != nil:
			return fmt.Errorf("%s: %s", method, m.Error.Message)
		case result == nil:
			return nil
		default:
			return json.Unmarshal(m.Result, result)
		}
	}
}

var errQuiet = errors.New("time is up")

// next handles one message from the browser.
func (t *tab) next(timeUp <-chan time.Time) (m message, err error) {
	select {
	case <-timeUp:
		return m, errQuiet
	case data, open := <-t.messages:
		if !open {
			return m, io.ErrUnexpectedEOF
		}
		if err := json.Unmarshal(data, &m); err != nil {
			return m, err
		}
		return m, t.handle(m)
	}
}

func (t *tab) listen(duration time.Duration) error {
	for timeUp := time.After(duration); ; {
		if _, err := t.next(timeUp); errors.Is(err, errQuiet) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
