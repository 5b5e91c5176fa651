package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
)

func TestExecIsInteractiveOnATerminalAndRestoresIt(t *testing.T) {
	command := newUser(t).command("exec", "--", "bash", "-c",
		`trap 'stty size' WINCH; trap 'exit 7' INT; stty size; read -r word; echo "got $word"; while :; do sleep 0.05; done`)
	terminal, err := pty.StartWithSize(command, &pty.Winsize{Cols: 90, Rows: 33})
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	defer time.AfterFunc(time.Minute, func() { _ = command.Process.Kill() }).Stop()
	lines := bufio.NewScanner(terminal)
	see := func(text string) {
		t.Helper()
		for !strings.Contains(lines.Text(), text) {
			if !lines.Scan() {
				t.Fatalf("%q never showed", text)
			}
		}
	}
	see("33 90")
	_, _ = io.WriteString(terminal, "word\r")
	see("got word")
	_ = pty.Setsize(terminal, &pty.Winsize{Cols: 70, Rows: 20})
	see("20 70")
	_, _ = io.WriteString(terminal, "\x03")
	if _ = command.Wait(); command.ProcessState.ExitCode() != 7 {
		t.Errorf("Ctrl+C gave %v", command.ProcessState)
	}
	if modes, err := unix.IoctlGetTermios(int(terminal.Fd()), unix.TCGETS); err != nil || modes.Lflag&unix.ECHO == 0 {
		t.Errorf("the terminal was left raw: %v", err)
	}
}

func TestCommandsDieWithAKilledSupervisor(t *testing.T) {
	u := newUser(t)
	u.write(".env", "A=secret")
	duration := fmt.Sprintf("300.%09d", rand.IntN(1e9))
	awaitSleepers := func(want int) {
		t.Helper()
		for deadline, count := time.Now().Add(time.Minute), -1; count != want; time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("%d processes, want %d", count, want)
			}
			count = 0
			paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
			for _, path := range paths {
				if line, _ := os.ReadFile(path); bytes.HasPrefix(line, []byte("sleep\x00"+duration)) {
					count++
				}
			}
		}
	}
	command := u.command("exec", "--", "sh", "-c", "setsid sleep $0 & sleep $0", duration)
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	awaitSleepers(2)
	_ = command.Process.Kill()
	_ = command.Wait()
	awaitSleepers(0)
	if stdout, stderr, code := u.run("exec", "ls", "-A"); stdout != ".env\n" || code != 0 {
		t.Errorf("the next command gave %q, %q, %d", stdout, stderr, code)
	}
}
