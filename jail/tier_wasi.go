package jail

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/proofcage/proofcage/jail/internal/mount"
	"github.com/proofcage/proofcage/jail/internal/view"
	"github.com/proofcage/proofcage/jail/internal/wasi"
)

const (
	wasiDetail = "wazero; only the workspace is open"
	// wasiThreads is for the helper's runtime. A module has one thread.
	wasiThreads = 512
)

// moduleRun is the execution of a WASI module's helper.
type moduleRun struct {
	execution
	ended func() ending
}

func (m moduleRun) wait() ending { return m.ended() }

func (s *sandbox) runModule(l launch) (execution, error) {
	module, err := s.openModule(l)
	if err != nil {
		return nil, fmt.Errorf("the wasi tier runs only WebAssembly modules, and %s is none: %w", l.Argv[0], err)
	}
	defer module.Close()
	limitMet, meetLimit, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer meetLimit.Close()

	run := wasi.Run{Workspace: s.options.Workspace, Cache: view.EngineDir + "/compiled", Memory: l.limits.Memory, Argv: l.Argv, Env: l.env}
	helper := l
	args, env := run.Helper()
	helper.Argv, helper.env, helper.extra = append([]string{view.SelfPath}, args...), env, []*os.File{module, meetLimit}
	if helper.limits.Processes = wasiThreads; l.limits.Memory > 0 {
		helper.limits.Memory += wasi.Overhead
	}
	helper.mounts = []mount.Mount{{Kind: mount.Dir, Target: view.EngineDir}}
	if cache := filepath.Join(s.options.CacheDir, "wasi"); s.options.CacheDir != "" && os.MkdirAll(cache, 0o700) == nil {
		helper.mounts = append(helper.mounts, mount.Mount{Source: cache, Target: run.Cache, Writable: true, Own: true, Optional: true})
	}
	running, err := s.confine(helper)
	if err != nil {
		limitMet.Close()
		return nil, err
	}
	return moduleRun{running, sync.OnceValue(func() ending {
		defer limitMet.Close()
		n, _ := limitMet.Read(make([]byte, 1))
		if n > 0 {
			l.alert(memoryAlert(l.limits))
		}
		end := running.wait()
		end.outOfMemory = end.outOfMemory || n > 0 && end.exitCode != 0
		return end
	})}, nil
}

// openModule opens the module that l names. One in the workspace is opened
// through the masks, since a command may have put a link in its place.
func (s *sandbox) openModule(l launch) (file *os.File, err error) {
	path := l.Argv[0]
	if !filepath.IsAbs(path) {
		path = filepath.Join(l.dir, path)
	}
	if strings.HasPrefix(path, s.options.Workspace+"/") {
		if path, err = s.files.Resolve(path); err != nil {
			return nil, err
		}
		var root *os.Root
		if root, err = os.OpenRoot(s.options.root()); err != nil {
			return nil, err
		}
		defer root.Close()
		file, err = root.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	} else {
		file, err = os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	}
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	magic, _ := io.ReadAll(io.NewSectionReader(file, 0, 4))
	if info, _ := file.Stat(); string(magic) != "\x00asm" {
		err = errors.New("build one with, for example, GOOS=wasip1 GOARCH=wasm go build")
	} else if info == nil || info.Size() > wasi.MaxModule {
		err = fmt.Errorf("it is over %s", formatBytes(wasi.MaxModule))
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}
