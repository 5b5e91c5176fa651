package event

import (
	"bytes"
	"encoding/json"
	"os"
	"slices"
	"testing"
)

// The sample has every type and every field of format 1. Stored logs hold those
// names, so none may be renamed, retyped or dropped.
func TestEveryEventOfFormatOneIsStillRead(t *testing.T) {
	sample, err := os.ReadFile("testdata/events-1.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	var types []Type
	for line := range bytes.Lines(sample) {
		decoder := json.NewDecoder(bytes.NewReader(line))
		decoder.DisallowUnknownFields()
		var e Event
		if err := decoder.Decode(&e); err != nil {
			t.Errorf("%v: %s", err, line)
		}
		types = append(types, e.Type)
	}
	want := []Type{
		SessionStart, SessionResume, SetupChange, Prompt, Feedback, Briefed, Reply, Retry, Compaction,
		CallPlanned, Asked, Rehearsed, Answered, CallStarted, CallEnded, JobEnded, Alerted, Connected,
		VerifyStarted, Verified, Accepted, TreeChanged, Undone, Incident, Notice, TurnEnd, SessionEnd,
	}
	if !slices.Equal(types, want) {
		t.Errorf("the sample has %q, and the types are now %q", types, want)
	}
}
