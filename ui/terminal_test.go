package ui

import (
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/proofcage/proofcage/loop/event"
)

func atCommand(t *testing.T, output string, test func(*operator)) {
	t.Helper()
	atDashboard(t, func(o *operator) {
		o.runCommand("c1", "./tool", output, func(*event.Running) {})
		test(o)
	})
}

// typedInto requires that exactly this text has gone to commands, and all to one.
func (o *operator) typedInto(callID, want string) {
	o.t.Helper()
	got := ""
	for _, op := range o.session.submitted(event.OpInput) {
		if got += op.Text; op.ID != callID {
			o.t.Fatalf("%q went to %s", op.Text, op.ID)
		}
	}
	if got != want {
		o.t.Fatalf("%s got %q, want %q", callID, got, want)
	}
}

func TestTheTerminalDrawsColoursAndProgressBars(t *testing.T) {
	atCommand(t, "\x1b[31mred\x1b[0m\r\n10%\r99%\r\nold\x1b[2K\rnew", func(o *operator) {
		o.sees("99%", "new")
		o.seesNo("10%", "old")
		if !strings.Contains(o.frame(), "\x1b[31mred") {
			o.t.Errorf("the colour is lost: %q", o.frame())
		}
	})
}

func TestOutputCannotReachTheOperatorsTerminal(t *testing.T) {
	const hostile = "\x1b[2J\x1b]52;c;eA==\a\x00\xff\x1b]0;title\a\x1b]8;;https://example.com\x1b\\link\x1b]8;;\x1b\\" +
		"\x1bPtmux;\x1b\\\a \u202e \u009b x\x1b[2000000000b\x1b[999;999r\x1b[99999L\x1b[r\x1b[3;1Hstill here"
	atCommand(t, hostile, func(o *operator) {
		o.sees("still here")
		o.checkFrame()
		o.emit(ended("c1", event.Result{Status: "ok", WallMillis: 1}))
		o.live(event.Live{})
		o.press("ctrl+o")
		o.sees("still here")
		if o.checkFrame(); o.sent != "" {
			o.t.Errorf("sent %q to the terminal", o.sent)
		}
	})
}

func TestACursorQueryIsAnsweredOnceEvenAcrossAResize(t *testing.T) {
	atCommand(t, "ab\x1b[6n", func(o *operator) {
		o.send(tea.WindowSizeMsg{Width: 120, Height: 30})
		o.typedInto("c1", "\x1b[1;3R")
	})
}

func TestOutputIsWrappedAfreshAndTheCommandToldOnAResize(t *testing.T) {
	long := strings.Repeat("x", 80) + "end"
	atCommand(t, long, func(o *operator) {
		o.sees(long)
		o.send(tea.WindowSizeMsg{Width: 80, Height: 24})
		o.sees("│ xxxxend")
		sizes := o.session.submitted(event.OpResize)
		if last := sizes[len(sizes)-1]; len(sizes) != 2 || last.Cols != 76 || last.Rows != 5 {
			o.t.Errorf("resizes: %+v", sizes)
		}
	})
}

func TestAFloodShowsItsEnd(t *testing.T) {
	atCommand(t, strings.Repeat("y\r\n", 1<<20)+"the end", func(o *operator) { o.sees("the end") })
}

func TestKeysGoToAWaitingCommandUntilHandedBack(t *testing.T) {
	atDashboard(t, func(o *operator) {
		o.awaitPassword()
		o.sees("WAITING FOR INPUT")
		o.press("tab")
		o.enter("Pä55")
		o.press("ctrl+c", "ctrl+t")
		o.write("draft")
		o.typedInto("c9", "Pä55\r\x03")
		o.sees("❯ draft")
		o.seesNo("Pä55")
	})
}

func TestAFullScreenProgramGetsEscAndTab(t *testing.T) {
	atCommand(t, "\x1b[?1049h\x1b[?1h\x1b[3;5Hmenu", func(o *operator) {
		o.press("ctrl+t", "esc", "tab", "up")
		o.typedInto("c1", "\x1b\t\x1bOA")
		o.sees("┃     menu")
	})
}

func TestTheRestOfAPasswordGoesNowhereWhenItsCommandEnds(t *testing.T) {
	atDashboard(t, func(o *operator) {
		o.awaitPassword()
		o.press("ctrl+t")
		o.write("hun")
		o.emit(ended("c9", event.Result{Status: "timeout", WallMillis: 1}))
		o.runCommand("c10", "cat", "", func(*event.Running) {})
		o.enter("ter2")
		o.wait(time.Second)
		o.typedInto("c9", "hun")
		o.seesNo("ter2", "TYPING")
		if prompts := o.session.submitted(event.OpPrompt); len(prompts) > 0 {
			o.t.Errorf("sent to the model: %+v", prompts)
		}
	})
}

func TestTheKeyboardComesBackWhenAKeyQuitsTheCommand(t *testing.T) {
	atCommand(t, "", func(o *operator) {
		o.press("ctrl+t", "q")
		o.live(event.Live{})
		o.emit(ended("c1", event.Result{Status: "ok", WallMillis: 1}))
		o.write("next")
		o.sees("❯ next")
	})
}

func TestACommandHasEndedOnceTheLogSaysSoThoughTheSnapshotLags(t *testing.T) {
	atCommand(t, "", func(o *operator) {
		o.press("ctrl+t", "enter")
		o.emit(ended("c1", event.Result{Status: "ok", WallMillis: 1}))
		o.write("one ")
		o.live(event.Live{Running: []event.Running{{CallID: "c1", Command: "./tool"}}})
		o.press("ctrl+t")
		o.write("two")
		o.sees("❯ one two")
		o.typedInto("c1", "\r")
	})
}

func TestAJobCanBeWatchedAndStopped(t *testing.T) {
	atDashboard(t, func(o *operator) {
		o.startJobs()
		o.sees("Watching for file changes", "c7 npm run dev")
		o.press("tab", "tab", "tab", "up")
		o.sees("listening on")
		o.press("x")
		o.submitted(event.Op{Kind: event.OpStopJob, ID: "c7"})
	})
}
