package ui

import (
	"fmt"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/proofcage/proofcage/loop/event"
)

func atQuestion(t *testing.T, test func(*operator)) {
	t.Helper()
	atDashboard(t, func(o *operator) {
		o.ask(question("a1", "rm -rf old"))
		test(o)
	})
}

func answered(choice event.Choice, text string) event.Op {
	return event.Op{Kind: event.OpAnswer, ID: "a1", Choice: choice, Text: text}
}

func TestEachKeyGivesItsAnswerOnce(t *testing.T) {
	for key, choice := range map[string]event.Choice{"y": event.Once, "s": event.ForSession, "a": event.Always, "n": event.Deny} {
		atQuestion(t, func(o *operator) {
			o.answer(key)
			o.answer("n")
			o.submitted(answered(choice, ""))
		})
	}
}

func TestNothingIsPreselected(t *testing.T) {
	atQuestion(t, func(o *operator) {
		for _, key := range []string{"enter", "down", "enter", "right", "enter", " "} {
			o.answer(key)
		}
		o.submitted()
	})
}

func TestAnAnswerThatIsNotOfferedIsNotTaken(t *testing.T) {
	atDashboard(t, func(o *operator) {
		q := question("a1", "rm -rf old")
		q.Choices = []event.Choice{event.Once, event.Deny}
		o.ask(q)
		o.answer("a")
		o.submitted()
	})
}

func TestTypingAsTheDialogOpensApprovesNothingAndIsKept(t *testing.T) {
	for _, text := range []string{"yes, and add a test", "so say yes", "a y s a"} {
		for _, gap := range []time.Duration{0, 80 * time.Millisecond, 300 * time.Millisecond} {
			for _, lead := range []time.Duration{0, 5 * time.Second} {
				for opensAt := range 3 {
					atDashboard(t, func(o *operator) {
						for i, letter := range text {
							if i == opensAt {
								o.ask(question("a1", "rm -rf old"))
								o.wait(lead)
							}
							o.press(string(letter))
							o.wait(gap)
						}
						o.wait(time.Minute)
						o.submitted()
						o.sees("❯ "+text, "tab to answer")
					})
				}
			}
		}
	}
}

func TestAKeyThatWasOnItsWayIsNoAnswer(t *testing.T) {
	atQuestion(t, func(o *operator) {
		o.press("y")
		o.wait(time.Second)
		o.submitted()
		o.sees("too soon")
		o.answer("y")
		o.submitted(answered(event.Once, ""))
	})
}

func TestPastingApprovesNothing(t *testing.T) {
	for _, text := range []string{"y", "y\n", "a\r\ny\n"} {
		atQuestion(t, func(o *operator) {
			o.wait(time.Second)
			o.send(tea.PasteMsg{Content: text})
			o.wait(time.Minute)
			o.submitted()
		})
	}
}

func TestAKeyNeverAnswersTheNextQuestion(t *testing.T) {
	atQuestion(t, func(o *operator) {
		o.ask(question("a2", "git push"))
		o.sees("1 of 2")
		o.wait(time.Second)
		o.press("y")
		o.emit(event.Event{Type: event.Answered, Answer: &event.Answer{Ask: "a1", Choice: event.Deny}})
		o.wait(time.Minute)
		o.sees("$ git push")
		o.submitted()
	})
}

func TestADraftSurvivesAnsweringAQuestion(t *testing.T) {
	atDashboard(t, func(o *operator) {
		o.write("also say")
		o.ask(question("a1", "rm -rf old"))
		o.press("tab")
		o.answer("y")
		o.emit(event.Event{Type: event.Answered, Answer: &event.Answer{Ask: "a1", Choice: event.Once}})
		o.enter(" why")
		o.submitted(answered(event.Once, ""), event.Op{Kind: event.OpPrompt, Text: "also say why"})
	})
}

func TestAnEditOrAReasonGoesWithTheAnswer(t *testing.T) {
	atQuestion(t, func(o *operator) {
		o.answer("e")
		o.enter("/2019")
		o.submitted(answered(event.Edit, "rm -rf old/2019"))
	})
	atQuestion(t, func(o *operator) {
		o.answer("e")
		o.press("esc")
		o.answer("r")
		o.enter("yes, but later")
		o.submitted(answered(event.Deny, "yes, but later"))
	})
}

func TestEditingKeepsEveryByteThatWasNotEdited(t *testing.T) {
	const command = "printf 'a\tb\r' > f; rm -rf old"
	atDashboard(t, func(o *operator) {
		o.ask(question("a1", command))
		o.answer("e")
		o.enter("/2019")
		o.submitted(answered(event.Edit, command+"/2019"))
	})
}

func TestALongCommandIsShownEscapedAndWhole(t *testing.T) {
	sit(t, 80, 24, func(o *operator) {
		o.start()
		o.ask(question("a1", longCommand()))
		o.sees(`echo \x1b[2Jsafe\r\u202egnp.exe`, "more lines", "-end")
		var seen strings.Builder
		for range 100 {
			o.checkFrame()
			seen.WriteString(o.screen())
			o.press("pgdown")
		}
		for i := 2; i < 300; i++ {
			if !strings.Contains(seen.String(), fmt.Sprintf(" echo line %d ", i)) {
				o.t.Fatalf("line %d was never shown", i)
			}
		}
		o.sees("300 rm -rf the-last-line")
		o.seesNo("more line")
	})
}

func TestAScreenTooSmallToShowTheQuestionCannotApprove(t *testing.T) {
	atQuestion(t, func(o *operator) {
		o.send(tea.WindowSizeMsg{Width: 20, Height: 5})
		o.answer("y")
		o.submitted()
	})
}

func TestOnlyACompleteRehearsalIsShownAsNoChanges(t *testing.T) {
	for want, rehearsal := range map[string]event.Rehearsal{
		"Unknown. The rehearsal is incomplete: it needed the network.": {Incomplete: "it needed the network"},
		"At least: creates 1 file.":                                    {Incomplete: "it timed out", Created: 1},
		"The rehearsal failed with exit 2":                             {ExitCode: 2},
		"Does not restore git's refs or index.":                        {Git: true},
	} {
		atQuestion(t, func(o *operator) {
			o.sees("Rehearsing")
			o.rehearse(rehearsal)
			o.sees(want)
			o.seesNo("changes no file", "Rehearsing", "Can take all")
		})
	}
	atQuestion(t, func(o *operator) {
		o.rehearse(event.Rehearsal{})
		o.sees("changes no file")
	})
}

func TestAQuestionRingsTheBellUnlessItIsHistory(t *testing.T) {
	sit(t, 80, 24, func(o *operator) {
		o.emit(started(setup()))
		o.ask(question("a0", "git push"))
		o.emit(event.Event{Type: event.SessionEnd}, event.Event{Type: event.SessionResume})
		o.wait(time.Hour)
		o.connect("")
		if o.seesNo("Approve?", "? run"); o.sent != "" || o.quit {
			o.t.Fatalf("old events rang (%q) or quit (%v)", o.sent, o.quit)
		}
		if o.ask(question("a1", "rm -rf old")); o.sent != "\a" {
			o.t.Fatalf("sent %q, want the bell", o.sent)
		}
	})
}
