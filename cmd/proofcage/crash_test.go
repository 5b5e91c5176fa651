package main

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/proofcage/proofcage/loop/event"
)

// marker is a command that leaves one line each time that it runs.
func marker(n int) string { return fmt.Sprintf("echo %d >> ran.txt", n) }

func decodeEvents(t *testing.T, lines string) (events []event.Event) {
	t.Helper()
	for line := range strings.Lines(lines) {
		var e event.Event
		if err := json.Unmarshal([]byte(line), &e); err != nil {
			t.Fatalf("%v: %s", err, line)
		}
		events = append(events, e)
	}
	return events
}

// checkRanAsLogged holds the commands that ran against those in the logs: none
// ran twice or unlogged, and each that started has exactly one result.
func checkRanAsLogged(t *testing.T, ran string, logs ...string) (unknown int) {
	t.Helper()
	runs := map[string]int{}
	for field := range strings.FieldsSeq(ran) {
		n, _ := strconv.Atoi(field)
		runs[marker(n)]++
	}
	for _, log := range logs {
		titles, open := map[string]string{}, map[string]bool{}
		for _, e := range decodeEvents(t, log) {
			switch title := titles[e.CallID]; {
			case e.Call != nil:
				titles[e.CallID], _, _ = strings.Cut(e.Call.Title, ";")
			case e.Type == event.CallStarted:
				open[e.CallID] = true
			case e.Type == event.CallEnded && open[e.CallID]:
				if e.Result.Status == event.StatusUnknown {
					unknown++
				}
				if runs[title] > 1 || runs[title] == 0 && e.Result.Status == "ok" {
					t.Errorf("%q ended as %s, and ran %d times", title, e.Result.Status, runs[title])
				}
				delete(runs, title)
				delete(open, e.CallID)
			}
		}
		if len(open) > 0 {
			t.Errorf("calls without a result: %v", open)
		}
	}
	if len(runs) > 0 {
		t.Errorf("these ran and are in no log: %v", runs)
	}
	return unknown
}

// PROOFCAGE_KILLS=200 makes this the long run.
func TestASessionKilledAtAnyMomentResumesWithNothingLostOrRepeated(t *testing.T) {
	kills, err := strconv.Atoi(cmp.Or(os.Getenv("PROOFCAGE_KILLS"), "15"))
	if err != nil {
		t.Fatalf("PROOFCAGE_KILLS: %v", err)
	}
	u := newUser(t)
	u.write(".proofcage.toml", "[verify]\ntests = [\"test -s ran.txt\"]\n")
	u.use(newModelServerFunc(t, func(n int, _ string) reply {
		if n%4 == 3 {
			return say("Done.")
		}
		return runCommand(marker(n))
	}))
	logOf := func(id string) string {
		return u.read(filepath.Join(u.home, ".local/state/proofcage/sessions", id, "log.jsonl"))
	}
	var logs []string
	var id string
	arguments := func() []string {
		if id == "" {
			return []string{"run", "--json", "count"}
		}
		return []string{"run", "--json", "--resume", id, "go on"}
	}
	// finish runs to the end, and so tells over how long a time to spread the kills.
	finish := func() time.Duration {
		began := time.Now()
		out, stderr, code := u.run(arguments()...)
		took := time.Since(began)
		if code != 0 {
			t.Fatalf("exit code %d: %s%s", code, out, stderr)
		}
		events := decodeEvents(t, out)
		logs, id = append(logs, logOf(events[len(events)-1].Session)), ""
		return took
	}

	random := rand.New(rand.NewPCG(7, 7))
	for span, killed, inSession := finish(), 0, 0; killed < kills; {
		var out, stderr bytes.Buffer
		run := u.command(arguments()...)
		run.Stdout, run.Stderr = &out, &stderr
		if err := run.Start(); err != nil {
			t.Fatal(err)
		}
		timer := time.AfterFunc(time.Duration(random.Int64N(int64(span))), func() { _ = run.Process.Kill() })
		_ = run.Wait()
		if timer.Stop(); run.ProcessState.ExitCode() > 0 {
			t.Fatalf("a resume failed with %v: %s%s", run.ProcessState, &out, &stderr)
		}
		acknowledged := out.String()[:strings.LastIndexByte(out.String(), '\n')+1]
		if id == "" && acknowledged == "" {
			continue
		} else if id == "" {
			id = decodeEvents(t, acknowledged)[0].Session
		}
		if !strings.Contains(logOf(id), acknowledged) {
			t.Fatalf("the log lacks some of\n%s", acknowledged)
		}
		if out, stderr, code := u.run("log", "verify", id); code != 0 {
			t.Fatalf("after a kill: %s%s", out, stderr)
		}
		if run.ProcessState.ExitCode() < 0 {
			killed, inSession = killed+1, inSession+1
		}
		if inSession == 10 || killed == kills {
			span, inSession = finish(), 0
		}
	}
	unknown := checkRanAsLogged(t, u.read("ran.txt"), logs...)
	t.Logf("%d kills, of which %d left a call unknown", kills, unknown)
}

func TestACallCutShortByAKillIsUnknownAndItsSessionHasOneWriter(t *testing.T) {
	u := newUser(t)
	server := newModelServer(t, runCommand("echo before > step.txt"), runCommand(marker(1)+"; sleep 600"))
	u.use(server)
	run := u.command("run", "count")
	if err := run.Start(); err != nil {
		t.Fatal(err)
	}
	defer run.Process.Kill() //nolint:errcheck // it is already dead unless the test failed
	awaitFile(t, u.path("ran.txt"))
	for _, second := range [][]string{{"run", "--resume", "last", "again"}, {"undo"}, {"log", "delete", "last"}} {
		if _, stderr, code := u.run(second...); code == 0 || !strings.Contains(stderr, "quit") {
			t.Errorf("%v on a running session: exit code %d, %s", second, code, stderr)
		}
	}
	_ = run.Process.Kill()
	_ = run.Wait()

	out, _, _ := u.run("run", "--json", "--resume", "last", "go on")
	requests := server.requests()
	if !strings.Contains(out, `"status":"unknown"`) || !strings.Contains(requests[len(requests)-1], "unknown") || u.read("ran.txt") != "1\n" {
		t.Fatalf("ran.txt is %q after\n%s", u.read("ran.txt"), out)
	}
	if out, stderr, _ := u.run("undo"); !strings.Contains(out, "step 2") || !strings.Contains(out, "cut short") || u.has("ran.txt") {
		t.Fatalf("the killed call is no step: %s%s", out, stderr)
	}
	if out, stderr, _ := u.run("undo"); !strings.Contains(out, "step 1") {
		t.Fatalf("the undo history is gone: %s%s", out, stderr)
	}
}

// awaitFile waits until a file that the pattern names has content.
func awaitFile(t *testing.T, pattern string) {
	t.Helper()
	filled := func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && info.Size() > 0
	}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if paths, _ := filepath.Glob(pattern); slices.ContainsFunc(paths, filled) {
			return
		}
	}
	t.Fatalf("%s did not appear", pattern)
}

// The small disk is a tmpfs in a mount namespace of the test's own.
func TestAFullDiskStopsTheSessionCleanlyAndItResumesWhenThereIsRoom(t *testing.T) {
	needTool(t, "unshare")
	const script = `
		mkdir -p "$XDG_STATE_HOME/proofcage" && mount -t tmpfs -o "size=$1" small "$XDG_STATE_HOME/proofcage" || exit
		proofcage() { setpriv --ambient-caps=-all --inh-caps=-all proofcage "$@"; }
		proofcage run --json count > "$HOME/first" 2> "$HOME/stderr"
		echo "first $?"
		mount -o remount,size=64m "$XDG_STATE_HOME/proofcage"
		proofcage log verify last > /dev/null
		echo "verify $?"
		proofcage run --resume last 'the room is back' > /dev/null
		echo "resume $?"
		proofcage log verify last > /dev/null && proofcage log show --json last > "$HOME/log"`
	// Each runs out of room at another write: an output, an entry, a checkpoint.
	for name, rest := range map[string]string{
		"output":     "; head -c 90000 /dev/urandom | od -x",
		"entry":      "; : " + strings.Repeat("x", 30_000),
		"checkpoint": "; head -c 90000 /dev/urandom > data",
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			u.write(".proofcage.toml", "[verify]\ntests = [\"test -s ran.txt\"]\n")
			u.use(newModelServerFunc(t, func(n int, body string) reply {
				if strings.Contains(body, "the room is back") || n > 50 {
					return say("Done.")
				}
				return runCommand(marker(n) + rest)
			}))
			arguments := []string{"--mount", "bash", "-c", script, "-", "600k"}
			if os.Geteuid() != 0 {
				arguments = append([]string{"--map-current-user", "--keep-caps"}, arguments...)
			}
			shell := exec.Command("unshare", arguments...)
			shell.Dir, shell.Env = u.work, u.env
			out, err := shell.CombinedOutput()
			if err != nil || string(out) != "first 6\nverify 0\nresume 0\n" {
				t.Fatalf("%v\n%s\n%s", err, out, u.read(u.home+"/stderr"))
			}
			first, stderr := decodeEvents(t, u.read(u.home+"/first")), u.read(u.home+"/stderr")
			last := first[len(first)-1]
			if last.Type != event.SessionEnd || last.Outcome != event.OutcomeError || strings.Count(stderr, "\n") != 1 || !strings.Contains(stderr, "no space left") {
				t.Errorf("it ended with %+v and said %q", last, stderr)
			}
			checkRanAsLogged(t, u.read("ran.txt"), u.read(u.home+"/log"))
		})
	}
}
