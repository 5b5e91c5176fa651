package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

const emptyPrompt = "Describe a task"

// pairing opens the dashboard on a model that plays the replies.
func (u *user) pairing(replies ...reply) (*terminalWindow, *modelServer) {
	u.t.Helper()
	server := newModelServer(u.t, replies...)
	u.use(server)
	w := u.openWindow(140, 40)
	w.sees("test-model", emptyPrompt)
	return w, server
}

// stateFiles returns all that proofcage has stored for the user, as one text.
func (u *user) stateFiles() string {
	u.t.Helper()
	var all strings.Builder
	err := filepath.WalkDir(filepath.Join(u.home, ".local/state"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			all.WriteString(u.read(path))
		}
		return err
	})
	if err != nil {
		u.t.Fatal(err)
	}
	return all.String()
}

func (u *user) has(name string) bool {
	_, err := os.Stat(u.path(name))
	return err == nil
}

func TestDashboardDeniesApprovesAndTurnsFromFailedToVerified(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("kept/a.txt", "a\n")
	u.write("junk/b.txt", "b\n")
	u.write("answer.txt", "41\n")
	u.write(".proofcage.toml", "[verify]\ntests = [\"grep -x 42 answer.txt\"]\n")
	w, server := u.pairing(
		runCommand("rm -rf kept"), runCommand("rm -rf junk"), say("All tests pass."),
		runCommand("git clean -nd; rm -rf none; echo 42 > answer.txt"), say("Now it is fixed."))
	w.press("fix the answer\r")

	w.sees("Approve?", "Rehearsed: deletes 1 file")
	w.answer("$ rm -rf kept", "n")
	w.answer("$ rm -rf junk", "y")
	w.sees("All tests pass.", "FAILED")
	if !u.has("kept/a.txt") || u.has("junk") {
		t.Fatalf("kept is there: %v; junk is there: %v", u.has("kept/a.txt"), u.has("junk"))
	}
	if screen := w.text(); strings.Contains(screen, "VERIFIED") {
		t.Fatalf("the claim counted:\n%s", screen)
	}

	w.answer("$ git clean", "y")
	w.sees("VERIFIED")
	telemetry := regexp.MustCompile(`(?s)exit 0.*CPU +[\d,]+ ms.*Memory +peak [\d.]+ [KM]iB`)
	w.until("telemetry", telemetry.MatchString)
	if !strings.Contains(server.requests()[1], "rejected") {
		t.Errorf("the model was not told of the denial: %s", server.requests()[1])
	}

	w.press("/undo\r")
	w.sees("Undid step", "STALE")
	if got := u.read("answer.txt"); got != "41\n" {
		t.Errorf("after /undo, answer.txt holds %q", got)
	}
}

func TestDashboardTakesTypingAndPastingAsNoAnswer(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("kept/a.txt", "a\n")
	w, _ := u.pairing(runCommand("rm -rf kept"))
	w.press("tidy up\r")
	w.sees("Rehearsed")
	w.press("yes, and also \x1b[200~y\ra\x1b[201~")
	w.sees("yes, and also y", "tab to answer")
	w.press("\x03\x03")
	w.awaitExit()
	if !u.has("kept/a.txt") || strings.Contains(u.stateFiles(), `"call_start"`) {
		t.Error("the command ran")
	}
}

func TestDashboardTypesIntoACommandAndLogsNothingTypedWithEchoOff(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	w, server := u.pairing(runCommand(`read -s -p 'Password: ' x </dev/tty; echo "got ${#x} letters"`))
	w.press("log in\r")
	w.sees("WAITING FOR INPUT")
	w.press("\x14")
	w.sees("TYPING")
	w.press("correct-horse\r")
	w.sees("got 13 letters", "Done.", emptyPrompt)
	w.press("/quit\r")
	w.awaitExit()
	record := u.stateFiles() + strings.Join(server.requests(), "")
	if !strings.Contains(record, "got 13 letters") || strings.Contains(record, "horse") {
		t.Errorf("the record lacks the output or holds the password:\n%s", record)
	}
}

func TestDashboardEscInterruptsAndKeepsTheConversation(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	w, server := u.pairing(runCommand("echo be$((1))gun; sleep 100"), say("Still here."))
	w.press("the first task\r")
	w.sees("be1gun")
	w.press("\x1b")
	w.sees("INTERRUPTED", emptyPrompt)
	w.press("and now?\r")
	w.sees("Still here.")
	if last := server.requests()[1]; !strings.Contains(last, "the first task") || !strings.Contains(last, "interrupted") {
		t.Errorf("the conversation was not kept: %s", last)
	}
}

func TestDashboardResizesTheRunningCommand(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	w, _ := u.pairing()
	w.press("!while sleep 0.1; do stty size; done\r")
	w.sees("10 88")
	w.press("\x14")
	w.sees("30 88")
}

func TestDashboardEditsThePromptInAnEditorThatIsNotTheWorkspaces(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	for dir, text := range map[string]string{u.path("bin"): "planted", filepath.Join(u.home, "bin"): "edited"} {
		u.write(filepath.Join(dir, "my-editor"), "#!/bin/sh\necho ' "+text+"' >> \"$2\"\n")
		if err := os.Chmod(filepath.Join(dir, "my-editor"), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	u.env = append(u.env, "EDITOR=my-editor --wait", "PATH="+u.path("bin")+":"+u.home+"/bin:"+os.Getenv("PATH"))
	w, _ := u.pairing()
	w.press("draft\x07")
	w.sees("❯ draft edited")
}

func TestDashboardReadsAPromptThatAWindowsEditorSaved(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	saved := filepath.Join(u.home, "utf-16")
	u.write(saved, "\xff\xfeo\x00n\x00e\x00\r\x00\n\x00t\x00w\x00o\x00\r\x00\n\x00")
	u.env = append(u.env, "EDITOR=cp "+saved)
	w, _ := u.pairing()
	w.press("\x07")
	w.sees("❯ one ", "   two ")
}

func TestDashboardFirstRunAsksForAModelAndSavesIt(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	server := newModelServer(t, say("Hello from the server."))
	w := u.openWindow(80, 24)
	w.sees("Connect a model")
	w.press("llama.cpp\r")
	w.sees("Base URL")
	const eraseLine = "\x15"
	w.press(eraseLine + "my-model\r" + eraseLine + server.url + "\r" + eraseLine + "\r")
	w.sees(emptyPrompt, "my-model")
	w.press("hello\r")
	w.sees("Hello from the server.")
	w.press("/quit\r")
	w.checkRestored()

	again := u.openWindow(80, 24)
	again.sees(emptyPrompt, "my-model")
}

func TestDashboardWarnsANewSessionOfSettingsThatAreIgnoredByThen(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	w, _ := u.pairing()
	u.write(".proofcage.toml", "env.pass = [\"TOKEN\"]\n")
	w.press("/new\r")
	w.sees("! .proofcage.toml is not trusted")
}

func TestDashboardRestoresTheTerminalOnEveryWayOut(t *testing.T) {
	t.Parallel()
	signal := func(s syscall.Signal) func(*terminalWindow) {
		return func(w *terminalWindow) { _ = w.cmd.Process.Signal(s) }
	}
	for name, leave := range map[string]func(*terminalWindow){
		"quit":    func(w *terminalWindow) { w.press("/quit\r") },
		"ctrl+c":  func(w *terminalWindow) { w.press("\x03\x03") },
		"ctrl+d":  func(w *terminalWindow) { w.press("\x04\x04") },
		"SIGINT":  signal(syscall.SIGINT),
		"SIGTERM": signal(syscall.SIGTERM),
		"SIGHUP":  signal(syscall.SIGHUP),
		"SIGQUIT": signal(syscall.SIGQUIT),
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			w, _ := u.pairing()
			leave(w)
			w.checkRestored()
			if !strings.Contains(u.stateFiles(), `"session_end"`) {
				t.Error("the session was not ended")
			}
		})
	}
}

func TestDashboardClosedAtAQuestionMeansNoWithOrWithoutASignal(t *testing.T) {
	t.Parallel()
	for _, controlling := range []bool{true, false} {
		u := newUser(t)
		u.write("kept/a.txt", "a\n")
		u.use(newModelServer(t, runCommand("rm -rf kept")))
		w := u.launchInWindow(80, 24, controlling, "tidy up")
		w.sees("Rehearsed")
		if err := w.master.Close(); err != nil {
			t.Fatal(err)
		}
		w.awaitExit()
		if !u.has("kept/a.txt") || !strings.Contains(u.stateFiles(), `"session_end"`) {
			t.Errorf("the files are gone, or the session was not ended:\n%s", u.stateFiles())
		}
	}
}

func TestDashboardResumesFromThePickerAndReplays(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	w, _ := u.pairing(runCommand("echo out$((1))put"), say("The first reply."))
	w.press("a memorable task\r")
	w.sees("The first reply.", emptyPrompt)
	u.openWindow(140, 40, "resume").sees("sessions are all running")
	w.press("/quit\r")
	w.awaitExit()

	resumed := u.openWindow(140, 40, "resume")
	resumed.sees("a memorable task")
	resumed.press("\r")
	resumed.sees("The first reply.", "Resumed")
	resumed.press("/quit\r")
	resumed.awaitExit()

	sessions, err := os.ReadDir(filepath.Join(u.home, ".local/state/proofcage/sessions"))
	if err != nil || len(sessions) != 1 {
		t.Fatalf("sessions: %v, %v", sessions, err)
	}
	replay := u.openWindow(140, 40, "replay", sessions[0].Name())
	replay.sees("REPLAY")
	replay.press("G")
	replay.sees("at the end", "The first reply.", "out1put")
	replay.press("q")
	replay.checkRestored()
}
