package model

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/proofcage/proofcage/config"
)

func TestAStreamWithoutAFinishMarkerYieldsNoCall(t *testing.T) {
	reset := func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, sse(calls(wholeAdd)))
		w.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	}
	for name, answer := range map[string]http.HandlerFunc{
		"a clean end":             stream(calls(wholeAdd)),
		"half an event":           body(200, sse(calls(wholeAdd))+`data: {"choices":[{"finish_reason":"tool_`),
		"a broken connection":     reset,
		"an empty body":           body(200, ""),
		"[DONE] alone":            stream(done),
		"[DONE] after a cut call": stream(calls(`{"id":"a","function":{"name":"add","arguments":"{\"x"}}`), done),
	} {
		t.Run(name, func(t *testing.T) {
			ask(t, serve(t, answer).model(config.Model{})).failedWith(t, "before it was complete")
		})
	}
}

func TestALostEventSpoilsTheWholeReply(t *testing.T) {
	ask(t, serve(t, stream(calls(wholeAdd), `{"choi`, finish("stop"), done)).model(config.Model{})).failedWith(t, "not valid JSON")
}

func TestACutStreamIsAskedForAgain(t *testing.T) {
	o := ask(t, serve(t, stream(delta(`"content":"void"`), calls(wholeAdd)), hello()).model(config.Model{Retries: 2}))
	if o.err != nil || len(o.retries) != 1 || o.reply.Message.Text != "hello" || o.reply.Message.Calls != nil {
		t.Errorf("got %+v, %+v", o, o.reply)
	}
}

func TestEveryWayOfFramingEventsIsRead(t *testing.T) {
	plain := sse(delta(`"content":"hello"`), finish("stop"), done)
	for name, text := range map[string]string{
		"a thousand keep-alives": strings.Repeat(": keep-alive\n\n", 1000) + plain,
		"CRLF":                   strings.ReplaceAll(plain, "\n", "\r\n"),
		"CR":                     strings.ReplaceAll(plain, "\n", "\r"),
		"a byte order mark":      "\uFEFF" + plain,
		"no blank lines":         strings.ReplaceAll(plain, "\n\n", "\n"),
		"no space":               strings.ReplaceAll(plain, "data: ", "data:"),
		"data over two lines":    strings.ReplaceAll(plain, `{"choices":`, "{\"choices\":\ndata: "),
		"other fields":           strings.ReplaceAll(plain, "data:", "id: 1\nretry: 5\nevent: message\ndata:"),
		"a ping that is no JSON": "event: ping\ndata: keep-alive\n\n" + plain,
		"no [DONE] or line end":  strings.TrimSuffix(plain, "\n\ndata: [DONE]\n\n"),
		"[DONE] but no reason":   sse(delta(`"content":"hello"`), done),
		"no stream at all":       "{\n \"choices\": [{\"message\": {\"content\": \"hello\"},\n\n \"finish_reason\": \"stop\"}]\n}",
	} {
		t.Run(name, func(t *testing.T) {
			if got := replyOf(t, serve(t, body(200, text)).model(config.Model{})).Message.Text; got != "hello" {
				t.Errorf("got %q", got)
			}
		})
	}
}

func TestAFailureKeepsTheServersWords(t *testing.T) {
	start := ": keep-alive\n\n" + sse(calls(wholeAdd))
	for name, test := range map[string]struct {
		answer http.HandlerFunc
		want   string
	}{
		"mid-stream after a comment": {body(200, start+sse(`{"error":{"message":"upstream fell over"}}`)), "upstream fell over"},
		"after the finish":           {body(200, start+sse(finish("stop"), `{"error":"upstream fell over"}`)), "upstream fell over"},
		"in a choice":                {body(200, start+sse(`{"choices":[{"error":{"message":"upstream fell over"},"finish_reason":"error"}]}`)), "upstream fell over"},
		"as a finish reason":         {body(200, start+sse(finish("error"), done)), "gave up"},
		"as an error field":          {body(200, start+"error: {\"message\":\"slot lost\"}\n\n"), "slot lost"},
		"as a named event":           {body(200, start+"event: error\ndata: overloaded\n\n"), "overloaded"},
		"as bare JSON after events":  {body(200, start+`{"error":{"message":"overloaded"}}`), "overloaded"},
		"a content filter":           {body(200, start+sse(finish("content_filter"), done)), "content filter"},
		"200 with a web page":        {body(200, "<!doctype html>\n<title>Sign in</title>"), "a web page"},
		"200 with a JSON error":      {body(200, `{"error":{"message":"no such route"}}`), "no such route"},
		"200 with other JSON":        {body(200, `{"status":"up"}`), `{"status":"up"}`},
		"Gemini's array":             {body(400, `[{"error":{"code":400,"message":"API key not valid"}}]`), "400 Bad Request: API key not valid"},
		"a detail":                   {body(404, `{"detail":"Not here"}`), "Not here; check the model's name"},
		"a proxy's page":             {body(502, "<html>\n"+strings.Repeat("x", 1<<20)), "502 Bad Gateway"},
		"terminal codes":             {body(400, `{"error":"a\u001b[2Jb\nc"}`), `a\x1b[2Jb c`},
		"the key quoted back":        {body(401, `{"error":{"message":"Bad key `+testKey+`."}}`), "Bad key [key]; check the key in OPENAI_API_KEY"},
		"binary data":                {body(200, strings.Repeat("\x01", 1000)), `\x01`},
		"an endless line":            {body(200, "data: "+strings.Repeat("x", maxEvent)), "16 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			ask(t, serve(t, test.answer).model(config.Model{})).failedWith(t, test.want)
		})
	}
}

func TestARedirectIsNotFollowed(t *testing.T) {
	elsewhere := serve(t, hello())
	ask(t, serve(t, body(307, "", "Location", elsewhere.url)).model(config.Model{})).failedWith(t, "redirects to "+elsewhere.url)
	if elsewhere.count() != 0 {
		t.Error("the conversation went to an address that nobody named")
	}
}

func TestOnlyPassingFailuresAreRetried(t *testing.T) {
	for name, test := range map[string]struct {
		answer   http.HandlerFunc
		attempts int
	}{
		"rate limit":          {body(429, `{"error":{"message":"slow down"}}`), 4},
		"Gemini's rate limit": {body(429, `[{"error":{"message":"Quota exceeded for input token count"}}]`), 4},
		"overloaded":          {body(529, ""), 4},
		"mid-stream":          {stream(`{"error":{"message":"oops","code":502}}`), 4},
		"no credit":           {body(429, `{"error":{"message":"no","code":"insufficient_quota"}}`), 1},
		"come back tomorrow":  {body(429, "", "Retry-After", "86400"), 1},
		"wrong key":           {body(401, ""), 1},
		"bad request":         {body(400, ""), 1},
		"a web page":          {body(200, "<html>"), 1},
	} {
		t.Run(name, func(t *testing.T) {
			p := serve(t, test.answer)
			o := ask(t, p.model(config.Model{Retries: 3}))
			if o.failedWith(t); p.count() != test.attempts || len(o.retries) != test.attempts-1 {
				t.Fatalf("%d attempts, announced as %+v", p.count(), o.retries)
			}
			for i, retry := range o.retries {
				if retry.Attempt != i+2 || retry.Of != 4 || retry.Cause == "" || i > 0 && retry.Wait <= o.retries[i-1].Wait {
					t.Errorf("retry %d is %+v", i, retry)
				}
			}
		})
	}
}

func TestRetryAfterSetsTheWaitAndAnInterruptEndsIt(t *testing.T) {
	for _, header := range [][]string{{"Retry-After", "200"}, {"Retry-After-Ms", "200000"}, {"Retry-After", time.Now().Add(200 * time.Second).UTC().Format(http.TimeFormat)}} {
		ctx, interrupt := context.WithCancel(t.Context())
		p := serve(t, body(429, "", header...))
		var wait time.Duration
		var last error
		for d, err := range p.model(config.Model{Retries: 1}).Stream(ctx, Request{}) {
			if last = err; d.Retry != nil {
				wait = d.Retry.Wait
				interrupt()
			}
		}
		interrupt()
		if wait < 100*time.Second || wait > 200*time.Second || !errors.Is(last, context.Canceled) || p.count() != 1 {
			t.Errorf("%v: a wait of %s, then %v, in %d requests", header, wait, last, p.count())
		}
	}
}

// hang sends a start, and then a filler until the client leaves.
func hang(status int, start, filler string, left chan<- struct{}) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if status != 0 {
			body(status, start)(w, r)
		}
		for r.Context().Err() == nil {
			if fmt.Fprint(w, filler); status != 0 {
				w.(http.Flusher).Flush()
			}
			time.Sleep(5 * time.Millisecond)
		}
		close(left)
	}
}

func TestASilentServerIsLeft(t *testing.T) {
	for name, test := range map[string]struct {
		status        int
		start, filler string
	}{
		"before the headers":    {},
		"mid-stream":            {200, sse(calls(wholeAdd)), ""},
		"with only keep-alives": {200, "", ": busy\n\n"},
		"in a refusal's body":   {429, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			left := make(chan struct{})
			p := serve(t, hang(test.status, test.start, test.filler, left))
			ask(t, p.model(config.Model{IdleTimeout: config.Duration(200 * time.Millisecond)})).failedWith(t, "sent nothing for", "idle_timeout")
			if p.count() > 0 {
				<-left
			}
		})
	}
}

func TestLeavingAStreamClosesItsConnection(t *testing.T) {
	left := make(chan struct{})
	for range serve(t, hang(200, sse(delta(`"content":"a"`)), "", left)).model(config.Model{}).Stream(t.Context(), Request{}) {
		break
	}
	select {
	case <-left:
	case <-time.After(time.Minute):
		t.Error("the server is still writing")
	}
}

func TestAFinishedReplyDoesNotWaitForAConnectionThatStaysOpen(t *testing.T) {
	p := serve(t, hang(200, sse(calls(wholeAdd), finish("tool_calls")), "", make(chan struct{})))
	if got := replyOf(t, p.model(config.Model{})).Message.Calls; len(got) != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestARefusedConnectionFailsAfterAShortWait(t *testing.T) {
	m := serve(t, hello()).model(config.Model{Retries: 10})
	m.http.Transport = &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		return nil, &net.OpError{Op: "dial", Err: os.NewSyscallError("connect", syscall.ECONNREFUSED)}
	}}
	o := ask(t, m)
	if o.failedWith(t, m.host, "cannot be reached: connection refused", "base URL"); len(o.retries) != unreachableRetries {
		t.Errorf("got %+v", o.retries)
	}
}

func TestOverflowIsKnownByEachProvidersWords(t *testing.T) {
	for _, text := range []string{
		`{"error":{"code":"context_length_exceeded"}}`,
		`{"object":"error","message":"This model's Maximum Context Length is 8192 tokens"}`,
		`{"error":{"message":"Your input exceeds the context window of this model"}}`,
		`{"error":{"message":"prompt is too long: 210000 tokens"}}`,
		`[{"error":{"message":"The input token count (9) exceeds the maximum"}}]`,
		`{"error":{"type":"exceed_context_size_error"}}`,
		`{"error":{"code":500,"message":"Context size has been exceeded."}}`,
	} {
		for _, answer := range []http.HandlerFunc{body(400, text), body(500, text), stream(text)} {
			if o := ask(t, serve(t, answer).model(config.Model{Retries: 3})); !errors.Is(o.err, ErrContextOverflow) || o.retries != nil {
				t.Errorf("%s: got %+v", text, o)
			}
		}
	}
	if err := ask(t, serve(t, body(400, "no")).model(config.Model{})).err; errors.Is(err, ErrContextOverflow) {
		t.Errorf("%v is not an overflow", err)
	}
}

func TestARequestIsChangedAsARefusalAsks(t *testing.T) {
	for _, test := range []struct{ api, refusal, gone string }{
		{apiChat, "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.", "max_tokens"},
		{apiChat, "Unknown field stream_options", "stream_options"},
		{apiChat, "Invalid `signature` in `thinking` block", "SIGNED"},
		{apiResponses, `{"error":{"param":"reasoning.summary"}}`, `"auto"`},
		{apiResponses, `{"error":{"code":"invalid_encrypted_content"}}`, "SEALED"},
	} {
		answer := stream(signedReply()...)
		if test.api == apiResponses {
			answer = stream(responsesReply()...)
		}
		p := serve(t, answer, answer, body(400, test.refusal), answer, body(400, test.refusal))
		m := p.model(config.Model{API: test.api, MaxOutputTokens: 99})
		history := answered(replyOf(t, m))
		for _, present := range []bool{true, false} {
			if replyOf(t, m, history...); strings.Contains(p.last().body, test.gone) != present {
				t.Errorf("%s present is not %v in %s", test.gone, present, p.last().body)
			}
		}
		if ask(t, m, history...).failedWith(t, "400"); p.count() != 5 {
			t.Errorf("the same refusal led to %d requests", p.count())
		}
	}
}
