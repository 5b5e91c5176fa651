package verifier

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/proofcage/proofcage/verifier/internal/detect"
	"github.com/proofcage/proofcage/verifier/internal/evidence"
	"github.com/proofcage/proofcage/verifier/internal/goalpost"
)

// errLittered asks for a second attempt, whose checks cannot change the tree.
var errLittered = errors.New("the tree changed while the checks ran")

// attempt is one pass through the three layers.
type attempt struct {
	*Verifier
	run      Run
	isSecond bool

	report Report
	state  state
	// dependencies is the state of the ignored files, and changed lists what
	// differs from a session's baseline.
	dependencies stamps
	awaitScan    func()
	changed      []string
	// here is the workspace as the checks see it, and before the baseline, once
	// that has been needed.
	here   view
	before *view
	// results holds what each test check reported.
	results map[string]evidence.Tests

	reused bool
	// inconclusive is set when another try at the same state could end otherwise.
	inconclusive bool
	// dependsOnJail is set when the outcome rests on something that no state records,
	// such as a missing runner, and so is not to be reused.
	dependsOnJail bool
}

func (a *attempt) verify(ctx context.Context) error {
	if err := a.observe(ctx); err != nil {
		return err
	}
	if r := a.reusable; r != nil && r.Tree == a.state.tree && r.Dependencies == a.state.fingerprint {
		a.reused = true
		return nil
	}
	a.reusable, a.failedAtStart, a.posts.pending = nil, nil, nil
	a.lay()
	err := a.runLayers(ctx)
	a.awaitScan()
	if a.seen.Store(new(a.state)); err != nil {
		return err
	}
	if a.inSession() {
		a.remark()
		if _, failed := a.report.first(StatusFailed); !failed && !a.inconclusive {
			if err := a.checkGoalposts(ctx); err != nil {
				return err
			}
		}
	}
	if a.report.conclude(); a.inconclusive && a.report.Outcome == Verified {
		a.abandon("a run that the verdict depends on was skipped, or its download blocked")
	}
	return a.confirm(ctx)
}

// observe fixes the state that the verdict will be about.
func (a *attempt) observe(ctx context.Context) (err error) {
	if a.state.tree, err = a.options.Trees.Snapshot(ctx); err != nil {
		return fmt.Errorf("recording the workspace: %w", err)
	}
	switch {
	case !a.inSession():
		err = a.planFrom(a.state.tree)
	case len(a.plan.Tests) == 0 && a.options.Tests == nil:
		err = a.planLate(a.state.tree)
	}
	if err == nil && a.inSession() {
		a.changed, err = a.options.Trees.Changed(a.options.Baseline, a.state.tree)
	}
	if err != nil {
		return err
	}
	a.state.ignored = placesOf(slices.Concat(a.files, a.changed))
	scanned := make(chan stamps, 1)
	go func() { scanned <- a.state.ignored.scan(a.options.Sandbox.Files()) }()
	a.awaitScan = sync.OnceFunc(func() {
		a.dependencies = <-scanned
		a.state.fingerprint = a.dependencies.fingerprint()
		a.report.Dependencies = a.state.fingerprint
	})
	// With nothing to compare them to, the checks need not wait for a large node_modules.
	if a.inSession() || a.reusable != nil {
		a.awaitScan()
	}
	a.here = view{label: labelNow, files: a.untrustedBytecode(), scratch: a.isSecond}
	a.results = map[string]evidence.Tests{}
	return nil
}

// planLate adopts the checks of a project that the session itself created.
func (v *Verifier) planLate(tree string) error {
	frozen, files := v.plan, v.files
	err := v.planFrom(tree)
	if err != nil || len(v.plan.Tests) == 0 && len(frozen.Static) > 0 {
		v.plan, v.files = frozen, files
	} else if len(v.plan.Tests) > 0 {
		v.lateNote = "there were no tests to run when the session began, so the checks were detected from what it created"
	}
	for _, check := range frozen.Static {
		if !slices.ContainsFunc(v.plan.Static, func(c detect.Check) bool { return c.Name == check.Name && c.Dir == check.Dir }) {
			v.plan.Static = append(v.plan.Static, check)
		}
	}
	return err
}

// lay lists every check as waiting.
func (a *attempt) lay() {
	a.report = Report{Tree: a.state.tree, Dependencies: a.state.fingerprint, Layers: emptyLayers()}
	for layer, checks := range [][]detect.Check{a.plan.Static, a.plan.Tests} {
		for _, c := range checks {
			check := Check{Name: c.Name, Command: c.Command, Status: StatusWaiting}
			if c.Dir != "." {
				check.Dir = c.Dir
			}
			a.report.Layers[layer].Checks = append(a.report.Layers[layer].Checks, check)
		}
	}
	for _, p := range a.probes() {
		a.report.Layers[smokeLayer].Checks = append(a.report.Layers[smokeLayer].Checks, Check{Name: p.title(), Command: p.Command + p.Server, Status: StatusWaiting})
	}
	if a.lateNote != "" {
		a.note(a.lateNote)
	}
	if a.plan.LeftOut > 0 {
		a.note(fmt.Sprintf("only the first %d projects are checked, and %d are not; name the commands under [verify]", detect.MaxProjects, a.plan.LeftOut))
	}
}

func emptyLayers() []Layer {
	return []Layer{{"static", StatusNone, []Check{}}, {"tests", StatusNone, []Check{}}, {"smoke", StatusNone, []Check{}}}
}

func (a *attempt) runLayers(ctx context.Context) error {
	var broken []detect.Check
	for i, c := range a.plan.Static {
		check := &a.report.Layers[staticLayer].Checks[i]
		if err := a.step(ctx, check, c, broken, func() error { return a.checkStatic(ctx, c, a.here, check) }); err != nil {
			return err
		}
		if c.Compiles && check.Status == StatusFailed {
			broken = append(broken, c)
		}
	}
	for i, c := range a.plan.Tests {
		check := &a.report.Layers[testsLayer].Checks[i]
		if err := a.step(ctx, check, c, broken, func() error { return a.checkTests(ctx, c, check) }); err != nil {
			return err
		}
	}
	for i, p := range a.probes() {
		check := &a.report.Layers[smokeLayer].Checks[i]
		if err := a.step(ctx, check, detect.Check{}, nil, func() error { return a.checkProbe(ctx, p, check) }); err != nil {
			return err
		}
	}
	return nil
}

// step runs one check, unless its project does not compile and it could only
// repeat the compiler.
func (a *attempt) step(ctx context.Context, check *Check, c detect.Check, broken []detect.Check, run func() error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if slices.ContainsFunc(broken, func(b detect.Check) bool {
		return !c.Configured && b.Dir == c.Dir && slices.Equal(b.Sources, c.Sources)
	}) {
		check.Status, check.Detail = StatusSkipped, "the project does not compile"
		a.publish()
		return nil
	}
	began := time.Now()
	check.Status = StatusRunning
	a.publish()
	err := run()
	check.Millis = time.Since(began).Milliseconds()
	if err == nil {
		err = ctx.Err()
	}
	if err != nil {
		check.Status = StatusRunning
		return err
	}
	a.publish()
	return nil
}

func (a *attempt) publish() {
	for i := range a.report.Layers {
		a.report.Layers[i].settle()
	}
	if a.run.Progress != nil {
		a.run.Progress(a.report.clone())
	}
}

func (a *attempt) note(text string) {
	if !slices.Contains(a.report.Notes, text) {
		a.report.Notes = append(a.report.Notes, text)
	}
}

// abandon ends an attempt that did not finish.
func (a *attempt) abandon(why string) {
	if a.report.Layers == nil {
		a.report.Layers = emptyLayers()
	}
	for i := range a.report.Layers {
		for j, check := range a.report.Layers[i].Checks {
			if check.Status == StatusRunning || check.Status == StatusWaiting {
				check.Status, check.Detail = StatusUnverified, "not finished"
				a.report.Layers[i].Checks[j] = check
			}
		}
		a.report.Layers[i].settle()
	}
	// The last report may show a change that can then no longer be accepted.
	a.inconclusive, a.posts.pending, a.reusable = true, nil, nil
	a.report.Outcome, a.report.Summary, a.report.Weakened = Unverified, why, nil
}

// confirm makes sure that the checks saw the state that the report names.
func (a *attempt) confirm(ctx context.Context) error {
	tree, err := a.options.Trees.Snapshot(ctx)
	if err != nil {
		return fmt.Errorf("recording the workspace: %w", err)
	}
	var moved []string
	if tree != a.state.tree {
		if moved, err = a.options.Trees.Changed(a.state.tree, tree); err != nil {
			return err
		}
	}
	if a.inSession() && a.state.ignored.scan(a.options.Sandbox.Files()).fingerprint() != a.state.fingerprint {
		moved = append(moved, "the dependency folders")
	}
	if len(moved) == 0 {
		return nil
	}
	what := strings.Join(some(moved, 3), ", ")
	onlyNew := !slices.ContainsFunc(moved, func(file string) bool { return slices.Contains(a.files, file) || goalpost.Declarations(file) != nil })
	switch {
	case !a.run.Settle && (a.report.Outcome == Failed || a.inconclusive || !a.inSession() && onlyNew):
		a.note("written while the checks ran, and not covered by this verdict: " + what)
	case !a.isSecond:
		return errLittered
	default:
		a.abandon("files kept changing while the checks ran: " + what)
	}
	return nil
}
