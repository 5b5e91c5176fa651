package jail

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"
)

// sleeper is a sleep command that no other process on the machine has.
func sleeper() string { return fmt.Sprintf("sleep 300.%09d", rand.IntN(1e9)) }

func sleeping(command string) int { return hostProcesses(strings.ReplaceAll(command, " ", "\x00")) }

func TestStreamsAreWiredAsAsked(t *testing.T) {
	s := newSite(t)
	const script = `for fd in 0 1 2; do [ -t $fd ] && printf T || printf P; done; echo >/dev/stdout; echo err >/dev/stderr; exit 3`
	for streams, want := range map[Streams][2]string{
		SplitTerminals: {"TTT\n", "err\n"}, OneTerminal: {"TTT\nerr\n", ""}, Pipes: {"PPP\n", "err\n"},
	} {
		r := s.start(script, Spec{Streams: streams}).Wait()
		if [2]string{r.Stdout, r.Stderr} != want || r.ExitCode != 3 || r.Status != StatusFailed || r.Hint != "" {
			t.Errorf("streams %d: got %+v", streams, r)
		}
	}
}

func TestGivenInputIsNeitherEchoedNorCutBesideTerminals(t *testing.T) {
	s := newSite(t)
	input := strings.NewReader(strings.Repeat("\x03", 10_000))
	s.equal(s.quiet(s.start("[ -t 1 ] && wc -c >/dev/tty", Spec{Stdin: input}).Wait()), "10000\n")
}

func TestPipesAndArgumentsKeepEveryByte(t *testing.T) {
	s := newSite(t)
	input := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(input)
	var output bytes.Buffer
	s.quiet(s.start("printf %s '\xff\xfe'; cat", Spec{Streams: Pipes, Stdin: bytes.NewReader(input), Stdout: &output}).Wait())
	if !bytes.Equal(output.Bytes(), append([]byte("\xff\xfe"), input...)) {
		t.Errorf("%d bytes came back changed", output.Len())
	}
}

func TestAProgramThatCannotRunFailsAsInAShell(t *testing.T) {
	s := newSite(t)
	s.write("data", "text")
	for _, c := range []struct {
		spec Spec
		code int
		says string
	}{
		{Spec{Argv: []string{"no-such-program"}}, 127, "command not found"},
		{Spec{Argv: []string{"./data"}}, 126, "permission denied"},
		{Spec{Argv: []string{"true"}, Dir: "missing"}, 126, "cannot enter"},
	} {
		process, err := s.open().Start(t.Context(), c.spec)
		s.must(err)
		if r := process.Wait(); r.ExitCode != c.code || !strings.Contains(r.Stderr, c.says) {
			t.Errorf("%v: got %+v", c.spec.Argv, r)
		}
	}
	for _, argv := range [][]string{nil, {"echo", "a\x00b"}, {"echo", strings.Repeat("a", 200<<10)}} {
		if _, err := s.open().Start(t.Context(), Spec{Argv: argv}); err == nil {
			t.Errorf("%.20q started", argv)
		}
	}
	if r := s.run("kill -SEGV $$"); r.ExitCode != 139 {
		t.Errorf("a crash gave %+v", r)
	}
}

func TestNothingOutlivesACommand(t *testing.T) {
	s, sleep := newSite(t), sleeper()
	s.equal(s.ok("setsid "+sleep+" & (trap '' HUP TERM; "+sleep+" &); echo ok"), "ok\n")
	if sleeping(sleep) > 0 {
		t.Error("a process is left")
	}
}

func TestATimeoutEndsTheWholeTree(t *testing.T) {
	s, sleep := newSite(t), sleeper()
	r := s.start(sleep+" | cat", Spec{Timeout: 200 * time.Millisecond}).Wait()
	if r.Status != StatusTimeout || !r.TimedOut || r.ExitCode != 124 || sleeping(sleep) > 0 {
		t.Errorf("got %+v", r)
	}
}

func TestAnInterruptOrCloseEndsTheWholeTree(t *testing.T) {
	s := newSite(t)
	ctx, cancel := context.WithCancel(t.Context())
	for _, c := range []struct {
		ctx  context.Context
		stop func()
	}{{ctx, cancel}, {t.Context(), s.close}} {
		sleep := sleeper()
		process, err := s.open().Start(c.ctx, Spec{Argv: []string{"sh", "-c", sleep + " | cat"}})
		s.must(err)
		s.await("the command", func() bool { return sleeping(sleep) > 0 })
		c.stop()
		if r := process.Wait(); r.Status != StatusInterrupted || sleeping(sleep) > 0 {
			t.Errorf("got %+v", r)
		}
	}
}

func TestACommandCannotDisturbItsInit(t *testing.T) {
	for _, once := range []bool{false, true} {
		s := newSite(t)
		s.Once = once
		r := s.run(`for signal in $(seq 1 31); do kill -$signal 1; done
			cat /proc/1/environ; ls /proc/1/fd/ /proc/1/task/*/root/
			prlimit --pid 1 --nofile=0 && echo limited
			prlimit --pid $$ --nofile=99 && ulimit -n`)
		s.equal(r.Stdout, "99\n")
		s.expect(r, StatusOK, AlertSyscall+" prlimit64 (of the jail's init)")
	}
}

func TestAWaitForInputShowsAndCanBeAnswered(t *testing.T) {
	s := newSite(t)
	s.withTools("python3", "node")
	for _, script := range []string{
		`read -s x </dev/tty; echo got $x`,
		`python3 -c 'import readline; print("got", input())'`,
		`node -e 'process.stdin.once("data", d => { console.log("got", String(d)); process.exit() })'`,
	} {
		process := s.start(script, Spec{Streams: OneTerminal})
		s.await("the wait to show", func() bool { return process.Usage().AwaitingInput })
		_, err := io.WriteString(process, "word\n")
		s.must(err)
		if output := s.quiet(process.Wait()); !strings.Contains(output, "got word") {
			t.Errorf("%s: got %q", script, output)
		}
	}
}

func TestAnUnattendedWaitForInputEndsEarlyAndASleepDoesNot(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	sleeps := s.start("sleep 2.5 | cat", Spec{Unattended: true})
	r := s.start("read -s x </dev/tty", Spec{Unattended: true, Timeout: time.Minute}).Wait()
	s.expect(r, StatusFailed)
	s.hints(r, "waited for input")
	s.quiet(sleeps.Wait())
}

func TestTheTerminalFollowsAResize(t *testing.T) {
	s := newSite(t)
	var screen transcript
	process := s.start("stty size; read; stty size", Spec{Size: Size{Cols: 100, Rows: 30}, Stdout: &screen})
	s.await("the first size", screen.has("30 100"))
	s.must(process.Resize(Size{Cols: 61, Rows: 17}))
	_, err := io.WriteString(process, "\n")
	s.must(err)
	s.equal(s.quiet(process.Wait()), "30 100\n\n17 61\n")
}

func TestOutputBecomesPlainText(t *testing.T) {
	s := newSite(t)
	s.equal(s.ok(`printf '\r%s' $(seq 5000)`), "5000")
	s.equal(s.ok(`printf '\033[2J\033]52;c;eA==\a\0\377'`), string(utf8.RuneError))
}

func TestAFloodIsCutToHeadAndTail(t *testing.T) {
	s := newSite(t)
	r := s.start("echo first; yes | head -c 100000000; echo last", Spec{Streams: Pipes}).Wait()
	note := r.Stdout[strings.Index(r.Stdout, "["):strings.Index(r.Stdout, "]")] + "]\n"
	var left int
	_, err := fmt.Sscanf(note, "[... %d bytes", &left)
	s.must(err)
	if !r.Truncated || !strings.HasPrefix(r.Stdout, "first\ny\n") || !strings.HasSuffix(r.Stdout, "y\nlast\n") ||
		len(r.Stdout) > 40<<10 || left+len(r.Stdout)-len(note) != 100000011 {
		t.Errorf("got %d bytes and %q", len(r.Stdout), note)
	}
}

func TestAReaderThatLeavesBreaksThePipe(t *testing.T) {
	s := newSite(t)
	reader, writer := io.Pipe()
	reader.Close()
	if r := s.start("yes", Spec{Streams: Pipes, Stdout: writer, Timeout: time.Minute}).Wait(); r.ExitCode != 141 {
		t.Errorf("got exit code %d", r.ExitCode)
	}
}

func TestGitNeedsNoPagerOrEditor(t *testing.T) {
	s := newSite(t)
	s.write("~/.gitconfig", "[user]\nname = Ada\nemail = ada@example.com\n[core]\npager = less\neditor = vi\n")
	s.onHost(`git init -q; git commit -q --allow-empty -m "$(seq 200)"`)
	s.equal(s.quiet(s.start(`git log >/dev/tty 2>&1 && touch a && git add -A && git commit -q --amend && echo done >&2`,
		Spec{WriteGit: true, Timeout: time.Minute}).Wait())[:6], "commit")
	s.equal(s.onHost("git status --porcelain --ignored; git log --format='%cn <%ce>' --name-only"), "Ada <ada@example.com>\n\na\n")
}

func TestCommandsShareTmpAndLoopbackWithEachOtherOnly(t *testing.T) {
	s := newSite(t)
	s.withTools("python3")
	name := fmt.Sprintf("proofcage-test-%d", rand.Int())
	s.ok("echo shared > /tmp/" + name)
	s.equal(s.ok("cat /tmp/"+name), "shared\n")
	if data, err := s.open().Temp().ReadFile(name); string(data) != "shared\n" {
		t.Errorf("Temp gave %q, %v", data, err)
	}
	if _, err := os.Stat("/tmp/" + name); err == nil {
		t.Error("the file is in the host's /tmp")
	}
	var screen transcript
	s.start(`python3 -c '
import socket
server = socket.create_server(("127.0.0.1", 8123)); print("up", flush=True)
while True:
    with server.accept()[0] as c: c.send(b"hello")'`, Spec{Stdout: &screen})
	s.await("the server", screen.has("up"))
	s.equal(s.ok("cat </dev/tcp/127.0.0.1/8123"), "hello")
	conn, err := s.open().Dial(t.Context(), 8123)
	s.must(err)
	defer conn.Close()
	data, _ := io.ReadAll(conn)
	s.equal(string(data), "hello")
	if _, err := s.open().Dial(t.Context(), 8124); err == nil {
		t.Error("a closed port answered")
	}
}

func TestManyCommandsRunAtOnceAndLeakNoDescriptor(t *testing.T) {
	s := newSite(t)
	count := func() int { entries, _ := os.ReadDir("/proc/self/fd"); return len(entries) }
	s.ok("true")
	s.close()
	before := count()
	s.open()
	var all sync.WaitGroup
	for i := range 24 {
		process := s.start(fmt.Sprint("echo ", i), Spec{Streams: Streams(i % 3)})
		all.Go(func() { s.equal(process.Wait().Stdout, fmt.Sprintln(i)) })
	}
	all.Wait()
	s.close()
	if after := count(); after > before {
		t.Errorf("%d descriptors before, %d after", before, after)
	}
}

func TestAJailForOneCommandRefusesASecond(t *testing.T) {
	s := newSite(t)
	s.Once = true
	s.equal(s.ok("echo one"), "one\n")
	if _, err := s.open().Start(t.Context(), Spec{Argv: []string{"true"}}); err == nil {
		t.Error("a second command started")
	}
}

func TestThePausedClockDoesNotRunOut(t *testing.T) {
	expired := make(chan struct{})
	c := newClock(time.Hour, func() { close(expired) })
	first, second := c.pause(), c.pause()
	c.left = time.Nanosecond
	first()
	first()
	select {
	case <-expired:
		t.Fatal("it ran out while held")
	case <-time.After(20 * time.Millisecond):
	}
	second()
	<-expired
}
