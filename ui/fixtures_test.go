package ui

import (
	"fmt"
	"time"

	"github.com/proofcage/proofcage/loop/event"
)

const totalDiff = `diff --git a/cart/total.go b/cart/total.go
--- a/cart/total.go
+++ b/cart/total.go
@@ -8,6 +8,6 @@ func Total(lines []Line) Cents {
 	var sum float64
 	for _, l := range lines {
-		sum += round(l.Price * l.Tax)
+		sum += l.Price * l.Tax
 	}
-	return Cents(sum)
+	return Cents(round(sum))
`

const testDiff = `--- a/cart/total_test.go
+++ b/cart/total_test.go
@@ -11,3 +11,3 @@
 	got := Total(order)
-	if got != 1999 {
+	if got != 2000 {
`

const testOutput = "\x1b[31m--- FAIL: TestTotal\x1b[0m (0.00s)\r\n    total_test.go:12: got 2000, want 1999\r\nFAIL\tshop/cart\t0.412s\r\n\x1b[32mok\x1b[0m  \tshop/tax\t0.003s\r\n"

func setup() *event.Setup {
	return &event.Setup{
		Version: "1.0.0", Workspace: "/home/ada/src/shop", Branch: "main", Provider: "ollama", Model: "qwen3-coder", Mode: "pair",
		Tier: "namespace", ContextWindow: 128_000, Budget: event.Budget{Tokens: 2_000_000, Steps: 500},
		Protections: []event.Protection{{Name: "seccomp", State: "on", Detail: "allowlist"}, {Name: "limits", State: "on", Detail: "cgroup v2"}},
	}
}

func started(s *event.Setup) event.Event {
	return event.Event{Type: event.SessionStart, Session: "20000101-7f3a", Setup: s, Tree: "t0"}
}

func prompted(text string) event.Event { return event.Event{Type: event.Prompt, Text: text} }

func replied(text string) event.Event {
	return event.Event{Type: event.Reply, Text: text, Context: 15_400, Spent: &event.Budget{Tokens: 41_200, Steps: 6, Millis: 372_000}}
}

func planned(id, tool, title string) event.Event {
	call := &event.Call{Tool: tool, Title: title, Decision: event.DecisionAllow, Arguments: fmt.Sprintf(`{"target":%q}`, title)}
	return event.Event{Type: event.CallPlanned, CallID: id, Call: call}
}

func begun(id string) event.Event { return event.Event{Type: event.CallStarted, CallID: id} }

func ended(id string, r event.Result) event.Event {
	e := event.Event{Type: event.CallEnded, CallID: id, Result: &r}
	if r.WallMillis > 0 {
		e.Output = id
	}
	return e
}

func edited(id string, n int) []event.Event {
	end := ended(id, event.Result{Status: "ok"})
	end.Tree = fmt.Sprint("t", n)
	end.Step = &event.Step{N: n, Title: "edit cart/total.go", Before: fmt.Sprint("t", n-1), After: end.Tree, Files: 1,
		Changes: []event.Change{{Path: "cart/total.go", Kind: "modified", Added: 2, Removed: 2}}}
	return []event.Event{planned(id, "edit_file", "cart/total.go"), end}
}

func running(id, command string) event.Running {
	return event.Running{CallID: id, Command: command, Started: time.Now(), CPUMillis: 12, MemoryBytes: 3 << 20, PeakMemoryBytes: 3 << 20, Processes: 1}
}

// work plays the start of a turn: a read, a failing test, a refused secret and an edit.
func (o *operator) work() {
	o.print("c2", testOutput)
	o.print("c3", "cat: /home/ada/.ssh/id_ed25519: Permission denied\r\n")
	thought := replied("The rounding happens **per line**, not per order. I will check with `go test`.")
	thought.Message = &event.Message{Reasoning: "A cent off suggests rounding.\nLook at Total first."}
	secret := event.Alert{Code: "PATH_TRAVERSAL_INTERCEPTED", Detail: "/home/ada/.ssh/id_ed25519", Secret: true}
	o.emit(prompted("totals are off by a cent"), thought,
		planned("c1", "read_file", "cart/total.go"), ended("c1", event.Result{Status: "ok"}),
		planned("c3", "run_command", "cat ~/.ssh/id_ed25519"), event.Event{Type: event.Alerted, CallID: "c3", Alert: &secret},
		ended("c3", event.Result{Status: "permission_denied", ExitCode: 1, Alerts: []event.Alert{secret}, WallMillis: 4, CPUMillis: 2, PeakMemoryBytes: 512 << 10}),
		planned("c2", "run_command", "go test ./..."),
		ended("c2", event.Result{Status: "failed", ExitCode: 1, Stdout: "--- FAIL: TestTotal (0.00s)\n    total_test.go:12: got 2000, want 1999\nFAIL", WallMillis: 840, CPUMillis: 1312, PeakMemoryBytes: 96 << 20}))
	o.emit(edited("c4", 1)...)
}

func question(id, command string) *event.Ask {
	return &event.Ask{
		ID: id, Kind: event.AskCall, Tool: "run_command", Subject: command, Dir: "/home/ada/src/shop", Rehearsing: true,
		Rule: "recursive delete", Reason: "It deletes a folder and all that is in it.", Scope: "rm -r inside fixtures/",
		Grants:  []string{"This one command, in the same jail."},
		Choices: []event.Choice{event.Once, event.ForSession, event.Always, event.Edit, event.Deny},
	}
}

func (o *operator) ask(q *event.Ask) {
	o.emit(planned("call-"+q.ID, q.Tool, q.Subject), event.Event{Type: event.Asked, CallID: "call-" + q.ID, Ask: q})
}

func (o *operator) rehearse(r event.Rehearsal) {
	r.Ask = "a1"
	o.emit(event.Event{Type: event.Rehearsed, CallID: "call-a1", Rehearsal: &r})
}

func deletion() event.Rehearsal {
	r := event.Rehearsal{Deleted: 214, DeletedBytes: 3_250_000, Unrestorable: 2}
	for i := range 20 {
		r.Changes = append(r.Changes, event.Change{Path: fmt.Sprintf("fixtures/old/order-%02d.json", i), Kind: "deleted", Unrestorable: i >= 18})
	}
	return r
}

func verdictOf(outcome event.Outcome, summary string, tests event.Check) *event.Verdict {
	tests.Name, tests.Command, tests.Millis = "go test", "go test -json ./...", 1240
	return &event.Verdict{Outcome: outcome, Summary: summary, Tree: "t1", Layers: []event.Layer{
		{Name: "static", Status: "passed", Checks: []event.Check{
			{Name: "go vet", Status: "passed", Millis: 410},
			{Name: "golangci-lint", Status: "skipped", Detail: "not installed"},
		}},
		{Name: "tests", Status: tests.Status, Checks: []event.Check{tests}},
		{Name: "smoke", Status: "none"},
	}}
}

func failing() *event.Verdict {
	return verdictOf(event.OutcomeFailed, "2 tests fail, 1 of them new.", event.Check{Status: "failed", Passed: 40, Failed: 2, Output: testOutput, Findings: []event.Finding{
		{Name: "TestRefund", File: "cart/refund_test.go", Line: 31, Message: "no such order", Kind: "existing", Blocking: true},
		{Name: "TestTotal", File: "cart/total_test.go", Line: 12, Message: "got 2000, want 1999", Kind: "new", Blocking: true},
	}})
}

func passing() *event.Verdict {
	return verdictOf(event.OutcomeVerified, "42 tests passed.", event.Check{Status: "passed", Passed: 42})
}

func weakened() *event.Verdict {
	v := passing()
	v.Outcome, v.Summary = event.OutcomeUnverified, "Existing tests changed, and the originals fail."
	v.Weakened = &event.Weakening{Reasons: []string{"The original TestTotal fails against the new code."}, Diff: testDiff}
	return v
}

// judge ends the turn with a verdict.
func (o *operator) judge(v *event.Verdict) {
	o.emit(event.Event{Type: event.VerifyStarted, Round: 1}, event.Event{Type: event.Verified, Round: 1, Verdict: v},
		event.Event{Type: event.TurnEnd, Outcome: v.Outcome, Text: v.Summary})
}

func providers() []Provider {
	return []Provider{
		{Name: "openai", Label: "OpenAI", BaseURL: "https://one.example.com/v1", KeyEnv: "OPENAI_API_KEY", Model: "model-one"},
		{Name: "anthropic", Label: "Anthropic", BaseURL: "https://two.example.com/v1", KeyEnv: "ANTHROPIC_API_KEY", Model: "model-two"},
		{Name: "ollama", Label: "Ollama", BaseURL: "http://127.0.0.1:11434/v1"},
	}
}
