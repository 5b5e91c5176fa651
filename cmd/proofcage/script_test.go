package main

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

type serverKey struct{}

// TestScripts runs testdata/script against the real binary. A script's files
// are its project, $HOME is a scratch folder elsewhere, and it has these commands:
//
//	model FILE       serve FILE's replies, one JSON object each:
//	                 {"say": "...", "calls": [{"tool": "...", "args": {...}}]}
//	request N        print the model's Nth request, counted from 1, or "last"
//	exits CODE CMD…  run a command and require its exit code
//	session          set $SESSION to the ID of the newest session
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			env.Vars = append(env.Vars, newUser(t).env...)
			env.Values[serverKey{}] = new(*modelServer)
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"model":   func(ts *testscript.TestScript, _ bool, args []string) { scriptModel(t, ts, args[0]) },
			"request": scriptRequest,
			"exits":   scriptExits,
			"session": scriptSession,
		},
	})
}

func scriptModel(t *testing.T, ts *testscript.TestScript, file string) {
	var replies []reply
	for decoder := json.NewDecoder(strings.NewReader(ts.ReadFile(file))); ; {
		var r reply
		err := decoder.Decode(&r)
		if errors.Is(err, io.EOF) {
			break
		}
		ts.Check(err)
		replies = append(replies, r)
	}
	server := newModelServer(t, replies...)
	*ts.Value(serverKey{}).(**modelServer) = server
	for _, pair := range server.env() {
		name, value, _ := strings.Cut(pair, "=")
		ts.Setenv(name, value)
	}
}

func scriptRequest(ts *testscript.TestScript, _ bool, args []string) {
	requests := (*ts.Value(serverKey{}).(**modelServer)).requests()
	n := len(requests)
	if args[0] != "last" {
		n, _ = strconv.Atoi(args[0])
	}
	if n < 1 || n > len(requests) {
		ts.Fatalf("the model got %d requests", len(requests))
	}
	_, err := io.WriteString(ts.Stdout(), requests[n-1]+"\n")
	ts.Check(err)
}

func scriptExits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

func scriptSession(ts *testscript.TestScript, _ bool, _ []string) {
	logs, err := filepath.Glob(filepath.Join(ts.Getenv("XDG_STATE_HOME"), "proofcage/sessions/*/log.jsonl"))
	ts.Check(err)
	var newest os.FileInfo
	for _, log := range logs {
		info, err := os.Stat(log)
		ts.Check(err)
		if newest == nil || info.ModTime().After(newest.ModTime()) {
			newest = info
			ts.Setenv("SESSION", filepath.Base(filepath.Dir(log)))
		}
	}
	if newest == nil {
		ts.Fatalf("there is no session")
	}
}
