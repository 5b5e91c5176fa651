package loop

import (
	"cmp"
	"testing"

	"github.com/proofcage/proofcage/loop/event"
	"github.com/proofcage/proofcage/loop/journal"
)

// cutShort returns a rig that will resume a session whose log ends as a kill
// during the call leaves it, after one whole step.
func cutShort(t *testing.T, call event.Call) *rig {
	r := newRig(t, runs(fix))
	r.options.Resume = r.headless().Session
	r.options.Headless = false
	last := r.all(event.CallEnded)[0]
	log, _, err := journal.Resume(r.options.Config.Dirs.State, r.options.Resume)
	r.equal("opening the log", err, nil)
	r.equal("writing the log", cmp.Or(
		log.Append(&event.Event{Type: event.CallPlanned, CallID: "c9", Call: &call}),
		log.Append(&event.Event{Type: event.CallStarted, CallID: "c9", Tree: last.Tree, Checkpoint: last.Checkpoint}),
		log.Close(),
	), nil)
	r.write(".envrc", "half of it\n")
	return r
}

func TestWhatACallChangedBeforeAKillIsAStep(t *testing.T) {
	t.Parallel()
	r := cutShort(t, event.Call{Tool: "run_command", Title: "./generate"}).start()
	end := r.await(event.CallEnded)
	r.equal("status", end.Result.Status, event.StatusUnknown)
	r.equal("step", end.Step.N, 2)
	r.equal("title", end.Step.Title, "./generate (cut short)")
	r.equal("alert", r.all(event.Alerted)[0].Alert.Detail, ".envrc")
	r.contains("warning", r.await(event.Notice).Text, "step 2", "edits of yours")
	r.await(event.Briefed)
	r.session.Submit(event.Op{Kind: event.OpUndo})
	r.await(event.Undone)
	r.equal("files", r.read(".envrc")+r.read("answer.txt"), "<absent>42\n")
}

func TestAKilledReadIsNotBlamedForChanges(t *testing.T) {
	t.Parallel()
	r := cutShort(t, event.Call{Tool: "grep", Title: "answer"}).start()
	r.equal("has a step", r.await(event.CallEnded).Step != nil, false)
}

func TestAnUndoAfterAKillIsNoPartOfTheKilledCall(t *testing.T) {
	t.Parallel()
	r := cutShort(t, event.Call{Tool: "run_command", Title: "./generate"})
	_, err := Undo(t.Context(), r.options.Config, event.Op{Kind: event.OpUndo})
	r.equal("undoing", err, nil)
	r.equal("has a step", r.start().await(event.CallEnded).Step != nil, false)
}
