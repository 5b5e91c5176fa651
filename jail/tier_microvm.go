package jail

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/proofcage/proofcage/jail/internal/microvm"
	"github.com/proofcage/proofcage/jail/internal/mount"
)

const (
	kvmDevice = "/dev/kvm"
	// kvmPatience is several times what a boot with KVM should take. Under some
	// hypervisors the device opens, and the guest then hardly moves.
	kvmPatience = 4 * time.Second
	// forceEmulation, in the host's environment, keeps KVM from being tried.
	forceEmulation = "PROOFCAGE_ACCEL=tcg"
	// qemuThreads covers its processors and the workers of its file server.
	qemuThreads = 256
)

type microVMEngine struct {
	sandbox *sandbox
	program string
	images  *microvm.Boot
	// useKVM boots a guest with KVM to find out, the first time.
	useKVM func() bool
}

func openMicroVM(s *sandbox) (_ engine, err error) {
	e := &microVMEngine{sandbox: s}
	if e.program, err = findEngine(TierMicroVM, microvm.Program, microvm.ProgramFix); err != nil {
		return nil, err
	}
	kernel, err := microvm.FindKernel(s.options.Kernel, KernelDir(s.options.CacheDir))
	if err != nil {
		return nil, &missingTier{TierMicroVM, err.Error(), microvm.KernelFix}
	}
	if e.images, err = microvm.NewBoot(kernel, "/proc/self/exe"); errors.Is(err, microvm.ErrArchitecture) {
		return nil, &missingTier{TierMicroVM, err.Error(), "use --tier gvisor"}
	} else if err != nil {
		return nil, err
	}
	e.useKVM = sync.OnceValue(e.tryKVM)
	return e, nil
}

func (e *microVMEngine) boot(ctx context.Context, spec Spec) (*vessel, error) {
	return e.bootWith(ctx, spec, e.useKVM())
}

func (e *microVMEngine) bootWith(ctx context.Context, spec Spec, kvm bool) (*vessel, error) {
	limits := e.sandbox.options.Limits
	machine := microvm.Machine{Root: guestRoot, Memory: limits.Memory, KVM: kvm}
	l := launch{
		Spec:   Spec{Argv: append([]string{e.program}, machine.Args()...)},
		limits: Limits{Memory: machine.HostMemory(), Processes: qemuThreads, CPU: limits.CPU},
		files:  []*os.File{e.images.Kernel, e.images.Initramfs},
	}
	if kvm {
		l.mounts = []mount.Mount{{Kind: mount.Dir, Target: "/dev"}}
		for _, device := range []string{kvmDevice, "/dev/null", "/dev/urandom"} {
			l.mounts = append(l.mounts, mount.Mount{Source: device, Target: device})
		}
	}
	v, err := e.sandbox.bootVessel(ctx, l, spec)
	if err == nil {
		v.linux = true
	}
	return v, err
}

func (e *microVMEngine) tryKVM() bool {
	if slices.Contains(e.sandbox.options.Environ, forceEmulation) || unix.Access(kvmDevice, unix.R_OK|unix.W_OK) != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(e.sandbox.life, kvmPatience)
	defer cancel()
	v, err := e.bootWith(ctx, Spec{ReadOnly: true}, true)
	if err == nil {
		v.discard()
	}
	return err == nil
}

func (e *microVMEngine) describe() string {
	if e.useKVM() {
		return "QEMU with KVM"
	}
	return "QEMU with software emulation"
}

func (e *microVMEngine) close() { e.images.Close() }
