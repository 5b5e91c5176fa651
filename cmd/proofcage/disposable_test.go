package main

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// fingerprint differs after any write to the project, even one that was put back.
func (u *user) fingerprint() string {
	u.t.Helper()
	out, err := exec.Command("find", u.work, "-printf", `%p %m %s %C@\n`).Output()
	if err != nil {
		u.t.Fatal(err)
	}
	return string(out)
}

func (u *user) inState(pattern string) []string {
	paths, _ := filepath.Glob(filepath.Join(u.home, ".local/state/proofcage", pattern))
	return paths
}

// reviewing runs a disposable session that changes a.txt and b.txt, up to its review.
func reviewing(t *testing.T) (u *user, w *terminalWindow, before string) {
	t.Parallel()
	u = newUser(t)
	u.write("a.txt", "old\n")
	u.write("b.txt", "old\n")
	u.write("other.txt", "old\n")
	u.use(newModelServer(t))
	before = u.fingerprint()
	w = u.openWindow(120, 40, "--disposable")
	w.sees(emptyPrompt)
	w.press("!echo new | tee a.txt b.txt; echo made$((1+1))\r")
	w.sees("made2", "exit 0")
	w.press("/quit\r")
	w.sees("Apply 2 changes to the workspace?", "+new")
	if u.fingerprint() != before {
		t.Fatal("the workspace changed before the review")
	}
	return u, w, before
}

func (w *terminalWindow) choose(key string) int {
	w.press(key)
	w.sees("enter confirm")
	w.press("\r")
	return w.awaitExit()
}

func TestApplyingADisposableSessionKeepsTheUsersOtherEditsAndCanBeUndone(t *testing.T) {
	u, w, _ := reviewing(t)
	u.write("other.txt", "mine\n")
	contents := func() string { return u.read("a.txt") + u.read("b.txt") + u.read("other.txt") }
	if code := w.choose("a"); code != 0 || contents() != "new\nnew\nmine\n" {
		t.Fatalf("exit code %d, contents %q:\n%s", code, contents(), w.text())
	}
	if _, stderr, _ := u.run("undo", "--all"); contents() != "old\nold\nmine\n" {
		t.Fatalf("after the undo: %q, %s", contents(), stderr)
	}
}

func TestApplyingADisposableSessionStopsAtAFileThatTheUserChanged(t *testing.T) {
	u, w, _ := reviewing(t)
	u.write("b.txt", "mine\n")
	before := u.fingerprint()
	code := w.choose("a")
	w.sees("b.txt changed since the copy was made")
	if patches := u.inState("patches/*.patch"); code == 0 || u.fingerprint() != before || len(patches) != 1 {
		t.Fatalf("exit code %d, patches %v:\n%s", code, patches, w.text())
	}
}

func TestADiscardedDisposableSessionLeavesNoTrace(t *testing.T) {
	u, w, before := reviewing(t)
	code := w.choose("d")
	if left := append(u.inState("scratch/*"), u.inState("patches/*")...); code != 0 || u.fingerprint() != before || len(left) > 0 {
		t.Fatalf("exit code %d, left %v:\n%s", code, left, w.text())
	}
}

func TestAKilledDisposableSessionLeavesTheWorkspaceAloneAndItsCopyIsSwept(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("a.txt", "old\n")
	u.use(newModelServer(t, runCommand("rm a.txt; mkdir -m 500 shut; echo new > b.txt; sleep 600")))
	before := u.fingerprint()
	run := u.command("run", "--disposable", "change it")
	if err := run.Start(); err != nil {
		t.Fatal(err)
	}
	defer run.Process.Kill() //nolint:errcheck // it is already dead unless the test failed
	awaitFile(t, filepath.Join(u.home, ".local/state/proofcage/scratch/*/workspace/b.txt"))
	_ = run.Process.Kill()
	_ = run.Wait()
	_, stderr, _ := u.run("run", "--disposable", "look only")
	if left := u.inState("scratch/*"); u.fingerprint() != before || len(left) > 0 || !strings.Contains(stderr, "no changes") {
		t.Fatalf("left %v, %s", left, stderr)
	}
}
