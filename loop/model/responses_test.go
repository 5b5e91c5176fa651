package model

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/proofcage/proofcage/config"
)

const (
	reasoningItem = `{"id":"rs_1","type":"reasoning","summary":[],"encrypted_content":"SEALED"}`
	messageItem   = `{"id":"msg_1","type":"message","role":"assistant","phase":"commentary","content":[{"type":"output_text","text":"adding"}]}`
	callItem      = `{"id":"fc_1","type":"function_call","status":"completed","call_id":"call_a","name":"add","arguments":"{\"x\":1}"}`
	completed     = `{"type":"response.completed","response":{"error":null,"usage":{"input_tokens":10,"output_tokens":3,"input_tokens_details":{"cached_tokens":4}}}}`
)

func item(text string) string { return `{"type":"response.output_item.done","item":` + text + `}` }

func responsesReply() []string {
	return []string{
		`{"type":"response.created","response":{"status":"in_progress","error":null}}`,
		`{"type":"response.reasoning_summary_part.added"}`, `{"type":"response.reasoning_summary_text.delta","delta":"one"}`,
		`{"type":"response.reasoning_summary_part.added"}`, `{"type":"response.reasoning_summary_text.delta","delta":"two"}`,
		item(reasoningItem), `{"type":"response.output_text.delta","delta":"adding"}`, item(messageItem), item(callItem), completed,
	}
}

func TestResponsesStreamsTextReasoningAndCalls(t *testing.T) {
	p := serve(t, stream(responsesReply()...))
	o := ask(t, p.model(config.Model{API: apiResponses, ReasoningEffort: "low", Temperature: new(0.0), MaxOutputTokens: 99}))
	if o.err != nil || o.text != "adding" || o.reasoning != "one\n\ntwo" || spell(o.reply.Message.Calls) != `add{"x":1}` || o.reply.Usage != (Usage{Input: 10, Cached: 4, Output: 3}) {
		t.Fatalf("got %+v, %+v", o, o.reply)
	}
	if p.last().path != "/v1/responses" {
		t.Errorf("asked at %s", p.last().path)
	}
	p.sent("tools.0", `{"type":"function","name":"add","description":"Adds.","parameters":{"type":"object"},"strict":false}`)
	p.sent("instructions", `"be brief"`)
	p.sent("store", "false")
	p.sent("include", `["reasoning.encrypted_content"]`)
	p.sent("reasoning", `{"effort":"low","summary":"auto"}`)
	p.sent("temperature", "0")
	p.sent("max_output_tokens", "99")
}

func TestResponsesEchoesItemsAsTheyCame(t *testing.T) {
	p := serve(t, stream(responsesReply()...))
	m := p.model(config.Model{API: apiResponses})
	replyOf(t, m, answered(replyOf(t, m))...)
	p.sent("input.1", reasoningItem)
	p.sent("input.2", messageItem)
	p.sent("input.3", callItem)
	p.sent("input.4", `{"type":"function_call_output","call_id":"call_a","output":"ok"}`)
}

func TestResponsesNeverRefersToReasoningThatWasNotKept(t *testing.T) {
	p := serve(t, stream(item(`{"id":"rs_1","type":"reasoning","summary":[]}`), item(strings.Replace(callItem, `1}"`, `"`, 1)), completed))
	m := p.model(config.Model{API: apiResponses})
	replyOf(t, m, answered(replyOf(t, m))...)
	p.sent("input.1", `{"type":"function_call","call_id":"call_a","name":"add","arguments":"{}"}`)
}

func TestResponsesTakesItemsThatComeOnlyAtTheEnd(t *testing.T) {
	whole := `{"status":"completed","output":[` + messageItem + `,` + callItem + `]}`
	for _, answer := range []http.HandlerFunc{stream(`{"type":"response.completed","response":` + whole + `}`), body(200, whole)} {
		if got := replyOf(t, serve(t, answer).model(config.Model{API: apiResponses})).Message; got.Text != "adding" || len(got.Calls) != 1 {
			t.Errorf("got %+v", got)
		}
	}
}

func TestResponsesFailuresArriveAsEvents(t *testing.T) {
	for want, last := range map[string]string{
		"it broke":               `{"type":"response.failed","response":{"error":{"code":"server_error","message":"it broke"}}}`,
		"no good":                `{"type":"error","code":"server_error","message":"no good"}`,
		"content filter":         `{"type":"response.incomplete","response":{"incomplete_details":{"reason":"content_filter"}}}`,
		"before it was complete": done,
	} {
		ask(t, serve(t, stream(item(callItem), last)).model(config.Model{API: apiResponses})).failedWith(t, want)
	}
	overflow := stream(`{"type":"response.failed","response":{"error":{"code":"context_length_exceeded","message":"too long"}}}`)
	if err := ask(t, serve(t, overflow).model(config.Model{API: apiResponses})).err; !errors.Is(err, ErrContextOverflow) {
		t.Errorf("got %v", err)
	}
}

func TestAnIncompleteResponseHoldsNoCalls(t *testing.T) {
	p := serve(t, stream(item(messageItem), item(callItem), `{"type":"response.incomplete","response":{"incomplete_details":{"reason":"max_output_tokens"}}}`))
	if reply := replyOf(t, p.model(config.Model{API: apiResponses})); !reply.Cut || reply.Message.Calls != nil || reply.Message.Text != "adding" {
		t.Errorf("got %+v", reply)
	}
}
