package jail

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// buildFixture compiles a program of testdata, outside the workspace.
func buildFixture(t testing.TB, name string, env ...string) string {
	t.Helper()
	program := filepath.Join(t.TempDir(), name)
	build := exec.Command("go", "build", "-ldflags=-s -w", "-o", program, "./testdata/"+name)
	build.Env = append(os.Environ(), env...)
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return program
}

func buildModule(t testing.TB) string {
	return buildFixture(t, "wasiguest", "GOOS=wasip1", "GOARCH=wasm")
}

func TestConformanceOfWASI(t *testing.T) {
	module, base := buildModule(t), newSite(t)
	base.Limits.Memory = 64 << 20
	base.Environ = append(base.Environ, "HOST_ONLY=1")
	base.write("in.txt", "content", "sub/near.txt", "near", "~/.ssh/id_ed25519", fakeSecret, "private.txt", fakeSecret, "script", "#!/bin/sh\n")
	base.Hide = []string{base.path("private.txt")}
	base.onHost("git init -q; ln -s /etc/passwd absolute; ln -s ../../../../../../../../etc up; ln -s /tmp/made dangling; ln -s in.txt inner")
	base.open()
	run := func(s *site, spec Spec, args ...string) Result {
		spec.Tier, spec.Argv = TierWASI, append([]string{module}, args...)
		process, err := s.box.Start(s.Context(), spec)
		s.must(err)
		return process.Wait()
	}

	base.within(t, "streams, environment and exit code", func(s *site) {
		spec := Spec{Streams: Pipes, Stdin: strings.NewReader("piped"), Env: []string{"GIVEN=yes"}}
		r := run(s, spec, "input", "", "getenv", "GIVEN", "getenv", "HOST_ONLY", "complain", "apart", "exit", "7")
		s.expect(r, StatusFailed)
		s.equal(r.Stdout+"|"+r.Stderr, "piped\nyes\n\ndone\n|apart")
		if r.ExitCode != 7 || r.CPUMillis == 0 || r.PeakMemoryBytes == 0 {
			s.Errorf("got %+v", r)
		}
	})
	base.within(t, "the workspace is open", func(s *site) {
		s.equal(s.quiet(run(s, Spec{Dir: "sub"}, "read", "near.txt", "read", s.path("inner"), "write", "out.txt")), "near\ncontent\nwritten\n")
		s.equal(s.read("sub/out.txt"), "from the module")
	})
	base.within(t, "nothing else is open, by name or by link", func(s *site) {
		r := run(s, Spec{}, "read", "/etc/passwd", "read", "absolute", "read", "up/passwd", "list", "up/", "write", "dangling",
			"read", s.path("~/.ssh/id_ed25519"), "write", ".git/hooks/pre-commit")
		s.equal(r.Stdout, strings.Repeat("refused\n", 7))
	})
	base.within(t, "a masked file raises its alert", func(s *site) {
		r := run(s, Spec{}, "read", "private.txt")
		s.equal(r.Stdout, "refused\n")
		s.expect(r, StatusOK, AlertPath+" private.txt")
	})
	base.within(t, "ReadOnly and Overlay keep the workspace", func(s *site) {
		s.equal(s.quiet(run(s, Spec{ReadOnly: true}, "write", "new")), "refused\n")
		s.equal(s.quiet(run(s, Spec{Overlay: &Overlay{}}, "write", "new")), "written\n")
		s.equal(s.read("new"), "(absent)")
	})
	base.within(t, "memory and time are limited", func(s *site) {
		s.quiet(run(s, Spec{}, "allocate", "16"))
		s.expect(run(s, Spec{}, "allocate", "128"), StatusOutOfMemory, AlertMemory+" 64 MiB")
		s.expect(run(s, Spec{Timeout: time.Second}, "spin", ""), StatusTimeout)
	})
	base.within(t, "what is no module is an error", func(s *site) {
		for _, program := range []string{"bash", "script", "/bin/sh", "sub"} {
			if _, err := s.box.Start(s.Context(), Spec{Tier: TierWASI, Argv: []string{program}}); err == nil || !strings.Contains(err.Error(), "only WebAssembly") {
				s.Errorf("%s: got %v", program, err)
			}
		}
		if _, err := s.box.Start(s.Context(), Spec{Tier: TierWASI, Argv: []string{"private.txt"}}); !errors.Is(err, ErrRefused) {
			s.Errorf("a masked file: got %v", err)
		}
	})
}
