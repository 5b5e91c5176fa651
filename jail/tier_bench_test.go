package jail

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/proofcage/proofcage/jail/internal/microvm"
)

// cold does all that `proofcage exec` does: it opens a jail, runs one command and closes it.
func (s *site) cold(argv ...string) func() {
	s.Once = true
	return func() {
		s.jailed(argv...)()
		s.close()
	}
}

// BenchmarkGVisorStart compares a cold start with runsc's own. The target is 1.3.
func BenchmarkGVisorStart(b *testing.B) {
	s := benchSite(b).in(TierGVisor)
	compare(b, "x-engine", 21, 50*time.Millisecond, s.cold("true"), s.bare("runsc", "--rootless", "--ignore-cgroups", "--network=none", "do", "/bin/true"))
}

// BenchmarkMicroVMStart compares a cold start with the same machine and kernel,
// outside any jail and with an init that only runs the command. The target is 1.3.
func BenchmarkMicroVMStart(b *testing.B) {
	s := benchSite(b).in(TierMicroVM)
	kernel, err := microvm.FindKernel(s.Kernel, "")
	s.must(err)
	images, err := microvm.NewBoot(kernel, buildFixture(b, "bareinit", "CGO_ENABLED=0"))
	s.must(err)
	defer images.Close()
	compare(b, "x-engine", 5, 50*time.Millisecond, s.cold("true"), func() {
		console, far, err := socketPair()
		s.must(err)
		defer console.Close()
		qemu := exec.Command(microvm.Program, microvm.Machine{Root: "/usr", Memory: s.Limits.Memory}.Args()...)
		qemu.Stdin, qemu.Stdout, qemu.ExtraFiles = far, far, []*os.File{images.Kernel, images.Initramfs}
		s.must(qemu.Run())
		far.Close()
		if said, _ := io.ReadAll(console); !strings.Contains(string(said), "true exited 0") {
			b.Fatalf("the bare machine said: %s", said)
		}
	})
}

// BenchmarkWASIStart runs a module whose compiled code is cached, against a cold namespace jail.
func BenchmarkWASIStart(b *testing.B) {
	run := benchSite(b).in(TierWASI).cold(buildModule(b))
	run()
	compare(b, "x-namespace", 21, 20*time.Millisecond, run, benchSite(b).cold("true"))
}

// BenchmarkBootedAhead is what a command waits for in a session, against a cold start.
func BenchmarkBootedAhead(b *testing.B) {
	for tier, rest := range map[Tier]time.Duration{TierGVisor: 400 * time.Millisecond, TierMicroVM: 8 * time.Second} {
		b.Run(string(tier), func(b *testing.B) {
			// The rest stands for a model's turn.
			compare(b, "x-cold", 3, rest, benchSite(b).in(tier).jailed("true"), benchSite(b).in(tier).cold("true"))
		})
	}
}

// BenchmarkGoTest links and runs the test of a small package, with every dependency cached.
func BenchmarkGoTest(b *testing.B) {
	for tier, rounds := range map[Tier]int{TierNamespace: 7, TierGVisor: 3, TierMicroVM: 1} {
		b.Run(string(tier), func(b *testing.B) {
			s := benchSite(b).in(tier)
			s.warmGo()
			s.write("~/.config/go/telemetry/mode", "off", "go.mod", "module example.com/small\n",
				"small_test.go", "package small\n\nimport \"testing\"\n\nfunc TestName(t *testing.T) { t.Log(t.Name()) }\n")
			test := []string{"go", "test", "-count=1", "-vet=off", "."}
			s.bare(test...)()
			compare(b, "x-bare", rounds, 400*time.Millisecond, s.jailed(test...), s.bare(test...))
		})
	}
}
