package main

import (
	"bufio"
	"net"
	"strings"
	"syscall"
	"testing"
)

func TestAnUnreachableServerIsOneLineAndExitCode6(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	address := listener.Addr().String()
	listener.Close()

	_, stderr, code := newUser(t).run("run", "-m", "any", "--base-url", "http://"+address+"/v1", "a task")
	if code != 6 || strings.Count(stderr, "\n") != 1 || !strings.Contains(stderr, address) {
		t.Errorf("exit code %d, stderr:\n%s", code, stderr)
	}
}

func TestASignalInterruptsARunAndClosesItsRecord(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.use(newModelServer(t, runCommand("sleep 300")))
	cmd := u.command("run", "--json", "a task")
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	var last string
	lines := bufio.NewScanner(stdout)
	for lines.Buffer(nil, 1<<20); lines.Scan(); {
		if last = lines.Text(); strings.Contains(last, `"type":"call_start"`) {
			_ = cmd.Process.Signal(syscall.SIGINT)
		}
	}
	_ = cmd.Wait()
	if code := cmd.ProcessState.ExitCode(); code != 130 || !strings.Contains(last, `"type":"session_end"`) || !strings.Contains(last, `"outcome":"interrupted"`) {
		t.Errorf("exit code %d, last event %s", code, last)
	}
	if stdout, stderr, code := u.run("log", "verify", "last"); code != 0 {
		t.Errorf("log verify: %s%s", stdout, stderr)
	}
}
