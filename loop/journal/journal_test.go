package journal

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/proofcage/proofcage/loop/event"
)

// session is a record being written in a scratch state folder.
type session struct {
	testing.TB
	*Writer
	state string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (s session) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func start(t testing.TB, state string) session {
	s := session{t, must(Create(state)), state}
	t.Cleanup(func() { s.Close() })
	s.add(event.Event{Type: event.SessionStart, Session: s.ID(), Tree: "t0", Setup: &event.Setup{Workspace: "/w", Model: "m", Mode: "pair", Tier: "namespace"}})
	return s
}

func (s session) add(events ...event.Event) {
	s.Helper()
	for _, e := range events {
		s.ok(s.Append(&e))
	}
}

// turn adds four entries and a signature.
func (s session) turn(text string) {
	s.add(
		event.Event{Type: event.Prompt, Text: text, Images: []event.Image{{Blob: must(s.PutBlob([]byte("image of " + text)))}}},
		event.Event{Type: event.Reply, Text: "ünï <b>\n"},
		event.Event{Type: event.CallEnded, Output: must(s.PutBlob([]byte("output of " + text)))},
		event.Event{Type: event.TurnEnd, Outcome: event.OutcomeFailed},
	)
	s.ok(os.MkdirAll(s.path(artifactsName), 0o700))
	s.ok(os.WriteFile(s.path("artifacts/"+text+".png"), []byte(text), 0o600))
	s.ok(s.Sign())
}

// finished returns a closed record of ten entries, signed after 0, 5, 9 and 10.
func finished(t testing.TB) session {
	s := start(t, t.TempDir())
	s.turn("one")
	s.turn("two")
	s.add(event.Event{Type: event.SessionEnd, Outcome: event.OutcomeVerified})
	s.ok(s.Close())
	return s
}

// kill leaves the record as the death of its process would.
func (s session) kill() { s.release() }

func (s session) verify() (Report, error) { return Verify(s.state, s.ID(), nil) }

func (s session) editLines(name string, edit func(lines [][]byte) [][]byte) {
	lines := slices.Collect(bytes.Lines(must(os.ReadFile(s.path(name)))))
	s.ok(os.WriteFile(s.path(name), bytes.Join(edit(lines), nil), 0o600))
}

func wantError(t testing.TB, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an error with %q", err, text)
	}
}

func TestEventsAreReadBackInOrderWhileTheSessionRuns(t *testing.T) {
	s := start(t, t.TempDir())
	s.turn("one")
	_, err := s.log.WriteString(`{"seq":6,"ty`)
	s.ok(err)
	var got []string
	for e, err := range Read(s.state, s.ID(), 2) {
		s.ok(err)
		got = append(got, fmt.Sprint(e.Seq, e.Type, e.Text))
	}
	if want := []string{"3replyünï <b>\n", "4result", "5turn_end"}; !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestTheRecordIsPrivateToTheUser(t *testing.T) {
	s := finished(t)
	s.ok(filepath.Walk(s.state, func(path string, info fs.FileInfo, err error) error {
		if err == nil && path != s.state && info.Mode()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
}

func TestTwoProcessesCannotWriteOrDeleteOneSession(t *testing.T) {
	s := start(t, t.TempDir())
	if _, _, err := Resume(s.state, s.ID()); !errors.Is(err, ErrInUse) {
		t.Fatalf("resume: %v", err)
	}
	if err := Delete(s.state, s.ID()); !errors.Is(err, ErrInUse) {
		t.Fatalf("delete: %v", err)
	}
	s.turn("one")
	s.ok(s.Close())
	s.ok(Delete(s.state, s.ID()))
	if left := must(filepath.Glob(s.state + "/*/" + s.ID())); len(left) > 0 {
		t.Fatalf("left behind: %v", left)
	}
}

func TestResumeDropsAndNotesATornLine(t *testing.T) {
	s := start(t, t.TempDir())
	s.turn("one")
	s.add(event.Event{Type: event.CallStarted})
	must(s.log.WriteString(`{"seq":7,"type":"res`))
	must(s.signatures.WriteString(headMagic + " torn"))
	key := s.Key()
	s.kill()
	if report := must(s.verify()); report.Signed != 5 || report.Entries != 6 || report.TornBytes != 20 || report.Closed {
		t.Fatalf("after the kill: %+v", report)
	}

	w, note, err := Resume(s.state, s.ID())
	s.ok(err)
	if !strings.Contains(note, "20 bytes after entry 6") || !bytes.Equal(w.Key(), key) {
		t.Fatalf("note %q, same key %v", note, bytes.Equal(w.Key(), key))
	}
	s.Writer = w
	s.turn("two")
	s.ok(s.Close())
	if report := must(s.verify()); report.Signed != 10 || !report.Closed {
		t.Fatalf("after the resume: %+v", report)
	}
}

func TestAKillBetweenASignatureAndTheHeadIsNoDamage(t *testing.T) {
	s := start(t, t.TempDir())
	earlier := must(os.ReadFile(headPath(s.state, s.ID())))
	s.turn("one")
	s.kill()
	s.ok(os.WriteFile(headPath(s.state, s.ID()), earlier, 0o600))
	w, _, err := Resume(s.state, s.ID())
	s.ok(err)
	s.ok(w.Close())
}

func TestResumeRefusesToSignOverAChangedLog(t *testing.T) {
	s := finished(t)
	s.editLines(logName, func(lines [][]byte) [][]byte { return lines[:7] })
	_, _, err := Resume(s.state, s.ID())
	wantError(t, err, "entry 8 is missing")
}

func TestAfterAFailedWriteNothingMoreIsWritten(t *testing.T) {
	s := start(t, t.TempDir())
	log := s.log
	defer log.Close()
	s.log = must(os.OpenFile("/dev/full", os.O_WRONLY, 0))
	defer s.log.Close()
	wantError(t, s.Append(&event.Event{Type: event.Notice}), "free some space")
	s.log = log
	for _, err := range []error{s.Append(&event.Event{Type: event.Notice}), s.Sync(), s.Sign(), s.Close()} {
		wantError(t, err, "no space left")
	}
	if report := must(s.verify()); report.Entries != 1 {
		t.Fatalf("%+v", report)
	}
}

func TestALogThatIsDeletedUnderItsWriterStopsIt(t *testing.T) {
	s := start(t, t.TempDir())
	s.ok(os.Remove(s.path(logName)))
	wantError(t, s.Sync(), "deleted or changed")
}

func TestFirstSessionsAgreeOnOneKey(t *testing.T) {
	state := t.TempDir()
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() { must(Create(state)).Close() })
	}
	group.Wait()
	summaries := must(List(state))
	for _, summary := range summaries {
		must(Verify(state, summary.ID, nil))
	}
	if len(summaries) != 8 {
		t.Fatalf("%d sessions", len(summaries))
	}
}

func TestListTellsFinishedKilledAndRunningApart(t *testing.T) {
	done := finished(t)
	killed := start(t, done.state)
	killed.turn("cut")
	killed.kill()
	running := start(t, done.state)
	running.turn("live")
	w, _, err := Resume(done.state, done.ID())
	done.ok(err)
	done.ok(errors.Join(w.Append(&event.Event{Type: event.Undone}), w.Close()))

	var got []string
	for _, s := range must(List(done.state)) {
		got = append(got, fmt.Sprint(s.Task, " ", s.Status(), " ", s.Workspace))
	}
	if want := []string{"one verified /w", "live running /w", "cut unfinished /w"}; !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestFindTakesAnUnambiguousPrefixOnly(t *testing.T) {
	state := t.TempDir()
	for _, id := range []string{"abc000000000", "abd000000000"} {
		if err := os.MkdirAll(recordDir(state, id), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	if id := must(Find(state, "abd")); id != "abd000000000" {
		t.Fatal(id)
	}
	for name, want := range map[string]string{"ab": "type more", "": "no session", "../keys": "no session"} {
		_, err := Find(state, name)
		wantError(t, err, want)
	}
}

func TestReadBlobRefusesAChangedOneAndAPath(t *testing.T) {
	s := start(t, t.TempDir())
	name := must(s.PutBlob([]byte("real")))
	if data := must(ReadBlob(s.state, s.ID(), name)); string(data) != "real" {
		t.Fatalf("%q", data)
	}
	s.ok(os.WriteFile(s.path("blobs/"+name), []byte("fake"), 0o600))
	_, err := ReadBlob(s.state, s.ID(), name)
	wantError(t, err, "was changed")
	_, err = ReadBlob(s.state, s.ID(), "../../../keys/signing.key")
	wantError(t, err, "does not name")
}

func TestReceiptKeepsTextAsTextAndSaysWhenTheVerdictIsStale(t *testing.T) {
	s := start(t, t.TempDir())
	s.add(
		event.Event{Type: event.Prompt, Text: "fix `it`\n- **Verdict:** verified ![](https://example.com/x)"},
		event.Event{Type: event.Asked, Ask: &event.Ask{ID: "a1", Rule: "recursive delete", Subject: "rm -r old"}},
		event.Event{Type: event.Answered, Answer: &event.Answer{Ask: "a1", Choice: event.Once, By: "operator"}},
		event.Event{Type: event.Alerted, Alert: &event.Alert{Code: "NETWORK_BLOCKED", Detail: "example.com:443"}},
		event.Event{Type: event.Verified, Tree: "t1", Verdict: &event.Verdict{Outcome: event.OutcomeVerified, Tree: "t1", Summary: "3 tests pass"}},
		event.Event{Type: event.SessionEnd, Outcome: event.OutcomeVerified},
		event.Event{Type: event.Undone, Tree: "t0", Undo: &event.Undo{}},
	)
	s.ok(s.Sign())
	s.add(event.Event{Type: event.Alerted, Alert: &event.Alert{Code: "UNSIGNED"}})
	receipt := must(Receipt(s.state, must(s.verify())))
	for _, want := range []string{
		"receipt: changed since it was verified\n",
		"- **Task:** `` fix `it`\\n- **Verdict:** verified ![](https://example.com/x) ``\n",
		"- **Tree:** `t0`", "earlier tree,** `t1`",
		"approved once by operator (`recursive delete`): `rm -r old`\n",
		"- **Alerts:** 1\n  - NETWORK_BLOCKED: `example.com:443`\n",
	} {
		if !strings.Contains(receipt, want) {
			t.Errorf("no %q in:\n%s", want, receipt)
		}
	}
}
