package model

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/proofcage/proofcage/config"
)

const testKey = "key-for-the-tests"

// provider is a loopback server that plays its answers in order, and repeats the last.
type provider struct {
	t   *testing.T
	url string

	mu       sync.Mutex
	requests []received
}

type received struct {
	path   string
	header http.Header
	body   string
}

func serve(t *testing.T, answers ...http.HandlerFunc) *provider {
	p := &provider{t: t}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		p.mu.Lock()
		p.requests = append(p.requests, received{r.URL.Path, r.Header, string(body)})
		answer := answers[min(len(p.requests), len(answers))-1]
		p.mu.Unlock()
		answer(w, r)
	}))
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

func (p *provider) count() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.requests)
}

func (p *provider) last() received {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.requests[len(p.requests)-1]
}

// model connects to the server as the configuration would, with a quick back-off.
func (p *provider) model(m config.Model) *client {
	p.t.Helper()
	m.Name, m.BaseURL = cmp.Or(m.Name, "some-model"), cmp.Or(m.BaseURL, p.url+"/v1")
	m, err := Resolve(config.Config{Model: m, Environ: []string{"OPENAI_API_KEY=" + testKey}})
	if err != nil {
		p.t.Fatal(err)
	}
	made, err := New(m, testKey)
	if err != nil {
		p.t.Fatal(err)
	}
	made.(*client).backOff = time.Millisecond
	return made.(*client)
}

// sent checks the JSON at a dotted path of the latest request. An empty want means absent.
func (p *provider) sent(path, want string) {
	p.t.Helper()
	var got, wanted any
	if err := json.Unmarshal([]byte(p.last().body), &got); err != nil {
		p.t.Fatal(err)
	}
	for key := range strings.SplitSeq(path, ".") {
		switch value := got.(type) {
		case map[string]any:
			got = value[key]
		case []any:
			if i, _ := strconv.Atoi(key); i < len(value) {
				got = value[i]
			} else {
				got = nil
			}
		}
	}
	if err := json.Unmarshal([]byte(cmp.Or(want, "null")), &wanted); err != nil {
		p.t.Fatal(err)
	}
	if !reflect.DeepEqual(got, wanted) {
		p.t.Errorf("%s is %v, want %s in\n%s", path, got, cmp.Or(want, "nothing"), p.last().body)
	}
}

func body(status int, text string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		fmt.Fprint(w, text)
	}
}

func sse(events ...string) string {
	var text strings.Builder
	for _, event := range events {
		fmt.Fprintf(&text, "data: %s\n\n", event)
	}
	return text.String()
}

func stream(events ...string) http.HandlerFunc {
	return body(http.StatusOK, sse(events...), "Content-Type", "text/event-stream")
}

func delta(fields string) string { return `{"choices":[{"delta":{` + fields + `}}]}` }
func calls(pieces string) string { return delta(`"tool_calls":[` + pieces + `]`) }
func finish(reason string) string {
	return `{"choices":[{"delta":{},"finish_reason":"` + reason + `"}]}`
}

const (
	done     = "[DONE]"
	wholeAdd = `{"index":0,"id":"a","function":{"name":"add","arguments":"{\"x\":1}"}}`
)

func hello() http.HandlerFunc { return stream(delta(`"content":"hello"`), finish("stop"), done) }

// outcome is all that one Stream yielded.
type outcome struct {
	text, reasoning string
	retries         []Retry
	reply           *Reply
	err             error
}

func ask(t *testing.T, m Model, messages ...Message) (o outcome) {
	t.Helper()
	request := Request{
		System:   "be brief",
		Messages: append([]Message{{Role: User, Text: "hi"}}, messages...),
		Tools:    []Tool{{Name: "add", Description: "Adds.", Schema: json.RawMessage(`{"type":"object"}`)}},
	}
	for d, err := range m.Stream(t.Context(), request) {
		if o.reply != nil || o.err != nil {
			t.Fatal("the stream went on after its end")
		}
		o.text, o.reasoning, o.reply, o.err = o.text+d.Text, o.reasoning+d.Reasoning, d.Reply, err
		if d.Retry != nil {
			o.text, o.reasoning, o.retries = "", "", append(o.retries, *d.Retry)
		}
	}
	return o
}

func replyOf(t *testing.T, m Model, messages ...Message) *Reply {
	t.Helper()
	o := ask(t, m, messages...)
	if o.err != nil || o.reply == nil {
		t.Fatalf("no reply: %v", o.err)
	}
	return o.reply
}

func (o outcome) failedWith(t *testing.T, parts ...string) {
	t.Helper()
	if o.err == nil || o.reply != nil {
		t.Fatalf("got %+v, want an error", o.reply)
	}
	for _, part := range parts {
		if !strings.Contains(o.err.Error(), part) {
			t.Errorf("the error %q lacks %q", o.err, part)
		}
	}
	if strings.ContainsAny(o.err.Error(), "\n\x1b") || len(o.err.Error()) > 700 {
		t.Errorf("the error is not one short line: %q", o.err)
	}
}

// answered is a reply and a result for each of its calls.
func answered(reply *Reply) []Message {
	messages := []Message{reply.Message}
	for _, call := range reply.Message.Calls {
		messages = append(messages, Message{Role: ToolResult, CallID: call.ID, Text: "ok"})
	}
	return messages
}

func spell(calls []Call) string {
	var parts []string
	for _, call := range calls {
		parts = append(parts, call.Name+call.Arguments)
	}
	return strings.Join(parts, " ")
}
