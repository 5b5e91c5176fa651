package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
)

func TestVerifyWatchesUntilItIsInterrupted(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write(".proofcage.toml", "[verify]\ntests = ['echo ran >>log; test -e done']\n")
	// Neither the log nor the report may count as a change.
	cmd := u.command("verify", "--watch", "--json", "--junit", "report.xml")
	out, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Process.Kill() })
	verdicts := json.NewDecoder(out)
	for _, want := range []string{"failed", "verified"} {
		var got struct{ Outcome string }
		if err := verdicts.Decode(&got); err != nil || got.Outcome != want {
			t.Fatalf("got %q, %v; want %s", got.Outcome, err, want)
		}
		if want == "failed" {
			time.Sleep(time.Second) // Room for a verdict that should not come.
			u.write("done", "")
		}
	}
	_ = cmd.Process.Signal(os.Interrupt)
	if _ = cmd.Wait(); cmd.ProcessState.ExitCode() != 130 {
		t.Fatalf("it ended with %v", cmd.ProcessState)
	}
}

func TestVerifyShowsProgressOnATerminal(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write(".gitignore", "seen\n")
	u.write(".proofcage.toml", "[verify]\ntimeout = '1m'\ntests = ['echo ok 1; while [ ! -e seen ]; do sleep 0.02; done']\n")
	cmd := u.command("verify")
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 120})
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	screen := bufio.NewReader(terminal)
	for frame := ""; !strings.Contains(frame, "1 passed, 0 failed"); {
		if frame, err = screen.ReadString('\r'); err != nil {
			t.Fatalf("no counts were shown: %v", err)
		}
	}
	u.write("seen", "")
	rest, _ := io.ReadAll(screen)
	if err := cmd.Wait(); err != nil || !strings.Contains(string(rest), "verified: 1 test passed") {
		t.Fatalf("%v: %q", err, rest)
	}
}

func TestVerifyReachesOnlyAllowedHosts(t *testing.T) {
	t.Parallel()
	needTool(t, "curl")
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok 1") }))
	defer server.Close()
	host := server.Listener.Addr().String()
	u := newUser(t)
	u.write(".proofcage.toml", fmt.Sprintf("[verify]\ntests = [\"curl -fsS --noproxy '' %s\"]\n", server.URL))
	if out, errs, code := u.run("verify"); code != 3 || !strings.Contains(out, "needs "+host) {
		t.Fatalf("exit %d: %s%s", code, out, errs)
	}
	if out, errs, code := u.run("verify", "--allow-host", host); code != 0 {
		t.Fatalf("exit %d: %s%s", code, out, errs)
	}
}

func TestWhatInitWritesLoadsWithItsCommentsTakenAway(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write(`it's "odd"/Makefile`, "test:\n\t@echo ok 1\n")
	written, _, _ := u.run("init", "--print")
	settings := regexp.MustCompile(`(?m)^# (\w+ = |\[\[|\]|  ")`).ReplaceAllString(written, "$1")
	u.write(".proofcage.toml", settings)
	if _, errs, code := u.run("init", "--print"); code != 0 || errs != "" || !strings.Contains(settings, "\ntests = [\n  \"cd ") {
		t.Fatalf("exit %d: %s\n%s", code, errs, settings)
	}
}

// BenchmarkVerify compares `proofcage verify` with the same tools run bare, on a
// suite that computes for several seconds. The target is 1.10.
func BenchmarkVerify(b *testing.B) {
	u := newUser(b)
	u.write("go.mod", "module example.com/work\n\ngo 1.22\n")
	for p := range 4 {
		u.write(fmt.Sprintf("p%d/p.go", p), "package p\n\nfunc Mix(n int) (x uint64) {\n\tfor i := range n {\n\t\tx = x*31 + uint64(i) ^ x>>7\n\t}\n\treturn x\n}\n")
		tests := "package p\n\nimport \"testing\"\n"
		for i := range 100 {
			tests += fmt.Sprintf("\nfunc Test%d(t *testing.T) {\n\tif Mix(12_000_000) == 0 {\n\t\tt.Fail()\n\t}\n}\n", i)
		}
		u.write(fmt.Sprintf("p%d/p_test.go", p), tests)
	}
	timed := func(cmd *exec.Cmd) float64 {
		cmd.Dir, cmd.Env = u.work, u.env
		began := time.Now()
		if out, err := cmd.CombinedOutput(); err != nil {
			b.Fatalf("%v: %s", err, out)
		}
		return time.Since(began).Seconds()
	}
	for b.Loop() {
		var bare, ratios []float64
		for range 6 {
			bare = append(bare, timed(exec.Command("sh", "-c", "go build ./... && go vet ./... && go test -count=1 ./...")))
			ratios = append(ratios, timed(u.command("verify"))/bare[len(bare)-1])
		}
		// The first pair warms the caches.
		b.ReportMetric(slices.Sorted(slices.Values(bare[1:]))[2], "bare-s")
		b.ReportMetric(slices.Sorted(slices.Values(ratios[1:]))[2], "x-bare")
	}
}
