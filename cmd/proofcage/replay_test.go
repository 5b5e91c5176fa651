package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
)

func TestReplayTakesAStepThatUsedTheNetworkFromTheRecordAndStaysOffline(t *testing.T) {
	needTool(t, "curl")
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "download", requests.Add(1))
	}))
	defer server.Close()
	address := server.Listener.Addr().String()

	u := newUser(t)
	u.configure(fmt.Sprintf("[network]\nallow = [%q]\n", address))
	u.write(u.home+"/closed.toml", fmt.Sprintf("[[rule]]\ndecision = \"deny\"\nhost = %q\nreason = \"Not that one.\"\n", address))
	u.write("fetch.sh", "mkdir node_modules && curl -sS "+server.URL+" | tee node_modules/lib > lock.txt\n")
	u.use(newModelServer(t, runCommand("sh fetch.sh"), runCommand("cat lock.txt node_modules/lib > built.txt")))
	if out, stderr, _ := u.run("run", "build it"); u.read("built.txt") != "download 1\ndownload 1\n" {
		t.Fatalf("%s%s", out, stderr)
	}

	out, stderr, code := u.run("replay", "--execute", "last", "--config", u.home+"/closed.toml")
	want := regexp.MustCompile(`applied +step 1 .*\(it used the network\)\n +this policy would deny: .*Not that one.\nmatched +step 2 `)
	if code != 0 || !want.MatchString(out) || requests.Load() != 1 {
		t.Fatalf("exit code %d after %d requests:\n%s%s", code, requests.Load(), out, stderr)
	}
}

func TestAChangedRecordPlaysUnderAWarningAndExitsOne(t *testing.T) {
	u := newUser(t)
	u.use(newModelServer(t, say("The true reply.")))
	u.run("run", "--mode", "plan", "answer")
	log := u.inState("sessions/*/log.jsonl")[0]
	u.write(log, strings.Replace(u.read(log), "true reply", "fake reply", 1))

	w := u.openWindow(140, 40, "replay", "last")
	w.sees("this record cannot be trusted", "The fake reply.")
	w.press("q")
	if code := w.awaitExit(); code != 1 {
		t.Fatalf("exit code %d", code)
	}
}
