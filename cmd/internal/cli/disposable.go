package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/proofcage/proofcage/internal/plural"
	"github.com/proofcage/proofcage/loop"
	"github.com/proofcage/proofcage/ui"
)

// settleDisposable lets the operator apply or discard what a session did to its
// copy. Whenever neither happens, the work is kept as a patch.
func (a *app) settleDisposable(ctx context.Context, d *loop.Disposable, session string, headless bool) error {
	changes, err := d.Changes(ctx, session)
	if err != nil {
		return fmt.Errorf("cannot compare the disposable copy: %w; `proofcage replay %s` shows its steps", err, session)
	}
	title := fmt.Sprintf("Apply %s to the workspace?", plural.Count(changes.Paths, "change"))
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
			say("discarded %s; the workspace is untouched", plural.Count(changes.Paths, "change"))
			return nil
		}
		if err == nil {
			if err = d.Apply(ctx); err == nil {
				say("applied %s; `proofcage undo --all` takes them back", plural.Count(changes.Paths, "change"))
				return nil
			}
		}
		if !errors.Is(err, ui.ErrUndecided) {
			refusal = err
		}
	}
	patch, err := d.WritePatch()
	if err == nil {
		say("kept %s as a patch; apply it in the workspace with: %s", plural.Count(changes.Paths, "change"), shellText([]string{"git", "apply", patch}))
	}
	return errors.Join(refusal, err)
}
