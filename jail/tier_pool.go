package jail

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/proofcage/proofcage/jail/internal/capture"
	"github.com/proofcage/proofcage/jail/internal/guest"
	"github.com/proofcage/proofcage/jail/internal/mount"
	"github.com/proofcage/proofcage/jail/internal/view"
)

const (
	// guestRoot is where an engine finds the view that it shows to its guest.
	guestRoot = view.EngineDir + "/root"
	// bootTimeout allows for software emulation on a busy machine.
	bootTimeout = 3 * time.Minute
)

// engine is a program that runs a guest with proofcage's agent in it.
type engine interface {
	// boot starts a guest with the view that spec asks for.
	boot(ctx context.Context, spec Spec) (*vessel, error)
	describe() string
	close()
}

// vessel is a guest that is ready for its one command.
type vessel struct {
	engine *confined
	agent  *guest.Client
	// linux is set if the guest's kernel is Linux, which measures and limits the command itself.
	linux bool
	// alert is where the engine's alerts go, once there is a command.
	alert atomic.Pointer[func(Alert)]
	// console waits for the engine's end and returns what it printed.
	console func() string
}

// exportSteps show the finished view again at guestRoot, without the kernel's
// file systems, through which a guest could reach the engine itself.
func exportSteps() []mount.Mount {
	steps := []mount.Mount{{Kind: mount.Dir, Target: view.EngineDir}, {Kind: mount.Rebind, Source: "/", Target: guestRoot, Writable: true}}
	for _, dir := range []string{"/proc", "/sys", "/dev", view.EngineDir} {
		steps = append(steps, mount.Mount{Kind: mount.Dir, Target: guestRoot + dir})
	}
	return steps
}

// bootVessel runs an engine in the namespace jail and waits for its agent. The
// engine gets the agent's socket as its stdin, and l.files after the standard three.
func (s *sandbox) bootVessel(ctx context.Context, l launch, spec Spec) (*vessel, error) {
	channel, far, err := socketPair()
	if err != nil {
		return nil, err
	}
	said, say, err := socketPair()
	if err != nil {
		far.Close()
		channel.Close()
		return nil, err
	}
	v := &vessel{console: collect(said)}
	l.ReadOnly, l.WriteGit, l.Overlay = spec.ReadOnly, spec.WriteGit, spec.Overlay
	l.dir, l.files, l.mounts = "/", append([]*os.File{far, say, say}, l.files...), append(exportSteps(), l.mounts...)
	l.alert = func(a Alert) {
		if alert := v.alert.Load(); alert != nil {
			(*alert)(a)
		}
	}
	running, err := s.confine(l)
	far.Close()
	say.Close()
	if err != nil {
		channel.Close()
		return nil, err
	}
	v.engine = running.(*confined)
	forget := context.AfterFunc(s.life, v.engine.kill)
	go func() {
		v.engine.wait()
		forget()
		channel.Close()
	}()

	ctx, cancel := context.WithTimeout(ctx, bootTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, v.engine.kill)()
	if v.agent, err = guest.Connect(channel); err != nil {
		v.discard()
		if ctx.Err() != nil {
			return nil, fmt.Errorf("%s did not start: %w", filepath.Base(l.Argv[0]), ctx.Err())
		}
		return nil, fmt.Errorf("%s did not start, so nothing ran: %s", filepath.Base(l.Argv[0]), v.console())
	}
	return v, nil
}

func socketPair() (near net.Conn, far *os.File, err error) {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	file, far := os.NewFile(uintptr(fds[0]), "agent"), os.NewFile(uintptr(fds[1]), "supervisor")
	defer file.Close()
	if near, err = net.FileConn(file); err != nil {
		far.Close()
	}
	return near, far, err
}

// collect drains an engine's messages. Their first lines name the cause of a failure.
func collect(from net.Conn) func() string {
	const shown = 400
	var buffer capture.Buffer
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer from.Close()
		_, _ = io.Copy(&buffer, from)
	}()
	return func() string {
		<-done
		text, _ := buffer.Text()
		if text = strings.Join(strings.Fields(text), " "); text == "" {
			return "it gave no reason"
		}
		return fmt.Sprintf("%.*s", shown, text)
	}
}

func (v *vessel) discard() ending {
	v.engine.kill()
	return v.engine.wait()
}

// pool keeps one guest of an engine booted ahead.
type pool struct {
	sandbox *sandbox
	engine  engine

	mutex sync.Mutex
	ahead *spareVessel
}

// spareVessel is a guest with the commonest view: no overlay, and git read-only.
type spareVessel struct {
	readOnly bool
	masks    []maskStamp
	abandon  context.CancelFunc
	// vessel is written until ready is closed, and stays nil after a failure.
	vessel *vessel
	ready  chan struct{}
}

func (p *pool) bootAhead(readOnly bool) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.ahead != nil || p.sandbox.options.Once {
		return
	}
	ctx, abandon := context.WithCancel(p.sandbox.life)
	next := &spareVessel{readOnly: readOnly, masks: p.sandbox.stampMasks(), abandon: abandon, ready: make(chan struct{})}
	p.ahead = next
	go func() {
		defer close(next.ready)
		// If this fails, the next command tries for itself and reports why.
		next.vessel, _ = p.engine.boot(ctx, Spec{ReadOnly: readOnly})
	}()
}

// take returns the guest that was booted ahead, if it still fits.
func (p *pool) take(ctx context.Context, spec Spec) *vessel {
	if spec.Overlay != nil || spec.WriteGit && !spec.ReadOnly {
		return nil
	}
	p.mutex.Lock()
	next := p.ahead
	p.ahead = nil
	p.mutex.Unlock()
	if next == nil {
		return nil
	}
	defer next.abandon()
	defer context.AfterFunc(ctx, next.abandon)()
	if next.readOnly != spec.ReadOnly {
		next.abandon()
	}
	if <-next.ready; next.vessel == nil {
		return nil
	}
	if next.readOnly != spec.ReadOnly || next.vessel.agent.Gone() || !slices.Equal(next.masks, p.sandbox.stampMasks()) {
		next.vessel.discard()
		return nil
	}
	return next.vessel
}

func (p *pool) launch(ctx context.Context, l launch) (_ execution, err error) {
	v := p.take(ctx, l.Spec)
	if v == nil {
		if v, err = p.engine.boot(ctx, l.Spec); err != nil {
			return nil, err
		}
	}
	running := p.sandbox.runInGuest(v, l)
	p.bootAhead(l.ReadOnly)
	return running, nil
}

// maskStamp tells whether the file under a mount is still the same one.
type maskStamp struct {
	mount.Mount
	inode         uint64
	born, changed unix.StatxTimestamp
}

// stampMasks notes what a command's masks would lie on now. A rename on the
// host, as when an editor saves, lifts a mask in a jail that is already running.
func (s *sandbox) stampMasks() (stamps []maskStamp) {
	for _, m := range slices.Concat(gitMounts(s.repo.Mounts()), s.view.Cover) {
		path := m.Target
		if !filepath.IsAbs(path) {
			path = filepath.Join(s.options.root(), path)
		} else if rest, ok := strings.CutPrefix(path, s.options.Workspace+"/"); ok {
			path = filepath.Join(s.options.root(), rest)
		}
		var stat unix.Statx_t
		// A file that is missing has the zero stamp.
		_ = unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_TYPE|unix.STATX_INO|unix.STATX_BTIME|unix.STATX_CTIME, &stat)
		stamp := maskStamp{Mount: m, inode: stat.Ino, born: stat.Btime}
		if stat.Mask&unix.STATX_BTIME == 0 {
			stamp.changed = stat.Ctime
		}
		stamps = append(stamps, stamp)
	}
	return stamps
}
