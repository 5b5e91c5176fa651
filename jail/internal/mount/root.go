package mount

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// scaffold is any directory that every host has. It is covered in this mount namespace only.
const scaffold = "/dev"

// BuildRoot replaces the process's root with the one that plan describes. The
// notes say which caches had to do without their overlay.
func BuildRoot(plan []Mount, trees []*os.File) (notes []string, err error) {
	// Sources are opened first, while paths still mean what they do on the host.
	sources := make([]*os.File, len(plan))
	for i, m := range plan {
		if m.Tree > 0 {
			sources[i] = trees[m.Tree-1]
		} else if (m.Kind == Bind || m.Kind == Stage) && m.Source != "" {
			if sources[i], err = OpenTree(m.Source); err != nil && !m.Optional {
				return nil, err
			}
		}
	}
	host, err := enterScaffold()
	if err != nil {
		return nil, err
	}
	defer host.Close()
	// Absolute paths are now the jail's, so no symlink can lead a step astray.
	// Relative ones are the staging area's, which goes away with the host's root.
	var b builder
	for i, m := range plan {
		if err := b.step(m, sources[i], strconv.Itoa(i)); err != nil {
			return nil, err
		}
	}
	if err := mountKernel(); err != nil {
		return nil, err
	}
	return b.notes, pivot(host)
}

func enterScaffold() (host *os.File, err error) {
	if host, err = os.OpenFile("/", unix.O_PATH, 0); err != nil {
		return nil, err
	}
	const root = "root"
	return host, inOrder(
		func() error { return fresh("tmpfs", scaffold, unix.MS_NODEV, "mode=755") },
		func() error { return os.Chdir(scaffold) },
		func() error { return os.Mkdir(root, 0o755) },
		func() error { return fresh("tmpfs", root, unix.MS_NODEV, "mode=755") },
		func() error { return os.NewSyscallError("chroot", unix.Chroot(root)) },
	)
}

func inOrder(steps ...func() error) error {
	for _, step := range steps {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

type builder struct{ notes []string }

// step carries out m. It may use name for something of its own in the staging area.
func (b *builder) step(m Mount, source *os.File, name string) (err error) {
	switch m.Kind {
	case Dir:
		return withParents(m.Target, func() error {
			if err := unix.Mkdir(m.Target, uint32(m.Mode)); !errors.Is(err, unix.EEXIST) {
				return os.NewSyscallError("mkdir "+m.Target, err)
			}
			return nil
		})
	case File, Link:
		if _, err := os.Lstat(m.Target); err != nil {
			return withParents(m.Target, func() error { return write(m, m.Target) })
		}
		return inOrder(func() error { return write(m, name) }, func() error { return bind(name, m.Target, false) })
	case Layer:
		return b.layer(m, name)
	case Scratch:
		if source == nil {
			source, err = NewScratch(m.Size, os.Getuid(), os.Getgid())
		}
	case Part:
		if source, err = OpenTree(m.Source); errors.Is(err, unix.ENOENT) {
			if err = b.step(Mount{Kind: Dir, Target: m.Source, Mode: m.Mode}, nil, ""); err == nil {
				source, err = OpenTree(m.Source)
			}
		}
		if m.Optional {
			err = nil
		}
	case Rebind:
		source, err = OpenTree(m.Source)
	}
	if source == nil {
		return err
	}
	if err = makeMountPoint(source, m.Target); err == nil {
		return attach(source, m.Target, m.Writable)
	}
	source.Close()
	if m.Optional {
		return nil
	}
	return err
}

func makeMountPoint(tree *os.File, target string) error {
	info, err := tree.Stat()
	if err != nil {
		return err
	}
	return withParents(target, func() error {
		if info.IsDir() {
			err = unix.Mkdir(target, 0o755)
		} else {
			err = unix.Mknod(target, unix.S_IFREG|0o644, 0)
		}
		if errors.Is(err, unix.EEXIST) {
			return nil
		}
		return os.NewSyscallError("make "+target, err)
	})
}

// NewScratch makes a detached tmpfs. A size of zero leaves the kernel's default.
func NewScratch(size int64, uid, gid int) (*os.File, error) {
	context, err := unix.Fsopen("tmpfs", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return nil, fmt.Errorf("make scratch space: %w", err)
	}
	defer unix.Close(context)
	set := func(key string, value int64) error {
		return unix.FsconfigSetString(context, key, strconv.FormatInt(value, 10))
	}
	err = errors.Join(set("uid", int64(uid)), set("gid", int64(gid)))
	if size > 0 {
		// Empty files take memory too, about a kilobyte each.
		err = errors.Join(err, set("size", size), set("nr_inodes", size/1024+1024))
	}
	if err = errors.Join(err, unix.FsconfigCreate(context)); err != nil {
		return nil, fmt.Errorf("make scratch space: %w", err)
	}
	fd, err := unix.Fsmount(context, unix.FSMOUNT_CLOEXEC, unix.MOUNT_ATTR_NODEV)
	if err != nil {
		return nil, fmt.Errorf("make scratch space: %w", err)
	}
	return os.NewFile(uintptr(fd), "scratch"), nil
}

// layer falls back from an overlay on disk to one in memory to an empty
// directory. None of them lets a write reach the host's copy.
func (b *builder) layer(m Mount, name string) error {
	if err := os.Mkdir(m.Target, 0o755); err != nil {
		return err
	}
	if m.Data != "" && overlay(m.Source, m.Data, m.Target) == nil {
		return nil
	}
	err := overlayInMemory(m.Source, name, m.Target)
	if m.Data == "" {
		return nil
	}
	if err == nil {
		b.notes = append(b.notes, "the cache directory's file system cannot hold an overlay, so what commands add to a cache lasts for this session only")
		return nil
	}
	b.notes = append(b.notes, "the host's caches cannot be overlaid here, so the project's own start empty")
	cold := filepath.Join(m.Data, "cold")
	return inOrder(func() error { return os.MkdirAll(cold, 0o755) }, func() error { return bind(cold, m.Target, true) })
}

// mountKernel must run while the host's /proc and /sys are still in the namespace.
func mountKernel() error {
	for _, dir := range []string{"/proc", "/sys", "/dev/pts", wireDir, staging} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	// A container that masks parts of /sys refuses a new one. Programs manage without.
	_ = fresh("sysfs", "/sys", unix.MS_RDONLY|unix.MS_NODEV|unix.MS_NOEXEC, "")
	return inOrder(
		func() error {
			return fresh("devpts", "/dev/pts", unix.MS_NOEXEC, "newinstance,ptmxmode=0666,mode=0620,max=1024")
		},
		MountProc,
	)
}

// MountProc shows the caller's PID namespace at /proc.
func MountProc() error { return fresh("proc", "/proc", unix.MS_NODEV|unix.MS_NOEXEC, "") }

// Seal makes one mount read-only.
func Seal(path string) error {
	return os.NewSyscallError("seal "+path, unix.MountSetattr(unix.AT_FDCWD, path, 0, &unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY}))
}

// pivot leaves the chroot, which pivot_root does not accept, and drops the host's root.
func pivot(host *os.File) error {
	return inOrder(
		func() error { return Seal("/") },
		host.Chdir,
		func() error { return os.NewSyscallError("chroot", unix.Chroot(".")) },
		func() error { return os.Chdir(scaffold + "/root") },
		func() error { return os.NewSyscallError("pivot_root", unix.PivotRoot(".", ".")) },
		func() error { return os.NewSyscallError("detach the host's root", unix.Unmount(".", unix.MNT_DETACH)) },
		func() error { return os.Chdir("/") },
	)
}
