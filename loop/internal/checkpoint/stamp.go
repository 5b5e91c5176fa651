package checkpoint

import (
	"time"

	"golang.org/x/sys/unix"
)

// stamp is the part of a file's status that any change to it disturbs. No
// program can set ctime, so restoring an mtime does not hide an edit.
type stamp struct {
	inode              uint64
	size, mtime, ctime int64
	mode               uint32
}

func stampOf(stat *unix.Stat_t) stamp {
	return stamp{inode: stat.Ino, size: stat.Size, mtime: stat.Mtim.Nano(), ctime: stat.Ctim.Nano(), mode: stat.Mode}
}

const (
	// fineTick is well above the kernel's clock tick, the step in which file
	// times advance on a local disk.
	fineTick = 50 * time.Millisecond
	// coarseTick allows for times kept in whole seconds, or by a server's clock.
	coarseTick = 3 * time.Second
)

// horizon is the time at which a scan began, and how finely files are timed.
type horizon struct {
	now  int64
	tick time.Duration
}

func horizonOf(root int) horizon {
	h := horizon{now: time.Now().UnixNano(), tick: coarseTick}
	var stat unix.Statfs_t
	if unix.Fstatfs(root, &stat) == nil {
		switch stat.Type {
		case unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC,
			unix.BCACHEFS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC:
			h.tick = fineTick
		}
	}
	return h
}

// settled reports whether any later change must give the file another stamp. A
// file that changed within the last tick could change again under the same one,
// so it is read afresh until a scan finds it older.
func (h horizon) settled(s stamp) bool {
	if s.ctime%int64(time.Second) == 0 {
		return s.ctime < h.now-int64(coarseTick)
	}
	return s.ctime < h.now-int64(h.tick)
}
