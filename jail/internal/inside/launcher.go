package inside

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/proofcage/proofcage/jail/internal/seccomp"
	"github.com/proofcage/proofcage/jail/internal/wire"
)

// launcher is the one thread of an init that has given everything up.
// Capabilities, filters and v1 cgroups belong to a thread, and its child inherits them.
type launcher struct {
	Preparation
	cgroup   []*os.File
	listener *seccomp.Listener
	tasks    chan func() error
	results  chan error
}

func newLauncher(engine Engine) *launcher {
	l := &launcher{tasks: make(chan func() error), results: make(chan error, 1)}
	go func() {
		runtime.LockOSThread()
		l.results <- l.renounce(engine)
		for task := range l.tasks {
			l.results <- task()
		}
		// The thread ends here, and so stops counting as one of the command's processes.
	}()
	return l
}

func (l *launcher) run(task func() error) error {
	l.tasks <- task
	return <-l.results
}

// join waits until the thread is confined, and puts it into a v1 cgroup.
func (l *launcher) join(p Preparation, cgroup []*os.File) error {
	l.Preparation, l.cgroup = p, cgroup
	if err := <-l.results; err != nil || p.CgroupIsDir {
		return err
	}
	return l.run(func() error {
		for _, tasks := range cgroup {
			if _, err := tasks.WriteString("0"); err != nil {
				return fmt.Errorf("join the cgroup: %w", err)
			}
		}
		return nil
	})
}

func (l *launcher) renounce(engine Engine) (err error) {
	for capability := uintptr(0); err == nil; capability++ {
		err = unix.Prctl(unix.PR_CAPBSET_DROP, capability, 0, 0, 0)
	}
	if errors.Is(err, unix.EINVAL) { // Past the last one.
		var kept [2]unix.CapUserData
		if engine == FileServer {
			const modes = 1 << unix.CAP_DAC_OVERRIDE
			kept[0] = unix.CapUserData{Effective: modes, Permitted: modes, Inheritable: modes}
		}
		err = unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &kept[0])
	}
	if err != nil {
		return fmt.Errorf("drop capabilities: %w", err)
	}
	profile := seccomp.Command
	if engine == JailBuilder {
		profile = seccomp.Engine
	}
	l.listener, err = seccomp.Load(profile)
	return err
}

// notRunnable is a fault of the command, not of the jail. It is reported as a shell would.
type notRunnable struct {
	exitCode int
	message  string
}

func (e *notRunnable) Error() string { return "proofcage: " + e.message }

func (l *launcher) launch(launch Launch, files []*os.File) (pid int, err error) {
	attr := &syscall.ProcAttr{Dir: launch.Dir, Env: launch.Env, Sys: &syscall.SysProcAttr{
		Setsid:  true,
		Setctty: launch.Streams == SplitTerminals || launch.Streams == OneTerminal,
		Ctty:    1,
	}}
	for _, file := range files {
		attr.Files = append(attr.Files, uintptr(wire.Descriptor(file)))
	}
	if l.CgroupIsDir {
		attr.Sys.UseCgroupFD, attr.Sys.CgroupFD = true, wire.Descriptor(l.cgroup[0])
	}
	if l.Engine == JailBuilder {
		defer becomeRoot(attr.Sys)()
	}
	// A crash must not leave a core file in the workspace. A debugger may raise this again.
	setSoftLimit(unix.RLIMIT_CORE, 0)
	// The init has to be able to start threads during a fork loop, so it takes
	// the limit on only for as long as it needs to pass it down.
	limit := uint64(l.Processes + processSlack)
	if l.Processes > 0 {
		defer setSoftLimit(unix.RLIMIT_NPROC, setSoftLimit(unix.RLIMIT_NPROC, limit))
	}
	defer close(l.tasks)
	err = l.run(func() (err error) {
		pid, err = spawn(launch.Argv, attr)
		return err
	})
	if err != nil {
		return 0, err
	}
	if l.Processes > 0 {
		// If this is too late, the watchdog still holds the limit.
		_ = unix.Prlimit(pid, unix.RLIMIT_NPROC, &unix.Rlimit{Cur: limit, Max: limit}, nil)
	}
	return pid, nil
}

// becomeRoot starts an engine as root of namespaces of its own, which spares it
// starting itself again to get there. The caller runs done once it has started.
func becomeRoot(attr *syscall.SysProcAttr) (done func()) {
	attr.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWNS
	attr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
	attr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
	// The maps of a child that cannot be dumped cannot be written. No guest runs before done.
	_ = unix.Prctl(unix.PR_SET_DUMPABLE, 1, 0, 0, 0)
	return func() { _ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }
}

// processSlack covers the init's threads, and lets the watchdog see that the limit was passed.
const processSlack = 24

func setSoftLimit(resource int, value uint64) (old uint64) {
	var limit unix.Rlimit
	// Neither call can fail for a known resource and a value within the hard limit.
	_ = unix.Getrlimit(resource, &limit)
	old, limit.Cur = limit.Cur, min(value, limit.Max)
	_ = unix.Setrlimit(resource, &limit)
	return old
}

// Spawn starts a command as a shell would. For one that cannot run it returns the shell's exit code.
func Spawn(argv []string, attr *syscall.ProcAttr) (pid, exitCode int, err error) {
	pid, err = spawn(argv, attr)
	if refused, ok := errors.AsType[*notRunnable](err); ok {
		exitCode = refused.exitCode
	}
	return pid, exitCode, err
}

func spawn(argv []string, attr *syscall.ProcAttr) (int, error) {
	if err := unix.Access(attr.Dir+"/.", unix.X_OK); err != nil {
		return 0, &notRunnable{126, fmt.Sprintf("cannot enter the directory %s: %v", attr.Dir, err)}
	}
	path := lookPath(argv[0], attr)
	if path == "" {
		return 0, &notRunnable{127, argv[0] + ": command not found"}
	}
	pid, err := syscall.ForkExec(path, argv, attr)
	if errors.Is(err, unix.ENOEXEC) {
		// A script without a #! line, which execvp also hands to the shell.
		pid, err = syscall.ForkExec("/bin/sh", append([]string{"sh", path}, argv[1:]...), attr)
	}
	switch {
	case errors.Is(err, unix.ENOENT):
		return 0, &notRunnable{127, fmt.Sprintf("%s: %v", argv[0], err)}
	case err != nil:
		return 0, &notRunnable{126, fmt.Sprintf("%s: %v", argv[0], err)}
	}
	return pid, nil
}

func lookPath(name string, attr *syscall.ProcAttr) string {
	if strings.Contains(name, "/") {
		return name
	}
	for _, pair := range attr.Env {
		list, ok := strings.CutPrefix(pair, "PATH=")
		if !ok {
			continue
		}
		for dir := range strings.SplitSeq(list, ":") {
			if !filepath.IsAbs(dir) {
				dir = filepath.Join(attr.Dir, dir)
			}
			var stat unix.Stat_t
			if path := filepath.Join(dir, name); unix.Stat(path, &stat) == nil && stat.Mode&unix.S_IFMT == unix.S_IFREG && stat.Mode&0o111 != 0 {
				return path
			}
		}
	}
	return ""
}
