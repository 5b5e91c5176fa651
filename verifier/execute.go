package verifier

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/proofcage/proofcage/jail"
	"github.com/proofcage/proofcage/verifier/internal/detect"
	"github.com/proofcage/proofcage/verifier/internal/evidence"
)

const (
	maxLine          = 64 << 10
	maxOutput        = 16 << 10
	maxReportBytes   = 256 << 20
	progressInterval = 100 * time.Millisecond
)

// shell is named by its path, since a session can put a program of its own on PATH.
const shell = "/bin/sh"

var errSkipped = errors.New("skipped by the operator")

// view is a version of the workspace in which to run a check.
type view struct {
	// label tells versions apart, for tools that keep a cache.
	label string
	// files are laid over the workspace, in a copy that is thrown away.
	files map[string]jail.OverlayFile
	// scratch asks for such a copy even with no files.
	scratch bool
}

// execution is what one command did.
type execution struct {
	result jail.Result
	// output is the end of what it printed.
	output   string
	tests    evidence.Tests
	reported bool
	findings evidence.Findings
	skipped  bool
}

func (e execution) ok() bool { return e.result.Status == jail.StatusOK }

// ending says how a command ended.
func (a *attempt) ending(e execution) string {
	switch e.result.Status {
	case jail.StatusTimeout:
		return fmt.Sprintf("timed out after %s", a.options.Timeout)
	case jail.StatusOutOfMemory:
		return "ran out of memory"
	}
	return strings.TrimSuffix(fmt.Sprintf("exit code %d; %s", e.result.ExitCode, e.result.Hint), "; ")
}

// skippable returns a context that the operator's skip key ends.
func (a *attempt) skippable(ctx context.Context) (_ context.Context, done func() (skipped bool)) {
	ctx, cancel := context.WithCancelCause(ctx)
	watched := make(chan struct{})
	go func() {
		defer close(watched)
		select {
		case <-a.run.Skip:
			cancel(errSkipped)
		case <-ctx.Done():
		}
	}()
	return ctx, func() bool {
		cancel(nil)
		<-watched
		skipped := errors.Is(context.Cause(ctx), errSkipped)
		a.inconclusive = a.inconclusive || skipped
		return skipped
	}
}

// spec describes a script's run. Its two streams are joined, to keep their order.
func (a *attempt) spec(script, dir string, in view, output io.Writer) jail.Spec {
	spec := jail.Spec{
		Argv: []string{shell, "-c", "exec 2>&1\n" + script}, Dir: dir, Streams: jail.Pipes, Stdout: output,
		Env:     []string{"NO_COLOR=1", "PYTHONDONTWRITEBYTECODE=1", "PYTHONUNBUFFERED=1", "PROOFCAGE_TREE=" + in.label},
		Timeout: a.options.Timeout, Grant: a.run.Grant, OnAlert: a.run.OnAlert,
	}
	if in.scratch || len(in.files) > 0 {
		spec.Overlay = &jail.Overlay{Files: in.files}
	}
	return spec
}

func (a *attempt) start(ctx context.Context, command string, spec jail.Spec) (jail.Process, error) {
	process, err := a.options.Sandbox.Start(ctx, spec)
	if err != nil {
		return nil, fmt.Errorf("starting %s: %w", command, err)
	}
	if a.run.OnProcess != nil {
		a.run.OnProcess(command, process)
	}
	return process, nil
}

// execute runs a check's script and reads what it reports. If live is set, it
// follows the counts and the output.
func (a *attempt) execute(ctx context.Context, c detect.Check, in view, live *Check) (execution, error) {
	return a.executeAndRead(ctx, c, in, live, func(string) {})
}

// executeAndRead is execute for a caller that wants to see every line too.
func (a *attempt) executeAndRead(ctx context.Context, c detect.Check, in view, live *Check, read func(line string)) (execution, error) {
	var e execution
	stream := evidence.NewStream(c.Format)
	var published time.Time
	out := &transcript{copy: a.run.Output}
	out.read = func(line string) string {
		read(line)
		e.findings.Line(line)
		shown := stream.Line(line)
		if live != nil && a.run.Progress != nil && time.Since(published) > progressInterval {
			counts := stream.Counts()
			live.Passed, live.Failed, live.Skipped, live.Output = counts.Passed, counts.Failed, counts.Skipped, out.tail()+shown
			a.publish()
			published = time.Now()
		}
		return shown
	}
	out.show(fmt.Sprintf("$ %s%s\n", c.Command, map[string]string{"start": "  # on the starting tree", "original": "  # with the original tests and settings"}[in.label]))
	out.text = nil

	temp, reports := a.options.Sandbox.Temp(), "proofcage-"+rand.Text()
	if err := errors.Join(temp.Mkdir(reports, 0o777), temp.Chmod(reports, 0o777)); err != nil {
		return e, fmt.Errorf("making a directory for reports in the jail's /tmp: %w", err)
	}
	defer temp.RemoveAll(reports) //nolint:errcheck // What stays goes with the jail.
	// The script changes directory itself, so that a project that was deleted fails its check and not the jail.
	spec := a.spec("cd "+detect.Quote("./"+c.Dir)+" || exit 1\n"+c.Script, "", in, out)
	spec.Env = append(spec.Env, "PROOFCAGE_REPORTS=/tmp/"+reports)

	running, done := a.skippable(ctx)
	process, err := a.start(running, c.Command, spec)
	if err == nil {
		e.result = process.Wait()
	}
	if e.skipped = done(); err != nil && !e.skipped {
		return e, err
	}
	if e.result.Status == jail.StatusJailError {
		return e, fmt.Errorf("the jail failed while running %s: %s", c.Command, cmp.Or(e.result.Hint, e.result.Stderr))
	}
	out.flush()
	for _, problem := range readReports(temp, reports, stream) {
		a.note(fmt.Sprintf("a report of %s was not read: %v", c.Name, problem))
	}
	e.output, e.tests, e.reported = out.tail(), stream.Tests(), stream.Reported()
	e.result.Stdout = ""
	return e, ctx.Err()
}

// readReports reads the files that a check left. Jailed code chose what they are.
func readReports(temp *os.Root, dir string, stream *evidence.Stream) (problems []error) {
	folder, err := temp.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return []error{err}
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(100_000)
	budget := int64(maxReportBytes)
	for _, name := range names {
		if strings.HasPrefix(name, ".") {
			continue
		}
		file, err := temp.OpenFile(path.Join(dir, name), os.O_RDONLY|syscall.O_NONBLOCK, 0)
		var data []byte
		if err == nil {
			data, err = readRegular(file, budget)
		}
		if err == nil {
			budget -= int64(len(data))
			err = stream.Report(data)
		}
		if err != nil && len(problems) == 0 {
			problems = append(problems, err)
		}
	}
	return problems
}

// readRegular reads and closes a file, unless it is special or over the limit.
func readRegular(file fs.File, limit int64) ([]byte, error) {
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() || info.Size() > limit {
		return nil, fmt.Errorf("%s is not a regular file of at most %d MiB", info.Name(), limit>>20)
	}
	return io.ReadAll(io.LimitReader(file, limit))
}

// transcript splits a command's output into clean lines and keeps the last ones.
type transcript struct {
	// read is given each line, and returns what to show of it. It may be nil.
	read    func(line string) string
	copy    io.Writer
	partial []byte
	text    []byte
}

func (t *transcript) Write(data []byte) (int, error) {
	for piece := range bytes.Lines(data) {
		content, ended := bytes.CutSuffix(piece, []byte("\n"))
		t.partial = append(t.partial, content[:min(len(content), maxLine-len(t.partial))]...)
		if ended {
			t.emit()
		}
	}
	return len(data), nil
}

func (t *transcript) flush() {
	if len(t.partial) > 0 {
		t.emit()
	}
}

func (t *transcript) emit() {
	line := string(t.partial)
	if strings.ContainsAny(line, "\x1b\r") {
		line = jail.CleanText(t.partial)
	}
	t.partial = t.partial[:0]
	if t.read == nil {
		t.show(line + "\n")
	} else {
		t.show(t.read(line))
	}
}

func (t *transcript) show(text string) {
	if t.copy != nil && text != "" {
		_, _ = io.WriteString(t.copy, text) // A broken display must not fail a check.
	}
	if t.text = append(t.text, text...); len(t.text) > 4*maxOutput {
		t.text = slices.Clone(t.text[len(t.text)-2*maxOutput:])
	}
}

func (t *transcript) tail() string {
	text := t.text
	if len(text) > maxOutput {
		text = text[len(text)-maxOutput:]
		if _, rest, ok := bytes.Cut(text[:len(text)-1], []byte("\n")); ok {
			text = text[len(text)-1-len(rest):]
		}
	}
	return strings.ToValidUTF8(string(text), "\uFFFD")
}

// locate turns the path that a tool printed into one relative to the workspace.
// Tools print paths that are absolute, relative, or led by a package's name.
func (a *attempt) locate(dir, file string) string {
	if inside, ok := strings.CutPrefix(file, a.options.Workspace+"/"); ok {
		return path.Clean(inside)
	}
	if file == "" || path.IsAbs(file) {
		return file
	}
	for rest, more := file, true; more; _, rest, more = strings.Cut(rest, "/") {
		for _, root := range []string{dir, path.Join(dir, "src/test/java")} {
			if _, err := fs.Stat(a.options.Sandbox.Files(), path.Join(root, rest)); err == nil {
				return path.Join(root, rest)
			}
		}
	}
	return path.Join(dir, file)
}
