package browser

import (
	"bytes"
	"encoding/json"
	"net/url"
	"testing"
)

func FuzzEvents(f *testing.F) {
	f.Add(`{"method": "Runtime.consoleAPICalled", "params": {"type": "error", "args": [{"value": 1}]}}`)
	f.Add(`{"method": "Runtime.exceptionThrown", "params": {"exceptionDetails": {"text": "Uncaught", "lineNumber": 2}}}`)
	f.Add(`{"method": "Fetch.requestPaused", "params": {"requestId": "1", "request": {"url": "http://example.com/"}}}`)
	f.Add(`{"method": "Fetch.authRequired", "params": {"requestId": "1", "authChallenge": {"source": "Server"}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		var m message
		if json.Unmarshal([]byte(text), &m) != nil {
			return
		}
		var sent bytes.Buffer
		page := tab{to: &sent, proxy: url.URL{User: url.UserPassword("call", "token")}, page: Page{Hosts: map[string]bool{}}}
		for range maxProblems + 1 {
			_ = page.handle(m)
		}
		if len(page.page.Problems) > maxProblems {
			t.Errorf("%d problems are kept", len(page.page.Problems))
		}
		var d details
		if _ = json.Unmarshal(m.Params, &d); d.AuthChallenge.Source != "Proxy" && bytes.Contains(sent.Bytes(), []byte(`"password":"token"`)) {
			t.Errorf("a server was given the proxy's token: %s", &sent)
		}
	})
}
