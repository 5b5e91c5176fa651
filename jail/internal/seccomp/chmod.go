package seccomp

import (
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// chmodDirectory carries out a refused chmod if it is of a directory, where the
// set-ID bits grant nothing and shared repositories need them. Letting the call
// itself go ahead would allow a file to be swapped in after the look.
func chmodDirectory(call string, n notification) (done bool) {
	from, path, mode := int32(unix.AT_FDCWD), "", n.args[1]
	readPath := func(address uint64) string {
		return unix.ByteSliceToString(ReadMemory(int(n.pid), address, unix.PathMax))
	}
	switch name, _, _ := strings.Cut(call, " "); name {
	case "chmod":
		path = readPath(n.args[0])
	case "fchmod":
		from = int32(n.args[0])
	case "fchmodat", "fchmodat2":
		from, path, mode = int32(n.args[0]), readPath(n.args[1]), n.args[2]
	default:
		return false
	}
	// This is how glibc changes a mode without following a link.
	if fd, err := strconv.Atoi(strings.TrimPrefix(path, "/proc/self/fd/")); err == nil && strings.HasPrefix(path, "/proc/") {
		from, path = int32(fd), ""
	}
	if path == "" && from == unix.AT_FDCWD {
		return false
	}
	start, err := unix.Open(n.descriptor(from), unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(start)
	if !strings.HasPrefix(path, "/") {
		path = "./" + path
	}
	// A link in /proc would lead to what this process has open, not the caller.
	dir, err := unix.Openat2(start, path, &unix.OpenHow{Flags: unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_MAGICLINKS})
	if err != nil {
		return false
	}
	defer unix.Close(dir)
	return unix.Fchmod(dir, uint32(mode)) == nil
}
