package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// reply is one scripted answer: text, calls, or both.
type reply struct {
	Say   string `json:"say"`
	Calls []call `json:"calls"`
}

type call struct {
	Tool string         `json:"tool"`
	Args map[string]any `json:"args"`
}

func say(text string) reply { return reply{Say: text} }

func callTool(tool string, args map[string]any) reply {
	return reply{Calls: []call{{tool, args}}}
}

func runCommand(command string) reply {
	return callTool("run_command", map[string]any{"command": command})
}

// modelServer speaks Chat Completions on loopback.
type modelServer struct {
	url      string
	mu       sync.Mutex
	count    int
	received []string
}

// newModelServer plays the replies in order, and then says "Done." for ever.
func newModelServer(t testing.TB, replies ...reply) *modelServer {
	return newModelServerFunc(t, func(n int, _ string) reply {
		if n < len(replies) {
			return replies[n]
		}
		return say("Done.")
	})
}

// newModelServerFunc asks answer for the reply to each request, counted from 0.
func newModelServerFunc(t testing.TB, answer func(n int, body string) reply) *modelServer {
	s := &modelServer{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return
		}
		s.mu.Lock()
		n := s.count
		s.count++
		s.received = append(s.received, string(body))
		s.mu.Unlock()
		streamReply(w, n, answer(n, string(body)))
	}))
	t.Cleanup(server.Close)
	s.url = server.URL + "/v1"
	return s
}

func streamReply(w http.ResponseWriter, n int, r reply) {
	type object = map[string]any
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(delta object, finish any) {
		chunk, _ := json.Marshal(object{"choices": []object{{"index": 0, "delta": delta, "finish_reason": finish}}})
		fmt.Fprintf(w, "data: %s\n\n", chunk)
	}
	send(object{"role": "assistant", "content": r.Say}, nil)
	finish := "stop"
	for i, c := range r.Calls {
		if c.Args == nil {
			c.Args = object{}
		}
		args, _ := json.Marshal(c.Args)
		send(object{"tool_calls": []object{{
			"index": i, "id": fmt.Sprintf("call_%d_%d", n, i), "type": "function",
			"function": object{"name": c.Tool, "arguments": string(args)},
		}}}, nil)
		finish = "tool_calls"
	}
	send(object{}, finish)
	fmt.Fprint(w, "data: [DONE]\n\n")
}

// requests returns the request bodies so far.
func (s *modelServer) requests() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.received)
}

func (s *modelServer) env() []string {
	return []string{"OPENAI_BASE_URL=" + s.url, "PROOFCAGE_MODEL=test-model", "OPENAI_API_KEY=fake-key-for-the-tests"}
}
