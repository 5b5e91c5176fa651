package jail

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/fstest"

	"golang.org/x/sys/unix"
)

func (s *site) openFiles() Files {
	s.Helper()
	files, closer, err := OpenFiles(s.Options)
	s.must(err)
	s.Cleanup(func() { closer.Close() })
	return files
}

func TestFilesRefuseWhatLeadsOutOrIsMasked(t *testing.T) {
	s := newSite(t)
	s.write("~/notes", "private", ".env", "TOKEN=not-a-real-secret", "sub/a", "a")
	s.onHost("ln -s ~/notes absolute; ln -s ../../notes relative; ln -s ~ home; ln -s .env alias; ln -s ~/new dangling")
	files := s.openFiles()
	for _, path := range []string{
		"../../notes", "sub/../../x", s.path("~/notes"), "~/notes", "~", s.Workspace + "-other/x",
		"absolute", "relative", "home/notes", "dangling", ".env", "alias", "sub/../.env", "missing/../absolute",
	} {
		if name, err := files.Resolve(path); !errors.Is(err, ErrRefused) {
			t.Errorf("Resolve(%q) = %q, %v", path, name, err)
		}
		if err := files.WriteFile(path, []byte("x")); !errors.Is(err, ErrRefused) {
			t.Errorf("WriteFile(%q) = %v", path, err)
		}
		if data, err := fs.ReadFile(files, path); err == nil {
			t.Errorf("read %q from %s", data, path)
		}
	}
	s.equal(s.read("~/notes")+s.read("~/new")+s.read(".env"), "private(absent)TOKEN=not-a-real-secret")
	if names, _ := fs.Glob(files, ".*"); len(names) > 0 {
		t.Errorf("the listing shows %q", names)
	}
}

func TestFilesFollowLinksThatStayInside(t *testing.T) {
	s := newSite(t)
	s.write("sub/a", "a")
	s.onHost(`ln -s "$PWD/sub" absolute; ln -s ../project/sub/a around; ln -s a sub/b`)
	files := s.openFiles()
	for _, path := range []string{"absolute/b", "around", s.path("sub/a"), "./sub//a", "~/src/project/sub/a"} {
		name, err := files.Resolve(path)
		s.must(err)
		s.equal(name, "sub/a")
	}
	s.must(fstest.TestFS(files, "sub/a", "sub/b"))
}

func TestFilesNeverBlockOrLoop(t *testing.T) {
	s := newSite(t)
	s.onHost("mkfifo pipe; ln -s loop loop")
	files := s.openFiles()
	for _, path := range []string{"pipe", "loop", strings.Repeat("a/", 5000) + "b"} {
		if _, err := files.Open(path); err == nil || files.WriteFile(path, nil) == nil {
			t.Errorf("%.20s was opened or written", path)
		}
	}
}

func TestWriteFileKeepsModeOwnerAndLink(t *testing.T) {
	s := newSite(t)
	s.write("run.sh", "old")
	s.onHost("chmod 751 run.sh; ln -s run.sh link")
	owner := os.Getuid()
	if owner == 0 {
		owner = 1234
		s.onHost("chown -R 1234 .")
	}
	files := s.openFiles()
	s.must(files.WriteFile("link", []byte("new")))
	s.must(files.WriteFile("deep/er/file", []byte("made")))
	s.equal(s.onHost("stat -c %a run.sh; readlink link; cat run.sh deep/er/file; ls -A"), "751\nrun.sh\nnewmadedeep\nlink\nrun.sh\n")
	for _, name := range []string{"run.sh", "deep", "deep/er/file"} {
		info, err := os.Stat(s.path(name))
		s.must(err)
		if got := info.Sys().(*syscall.Stat_t).Uid; int(got) != owner {
			t.Errorf("%s belongs to %d, not %d", name, got, owner)
		}
	}
}

func TestWriteFileRefusesWhatGitObeys(t *testing.T) {
	s := newRepository(t)
	s.onHost("git config core.hooksPath tools/hooks; git config include.path ../shared.inc; ln -s .git/hooks alias")
	files := s.openFiles()
	for _, path := range []string{".git/config", ".git/HEAD", "alias/pre-commit", "tools/hooks/pre-push", "shared.inc", "nested/.git/config"} {
		if err := files.WriteFile(path, []byte("x")); !errors.Is(err, ErrRefused) {
			t.Errorf("WriteFile(%q) = %v", path, err)
		}
	}
	s.must(files.WriteFile("tools/other", nil))
}

func TestFilesStayInsideWhileADirectoryIsSwappedForALink(t *testing.T) {
	s := newSite(t)
	s.write("~/outside/file", "private", "dir/file", "public")
	s.must(os.Symlink(s.path("~/outside"), s.path("link")))
	files := s.openFiles()
	var stop atomic.Bool
	var swapping sync.WaitGroup
	defer swapping.Wait()
	defer stop.Store(true)
	swapping.Go(func() {
		for !stop.Load() {
			_ = unix.Renameat2(unix.AT_FDCWD, s.path("dir"), unix.AT_FDCWD, s.path("link"), unix.RENAME_EXCHANGE)
		}
	})
	for i := range 3000 {
		if data, _ := fs.ReadFile(files, "dir/file"); string(data) == "private" {
			t.Fatal("read a file outside the workspace")
		}
		if i%100 == 0 {
			_ = files.WriteFile("dir/file", []byte("public"))
		}
	}
	s.equal(s.read("~/outside/file"), "private")
}

func TestSensitiveNamesWhatTheHostRunsByItself(t *testing.T) {
	for _, row := range sensitivePaths {
		if _, err := filepath.Match(row.pattern, ""); err != nil || row.reason == "" {
			t.Errorf("bad row %+v", row)
		}
	}
	for want, paths := range map[bool]string{
		true:  ".envrc a/b/.envrc .vscode/tasks.json x/.git x/.git/config .husky/pre-commit .pre-commit-config.yaml a.code-workspace node_modules/x/.git/config",
		false: "main.go Makefile .gitignore .vscode/extensions.json tasks.json envrc node_modules/x/.vscode/tasks.json .github/CODEOWNERS",
	} {
		for path := range strings.FieldsSeq(paths) {
			if sensitive(path) != want {
				t.Errorf("sensitive(%q) = %v", path, !want)
			}
		}
	}
}
