package loop

import (
	"context"
	"io/fs"
	"time"

	"github.com/proofcage/proofcage/config"
	"github.com/proofcage/proofcage/jail"
	"github.com/proofcage/proofcage/loop/event"
	"github.com/proofcage/proofcage/loop/internal/checkpoint"
	"github.com/proofcage/proofcage/verifier"
)

// newVerifier freezes the checks at baselineTree. With none, there is no session
// and the checks follow the workspace.
func newVerifier(c config.Config, box jail.Sandbox, store *checkpoint.Store, baselineTree, artifactDir string) (*verifier.Verifier, error) {
	options := verifier.Options{
		Sandbox: box, Workspace: c.Workspace, Trees: checkpointTrees{store}, Baseline: baselineTree,
		Static: c.Verify.Static, Tests: c.Verify.Tests, Smoke: c.Verify.Smoke, KnownFailures: c.Verify.KnownFailures,
		Chromium: c.Verify.Chromium, Timeout: time.Duration(c.Verify.Timeout), ArtifactDir: artifactDir,
	}
	for _, probe := range c.Verify.Probes {
		options.Probes = append(options.Probes, verifier.Probe(probe))
	}
	return verifier.New(options)
}

// checkpointTrees lets the verifier name trees as the log and undo do.
type checkpointTrees struct{ store *checkpoint.Store }

func (t checkpointTrees) Snapshot(ctx context.Context) (string, error) {
	snapshot, err := t.store.Snapshot(ctx)
	return snapshot.Tree, err
}

func (t checkpointTrees) Changed(from, to string) ([]string, error) {
	changes, err := t.store.Changes(from, to)
	return pathsOf(changes), err
}

func (t checkpointTrees) FS(tree string) fs.FS { return t.store.FS(tree) }

func verdictOf(r verifier.Report) *event.Verdict {
	verdict := &event.Verdict{
		Outcome: event.Outcome(r.Outcome), Summary: r.Summary, Tree: r.Tree, Dependencies: r.Dependencies,
		Weakened: (*event.Weakening)(r.Weakened), Notes: r.Notes, Millis: r.Millis,
	}
	for _, layer := range r.Layers {
		checks := make([]event.Check, len(layer.Checks))
		for i, c := range layer.Checks {
			checks[i] = event.Check{
				Name: c.Name, Command: c.Command, Dir: c.Dir, Status: c.Status, Detail: c.Detail,
				Passed: c.Passed, Failed: c.Failed, Skipped: c.Skipped, Output: c.Output, Screenshot: c.Screenshot, Millis: c.Millis,
			}
			for _, finding := range c.Findings {
				checks[i].Findings = append(checks[i].Findings, event.Finding(finding))
			}
		}
		verdict.Layers = append(verdict.Layers, event.Layer{Name: layer.Name, Status: layer.Status, Checks: checks})
	}
	return verdict
}
