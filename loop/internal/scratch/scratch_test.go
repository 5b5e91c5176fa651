package scratch

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

func sh(t *testing.T, dir, script string) string {
	t.Helper()
	command := exec.Command("bash", "-ec", script)
	command.Dir = dir
	out, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func copyOf(t *testing.T, stateDir, source string, paths ...string) *Folder {
	t.Helper()
	f, err := New(stateDir)
	if err == nil {
		t.Cleanup(func() { f.Close() })
		err = f.Copy(t.Context(), source, paths...)
	}
	if err != nil {
		t.Fatal(err)
	}
	return f
}

const picture = `find . ! -type l ! -type p -printf '%p %M %U %T@\n' -o -type l -printf '%p %l\n' | sort; grep -r '' . -D skip | sort`

func TestACopyHasTheSameFilesAndSharesNone(t *testing.T) {
	source := t.TempDir()
	t.Cleanup(func() { sh(t, source, "chmod -R u+w .") })
	sh(t, source, `mkdir -p a/b empty; echo x > a/b/f; echo y > $'odd\xff\n'; ln -s /etc out; mkfifo pipe; touch -d 2001-01-01 a/b/f; chmod 555 a/b`)
	before := sh(t, source, picture)
	f := copyOf(t, t.TempDir(), source, ".")
	if got := sh(t, f.Dir(), picture); got != before {
		t.Fatalf("got\n%s\nwant\n%s", got, before)
	}
	time.Sleep(20 * time.Millisecond) // file times advance in ticks
	sh(t, f.Dir(), "echo more >> a/b/f")
	if sh(t, source, picture) != before || !f.Touched("a") || f.Touched("empty") {
		t.Fatalf("after a write to the copy: touched %v and %v, and the original is\n%s", f.Touched("a"), f.Touched("empty"), sh(t, source, picture))
	}
	err := f.Close()
	if _, gone := os.Stat(f.Dir()); err != nil || !errors.Is(gone, fs.ErrNotExist) {
		t.Fatalf("closing: %v, %v", err, gone)
	}
}

func TestTheStateFolderIsNotCopiedIntoItself(t *testing.T) {
	source := t.TempDir()
	sh(t, source, "touch file")
	if got := sh(t, copyOf(t, filepath.Join(source, "state"), source, ".").Dir(), "ls"); got != "file\n" {
		t.Fatal(got)
	}
}

func TestCopyOfNamedPathsNeverFollowsALinkOut(t *testing.T) {
	source, outside := t.TempDir(), t.TempDir()
	sh(t, source, "echo secret > "+outside+"/f; ln -s "+outside+" dir; echo new > kept; echo a > wanted; echo b > other")
	f := copyOf(t, t.TempDir(), source)
	sh(t, f.Dir(), "mkdir dir; echo old > kept")
	if err := f.Copy(t.Context(), source, "dir/f", "gone", "kept", "wanted"); err != nil {
		t.Fatal(err)
	}
	if got := sh(t, f.Dir(), "grep -r '' * | sort"); got != "kept:old\nwanted:a\n" {
		t.Fatal(got)
	}
}

func TestCopyStopsWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := copyOf(t, t.TempDir(), t.TempDir()).Copy(ctx, t.TempDir(), "."); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
}

func TestOnlyFoldersWhoseProcessIsGoneAreSwept(t *testing.T) {
	state := t.TempDir()
	live, killed := copyOf(t, state, t.TempDir()), copyOf(t, state, t.TempDir())
	killed.home.Close()
	copyOf(t, state, t.TempDir())
	_, liveErr := os.Stat(live.Dir())
	if _, err := os.Stat(killed.Dir()); liveErr != nil || !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("live: %v, killed: %v", liveErr, err)
	}
}
