package ui

import (
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/proofcage/proofcage/loop/event"
	"github.com/proofcage/proofcage/ui/internal/dashboard"
	"github.com/proofcage/proofcage/ui/internal/form"
)

func TestSetupOffersTheProviderWhoseKeyIsSet(t *testing.T) {
	sit(t, 80, 24, func(o *operator) {
		setup := o.showSetup()
		if o.press("enter", "enter", "enter", "enter"); !setup.Done || !o.quit || Provider(setup.Choice) != providers()[1] {
			o.t.Errorf("chose %+v", setup.Choice)
		}
	})
}

func TestSetupRefusesAnEmptyModelABadAddressAndAPastedKey(t *testing.T) {
	sit(t, 80, 24, func(o *operator) {
		setup := o.showSetup()
		o.enter("olla")
		o.press("enter")
		o.sees("Give the model's name")
		o.enter("qwen")
		o.press("ctrl+u")
		o.enter("localhost:1")
		o.sees("starts with http://")
		o.press("ctrl+u")
		o.enter("http://localhost:1")
		o.send(tea.PasteMsg{Content: "sk-fake-123\n"})
		o.press("enter")
		o.sees("not the key itself")
		o.press("ctrl+u", "enter")
		if want := (form.Provider{Name: "ollama", Label: "Ollama", Model: "qwen", BaseURL: "http://localhost:1"}); !setup.Done || setup.Choice != want {
			o.t.Errorf("chose %+v", setup.Choice)
		}
	})
}

func TestThePickerReturnsTheRowsOwnIndexAfterFiltering(t *testing.T) {
	sit(t, 80, 24, func(o *operator) {
		picker := form.NewPicker(o.env, "Pick", []string{"totals", "refund one", "tax", "Refund two"})
		o.showForm(picker)
		o.write("ref")
		if o.press("down", "enter"); !picker.Chosen || picker.Index != 3 {
			o.t.Errorf("chose %d, %v", picker.Index, picker.Chosen)
		}
	})
}

func TestAReviewIsDecidedOnlyByAKeyAndItsConfirmation(t *testing.T) {
	for _, c := range []struct {
		keys        []string
		done, apply bool
	}{
		{[]string{"a", "enter"}, true, true},
		{[]string{"d", "enter"}, true, false},
		{[]string{"enter", "esc", "esc", "enter"}, false, false},
		{[]string{"/", "a", "enter", "enter"}, false, false},
		{[]string{"a", "ctrl+c"}, false, false},
	} {
		sit(t, 80, 24, func(o *operator) {
			review := form.NewReview(o.env, "Changes", totalDiff)
			o.showForm(review)
			if o.press(c.keys...); review.Done != c.done || c.done && review.Apply != c.apply {
				o.t.Errorf("%v: done %v, apply %v", c.keys, review.Done, review.Apply)
			}
		})
	}
}

func TestAReplayPausesStepsAndJumps(t *testing.T) {
	sit(t, 140, 40, func(o *operator) {
		o.replay()
		o.press(" ")
		o.wait(time.Minute)
		o.sees("paused", " 1/")
		o.press("right")
		o.sees("totals are off")
		o.press("left")
		o.seesNo("totals are off")
		o.press("!")
		o.sees("hidden path refused")
		o.press("a")
		o.sees("Approve?", "deletes 214 files")
		o.answer("y")
		o.press("v")
		o.sees("FAILED")
		o.seesNo("VERIFIED")
		o.press("v", "v")
		o.sees("VERIFIED", "no later verdict")
		o.press("ctrl+o")
		o.sees("The operator denied it.")
		if o.press("esc", "q"); !o.quit {
			o.t.Error("q did not leave")
		}
		o.submitted()
	})
}

func TestAReplayPlaysToItsEndSoonerAtAHigherSpeed(t *testing.T) {
	for _, faster := range []bool{false, true} {
		sit(t, 140, 40, func(o *operator) {
			if o.replay(); faster {
				o.press("+", "+")
				o.wait(time.Second)
			} else {
				o.wait(time.Second)
				o.sees("playing")
				o.wait(time.Minute)
			}
			o.sees("at the end", "VERIFIED")
		})
	}
}

func TestAReplayPointsToTheLogForAWeakProtection(t *testing.T) {
	sit(t, 80, 24, func(o *operator) {
		start := event.Event{Type: event.SessionStart, Setup: &event.Setup{Protections: []event.Protection{{Name: "limits", State: "degraded"}}}}
		o.show(dashboard.Replay(o.t.Context(), o.env, []event.Event{start}, o.session))
		o.sees("limits degraded", "`log show` says why")
	})
}

func TestAnEmptyReplayOpens(t *testing.T) {
	sit(t, 80, 24, func(o *operator) {
		o.show(dashboard.Replay(o.t.Context(), o.env, nil, o.session))
		o.press(" ", "right", "left", "v", "tab", "enter")
		o.sees("at the end")
	})
}
