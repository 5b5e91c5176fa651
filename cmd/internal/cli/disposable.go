package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/proofcage/proofcage/loop"
	"github.com/proofcage/proofcage/loop/event"
	"github.com/proofcage/proofcage/ui"
)

// settleDisposable lets the operator apply or discard what a session did to its
// copy. Whenever neither happens, the work is kept as a patch.
func (a *app) settleDisposable(ctx context.Context, d *loop.Disposable, session string, headless bool) error {
	say := func(format string, args ...any) {
		fmt.Fprintln(os.Stderr, "proofcage:", event.Line(fmt.Sprintf(format, args...)))
	}
	changes, err := d.Changes(ctx, session)
	if err != nil {
		return fmt.Errorf("cannot compare the disposable copy: %w; `proofcage replay %s` shows its steps", err, session)
	}
	title := fmt.Sprintf("Apply %s to the workspace?", count(changes.Paths, "change"))
	if len(changes.Stranded) > 0 {
		stranded := "Not carried over (ignored, too large or in .git): " + someOf(changes.Stranded)
		title += " " + stranded
		say("%s", stranded)
	}
	if changes.Paths == 0 {
		say("the disposable copy has no changes to apply")
		return nil
	}
	var refusal error
	if !headless {
		apply, err := ui.Review(ctx, title, changes.Diff, uiOptions(d.Config()))
		if err == nil && !apply {
			say("discarded %s; the workspace is untouched", count(changes.Paths, "change"))
			return nil
		}
		if err == nil {
			if err = d.Apply(ctx); err == nil {
				say("applied %s; `proofcage undo --all` takes them back", count(changes.Paths, "change"))
				return nil
			}
		}
		if !errors.Is(err, ui.ErrUndecided) {
			refusal = err
		}
	}
	patch, err := d.WritePatch()
	if err == nil {
		if quoted, err := syntax.Quote(patch, syntax.LangBash); err == nil {
			patch = quoted
		}
		say("kept %s as a patch; apply it in the workspace with: git apply %s", count(changes.Paths, "change"), patch)
	}
	return errors.Join(refusal, err)
}

func someOf(names []string) string {
	const shown = 8
	if len(names) > shown {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	}
	return strings.Join(names, ", ")
}
