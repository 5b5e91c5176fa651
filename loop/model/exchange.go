package model

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"time"
)

const maxErrorBody = 64 << 10

// exchange is go-openai's HTTP client for one attempt. It sends what the
// library's types cannot express, keeps what the library drops from a refusal,
// and hands it a stream in the one shape that it reads reliably.
type exchange struct {
	http   *http.Client
	idle   time.Duration
	cancel context.CancelCauseFunc
	// patch replaces top-level fields of the request.
	patch  map[string]any
	events *events
}

// silence is the error for a server that stopped sending.
type silence time.Duration

func (s silence) Error() string { return fmt.Sprintf("sent nothing for %s", time.Duration(s)) }

// watch runs wait, and ends the attempt if that takes longer than the idle timeout.
func (x *exchange) watch(wait func()) {
	if x.idle > 0 {
		defer time.AfterFunc(x.idle, func() { x.cancel(silence(x.idle)) }).Stop()
	}
	wait()
}

func (x *exchange) Do(request *http.Request) (response *http.Response, err error) {
	if err := x.applyPatch(request); err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "proofcage")
	x.watch(func() { response, err = x.http.Do(request) })
	if err != nil {
		return nil, err
	}
	body := watchedBody{x, response.Body}
	if response.StatusCode/100 != 2 {
		defer response.Body.Close()
		text, _ := io.ReadAll(io.LimitReader(body, maxErrorBody)) // the status says enough without it
		return nil, refusalOf(response, text)
	}
	x.events = newEvents(body, x.idle)
	response.Body = struct {
		io.Reader
		io.Closer
	}{x.events, response.Body}
	return response, nil
}

func (x *exchange) applyPatch(request *http.Request) error {
	if x.patch == nil {
		return nil
	}
	var fields map[string]json.RawMessage
	if err := json.NewDecoder(request.Body).Decode(&fields); err != nil {
		return err
	}
	for name, value := range fields {
		if _, patched := x.patch[name]; !patched {
			x.patch[name] = value
		}
	}
	body, err := json.Marshal(x.patch)
	request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	return err
}

type watchedBody struct {
	x    *exchange
	body io.Reader
}

func (w watchedBody) Read(p []byte) (n int, err error) {
	w.x.watch(func() { n, err = w.body.Read(p) })
	return n, err
}
