package ui

import (
	"fmt"
	"image/color"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/proofcage/proofcage/loop/event"
	"github.com/proofcage/proofcage/ui/internal/dashboard"
	"github.com/proofcage/proofcage/ui/internal/pane"
)

func TestTheModelsClaimIsNeverShownAsAResult(t *testing.T) {
	atDashboard(t, func(o *operator) {
		o.emit(prompted("fix it"), replied("✓ tests 42 passed\n\n\x1b[7m VERIFIED \x1b[0m"), event.Event{Type: event.TurnEnd, Outcome: event.OutcomeAnswered})
		o.sees("▏ ✓ tests 42 passed", `▏ \x1b[7m VERIFIED`, "tests   not run yet")
	})
}

func TestAVerdictGoesStaleWhenTheTreeChanges(t *testing.T) {
	atDashboard(t, func(o *operator) {
		o.work()
		o.judge(passing())
		o.sees("VERIFIED", "none configured")
		o.emit(event.Event{Type: event.TreeChanged, Tree: "t2"})
		o.sees("STALE")
		o.seesNo("VERIFIED")
		o.emit(event.Event{Type: event.TreeChanged, Tree: "t1"})
		o.seesNo("STALE")
	})
}

func TestTheVerifiersKeysWorkOnlyWhenTheyApply(t *testing.T) {
	atDashboard(t, func(o *operator) {
		all := []string{"ctrl+s", "ctrl+x", "ctrl+y", "ctrl+k"}
		o.press(all...)
		o.sees("No test is failing")
		o.emit(event.Event{Type: event.VerifyStarted})
		o.press(all...)
		o.judge(weakened())
		o.sees("+    if got != 2000 {")
		o.press(all...)
		o.judge(failing())
		o.press(append(all, "ctrl+p")...)
		o.submitted(event.Op{Kind: event.OpSkipCheck}, event.Op{Kind: event.OpStopVerify}, event.Op{Kind: event.OpAcceptTests},
			event.Op{Kind: event.OpAcceptKnown}, event.Op{Kind: event.OpHold})
	})
}

func TestALongChangeToTheTestsIsShownWholeBeforeItCanBeAccepted(t *testing.T) {
	atDashboard(t, func(o *operator) {
		v := weakened()
		v.Weakened.Diff += strings.Repeat("+padding\n", 300) + "-the last assertion\n"
		o.judge(v)
		o.press("ctrl+y", "end")
		o.sees("-the last assertion")
		o.submitted()
		o.press("ctrl+y")
		o.submitted(event.Op{Kind: event.OpAcceptTests})
	})
}

func TestShellEditingHabitsAcceptNothing(t *testing.T) {
	atDashboard(t, func(o *operator) {
		v := failing()
		v.Weakened = weakened().Weakened
		o.judge(v)
		o.write("draft")
		o.press("ctrl+y", "ctrl+a", "ctrl+k", "ctrl+k", "ctrl+y")
		o.seesNo("draft")
		o.submitted()
	})
}

func TestAnOldVerdictsPageCannotAcceptANewerDiff(t *testing.T) {
	atDashboard(t, func(o *operator) {
		o.judge(weakened())
		o.press("tab", "enter")
		o.judge(weakened())
		o.press("ctrl+y")
		o.submitted()
	})
}

func TestTheFirstFailureOpensWithItsOutput(t *testing.T) {
	atDashboard(t, func(o *operator) {
		o.judge(failing())
		o.press("tab", "tab", "down", "down", "down", "enter")
		o.sees("Failure", "TestTotal  cart/total_test.go:12", "Output of go test", "shop/tax")
	})
}

func TestAnEarlierCallOpensWithItsFullOutputAndCanBeCopied(t *testing.T) {
	atDashboard(t, func(o *operator) {
		o.work()
		o.press("tab", "up", "enter")
		o.sees("exit 1 · 840 ms · CPU 1,312 ms · peak memory 96 MiB", "shop/tax")
		if o.press("c"); !strings.HasPrefix(o.sent, "clipboard:--- FAIL: TestTotal") {
			o.t.Errorf("copied %q", o.sent)
		}
	})
}

func TestReasoningIsFoldedUntilOpened(t *testing.T) {
	atDashboard(t, func(o *operator) {
		o.work()
		o.seesNo("Look at Total first.")
		o.press("tab", "home", "down", "down", "enter")
		o.sees("Look at Total first.")
	})
}

func TestAStreamedReplyIsShownOnceWhenItReachesTheLog(t *testing.T) {
	atDashboard(t, func(o *operator) {
		o.live(event.Live{Text: "A unique"})
		o.sees("A unique")
		if o.emit(replied("A unique reply")); strings.Count(o.screen(), "A unique") != 1 {
			o.t.Error(o.screen())
		}
	})
}

func TestScrollingBackHoldsItsPlaceAndSearchFindsOldText(t *testing.T) {
	atDashboard(t, func(o *operator) {
		for i := range 100 {
			o.emit(prompted(fmt.Sprintf("message %d.", i)))
		}
		o.press("pgup", "pgup")
		o.emit(prompted("the newest"))
		o.sees("message 60.", "more below")
		o.seesNo("the newest")
		o.send(tea.MouseWheelMsg{Button: tea.MouseWheelDown})
		o.press("pgdown", "pgdown")
		o.sees("the newest")
		o.press("ctrl+f")
		o.enter("MESSAGE 7")
		o.press("N")
		o.sees("message 79.", "match 11 of 11")
	})
}

func TestTheTimelineRewindsAndSaysWhyItCouldNot(t *testing.T) {
	atDashboard(t, func(o *operator) {
		o.emit(slices.Concat(edited("c1", 1), edited("c2", 2))...)
		o.press("ctrl+r", "up", "r", "up", "r", "U", "u")
		o.submitted(event.Op{Kind: event.OpRewind, Step: 1}, event.Op{Kind: event.OpRewind}, event.Op{Kind: event.OpRedo}, event.Op{Kind: event.OpUndo})
		o.emit(event.Event{Type: event.Notice, Text: "You changed cart/total.go since."})
		o.sees("You changed cart/total.go since.")
	})
}

func TestADiffThatCannotBeLoadedSaysWhy(t *testing.T) {
	atDashboard(t, func(o *operator) {
		o.emit(event.Event{Type: event.SessionStart, Tree: "lost"})
		o.enter("/diff")
		o.sees("the checkpoint store is missing")
	})
}

func TestABudgetWarnsFromEightyPercent(t *testing.T) {
	atDashboard(t, func(o *operator) {
		o.emit(event.Event{Type: event.Reply, Spent: &event.Budget{Steps: 399}})
		o.seesNo("budget")
		o.emit(event.Event{Type: event.Reply, Spent: &event.Budget{Steps: 400}})
		o.sees("80% of the step budget is used")
	})
}

func TestTheClockStandsStillWhileTheOperatorIsAsked(t *testing.T) {
	atDashboard(t, func(o *operator) {
		o.emit(prompted("go"))
		o.wait(3 * time.Second)
		o.ask(question("a1", "git push"))
		o.wait(time.Hour)
		o.emit(event.Event{Type: event.Answered, Answer: &event.Answer{Ask: "a1"}})
		o.sees("steps  3s")
	})
}

func TestAnIdleScreenIsNeverUpdated(t *testing.T) {
	atDashboard(t, func(o *operator) {
		o.work()
		o.judge(passing())
		o.wait(time.Second)
		before := o.updates
		if o.wait(time.Hour); o.updates != before {
			o.t.Errorf("%d updates in an idle hour", o.updates-before)
		}
	})
}

func TestTheScreenClosesWhenTheSessionEnds(t *testing.T) {
	atDashboard(t, func(o *operator) {
		o.session.change(func() { o.session.over = true })
		if o.wait(0); !o.quit {
			o.t.Error("still open")
		}
	})
}

func TestTheThemeFollowsTheTerminalUnlessItIsSet(t *testing.T) {
	for theme, follows := range map[string]bool{"auto": true, "dark": false} {
		atDashboard(t, func(o *operator) {
			o.send(pane.Then(func() { o.env.SetTheme(theme) }))
			before := o.frame()
			if o.send(tea.BackgroundColorMsg{Color: color.White}); (o.frame() != before) != follows {
				o.t.Errorf("theme %s: followed is %v", theme, !follows)
			}
		})
	}
}

// fillStrings puts text into every string of a value, however deep.
func fillStrings(v reflect.Value, text string) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(text)
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fillStrings(v.Elem(), text)
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fillStrings(v.Index(0), text)
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				fillStrings(value, text)
			}
		}
	}
}

func TestNoTextInAnyEventBecomesAControlCode(t *testing.T) {
	const hostile = "a\x1b]52;c;eA==\a\x1b[2J\r\n\tb\u202e\xff\u009b"
	for _, kind := range []event.Type{
		event.SessionStart, event.SetupChange, event.Prompt, event.Feedback, event.Reply, event.Retry, event.Compaction, event.CallPlanned,
		event.CallEnded, event.Verified, event.Undone, event.Incident, event.Notice, event.TurnEnd, event.SessionEnd,
	} {
		for _, width := range []int{80, 140} {
			sit(t, width, 40, func(o *operator) {
				var e event.Event
				var live event.Live
				fillStrings(reflect.ValueOf(&e).Elem(), hostile)
				fillStrings(reflect.ValueOf(&live).Elem(), hostile)
				e.Type = kind
				o.connect("")
				o.emit(e)
				o.live(live)
				for _, key := range strings.Fields("ctrl+o esc ctrl+r enter esc esc ctrl+f esc esc d esc tab enter esc tab tab tab enter esc tab enter esc") {
					o.checkFrame()
					o.wait(500 * time.Millisecond)
					o.press(key)
				}
			})
		}
	}
}

// BenchmarkFrame compares the cost of a frame late in a session with one early on.
func BenchmarkFrame(b *testing.B) {
	dashboardOf := func(events int) *dashboard.Model {
		env := Options{Theme: "dark"}.env()
		env.Session = newRecordedSession()
		model := dashboard.Live(b.Context(), env, "", "off")
		model.Apply([]event.Event{started(setup())})
		for n := 1; n <= events/5; n++ {
			id := fmt.Sprint("c", n)
			alert := event.Event{Type: event.Alerted, CallID: id, Alert: &event.Alert{Code: "NETWORK_BLOCKED", Detail: "example.com:443"}}
			model.Apply(slices.Concat([]event.Event{prompted("go on"), replied(markdown)}, edited(id, n), []event.Event{alert}))
		}
		return model
	}
	const rounds = 200
	models := []*dashboard.Model{dashboardOf(100), dashboardOf(10_000)}
	var took [2][]time.Duration
	for b.Loop() {
		for round := range rounds {
			for i, model := range models {
				start := time.Now()
				// A new width each time, so that no cached layout hides a cost.
				model.Update(tea.WindowSizeMsg{Width: 140 + round%2, Height: 40})
				model.View()
				took[i] = append(took[i], time.Since(start))
			}
		}
	}
	median := func(d []time.Duration) float64 {
		return float64(slices.Sorted(slices.Values(d))[len(d)/2].Microseconds())
	}
	b.ReportMetric(median(took[1]), "µs/frame")
	b.ReportMetric(median(took[1])/median(took[0]), "x-100-events")
}
