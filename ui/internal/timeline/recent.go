package timeline

import (
	"github.com/proofcage/proofcage/ui/internal/keys"
	"github.com/proofcage/proofcage/ui/internal/paint"
	"github.com/proofcage/proofcage/ui/internal/pane"
)

// Recent draws the latest steps in a box, for the side of a wide screen.
func Recent(env *pane.Env, width, height int) []string {
	t, steps := env.Theme, env.State.Steps
	frame := paint.Frame{Title: t.Bold("Steps")}
	if len(steps) == 0 {
		return t.Box(frame, []string{t.Dim("No file has changed.")}, width, height)
	}
	var lines []string
	for _, step := range paint.Tail(steps, height-2) {
		title, changes := describe(t, step)
		lines = append(lines, paint.Spread(title, changes, width-paint.BoxMargin))
	}
	frame.Foot = keys.Timeline.As("diffs and undo").Show(t)
	return t.Box(frame, lines, width, height)
}
