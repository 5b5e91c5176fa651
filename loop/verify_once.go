package loop

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/proofcage/proofcage/config"
	"github.com/proofcage/proofcage/jail"
	"github.com/proofcage/proofcage/loop/event"
	"github.com/proofcage/proofcage/loop/internal/checkpoint"
	"github.com/proofcage/proofcage/verifier"
)

// Checks verifies a workspace outside any session, where every change is the
// operator's own.
type Checks struct {
	box      jail.Sandbox
	store    *checkpoint.Store
	verifier *verifier.Verifier
	grant    jail.Grant
}

// OpenChecks starts a jail for the checks. backing, if set, is a private copy to
// check in place of the workspace.
func OpenChecks(ctx context.Context, cfg config.Config, backing string) (*Checks, error) {
	c := &Checks{}
	var err error
	options, root := JailOptions(cfg), cfg.Workspace
	if backing != "" {
		options.Backing, root = backing, backing
	}
	if c.box, err = jail.Open(ctx, options); err != nil {
		return nil, err
	}
	if c.store, err = openCheckpoints(cfg, root, c.box.Files()); err != nil {
		return nil, errors.Join(err, c.box.Close())
	}
	if c.verifier, err = newVerifier(cfg, c.box, c.store, "", filepath.Join(cfg.Dirs.Cache, "screenshots")); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Verify runs the three layers. progress may be nil.
func (c *Checks) Verify(ctx context.Context, progress func(*event.Verdict), onAlert func(jail.Alert)) (verifier.Report, *event.Verdict, error) {
	run := verifier.Run{Grant: c.grant, OnAlert: onAlert}
	if progress != nil {
		run.Progress = func(r verifier.Report) { progress(verdictOf(r)) }
	}
	report, err := c.verifier.Verify(ctx, run)
	return report, verdictOf(report), err
}

// AwaitChange returns once the last verdict is stale, or ctx has ended. Looking
// takes at most a tenth of the time, however large the workspace is.
func (c *Checks) AwaitChange(ctx context.Context) error {
	const shortest = 250 * time.Millisecond
	for pause := shortest; ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
		began := time.Now()
		if c.verifier.Stale(ctx) {
			return ctx.Err()
		}
		pause = max(shortest, 10*time.Since(began))
	}
}

// Close ends the jail.
func (c *Checks) Close() error { return errors.Join(c.store.Close(), c.box.Close()) }

// DetectChecks returns the commands that the verifier would run in a workspace
// with no settings. It starts no jail and runs nothing.
func DetectChecks(cfg config.Config) (static, tests []string, err error) {
	files, closer, err := jail.OpenFiles(JailOptions(cfg))
	if err != nil {
		return nil, nil, err
	}
	defer closer.Close()
	store, err := openCheckpoints(cfg, cfg.Workspace, files)
	if err != nil {
		return nil, nil, err
	}
	defer store.Close()
	names, err := store.List()
	if err != nil {
		return nil, nil, err
	}
	static, tests = verifier.Detect(files, names)
	return static, tests, nil
}
