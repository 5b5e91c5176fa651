// Package wasi runs a WebAssembly module in wazero. It does so in a helper
// process inside the namespace jail, never in the supervisor, and opens nothing
// to the module but the workspace, the standard streams, clocks and randomness.
package wasi

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strconv"
	"strings"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"
	"github.com/tetratelabs/wazero/experimental/sysfs"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"
	"github.com/tetratelabs/wazero/sys"
	"golang.org/x/sys/unix"
)

const (
	// marker is the helper's first argument.
	marker = "__proofcage_wasi"
	// envPrefix keeps the module's variables from steering the helper itself.
	envPrefix = "MODULE_"
	// MaxModule is the size of the largest module, in bytes.
	MaxModule = 256 << 20
	// Overhead is the memory that the helper may need besides the module's own,
	// most of it while compiling.
	Overhead = 1 << 30

	exitCannotRun = 126
	// exitTrap is what a shell reports for a native program that aborts.
	exitTrap = 134
)

// The descriptors that the helper expects after the standard three.
const (
	moduleFD = 3 + iota
	// limitFD gets a byte when the module is refused memory.
	limitFD
)

// Run describes one run of a module.
type Run struct {
	Workspace string
	// Cache is a directory for compiled code, which no command may be able to write.
	Cache string
	// Memory bounds the module's linear memory. Zero leaves WebAssembly's 4 GiB.
	Memory    int64
	Argv, Env []string
}

// Helper gives the arguments and environment of the helper process. It takes the
// module as descriptor 3, and writes to descriptor 4 if the module meets its limit.
func (r Run) Helper() (args, env []string) {
	for _, pair := range r.Env {
		env = append(env, envPrefix+pair)
	}
	return append([]string{marker, r.Workspace, r.Cache, strconv.FormatInt(r.Memory, 10)}, r.Argv...), env
}

// IsHelper reports whether this process was started with the arguments from Helper.
func IsHelper() bool { return len(os.Args) > 5 && os.Args[1] == marker }

// Main runs the module and exits as it does.
func Main() {
	r := Run{Workspace: os.Args[2], Cache: os.Args[3], Argv: os.Args[5:]}
	r.Memory, _ = strconv.ParseInt(os.Args[4], 10, 64)
	for _, pair := range os.Environ() {
		if pair, ok := strings.CutPrefix(pair, envPrefix); ok {
			r.Env = append(r.Env, pair)
		}
	}
	code, err := r.run()
	if err != nil {
		fmt.Fprintf(os.Stderr, "proofcage: %s: %v\n", r.Argv[0], err)
	}
	os.Exit(code)
}

func (r Run) run() (int, error) {
	code, err := io.ReadAll(io.LimitReader(os.NewFile(moduleFD, "module"), MaxModule))
	if err != nil {
		return exitCannotRun, err
	}
	config, err := r.moduleConfig()
	if err != nil {
		return exitCannotRun, err
	}
	settings := wazero.NewRuntimeConfig()
	// Without a cache the module still runs, only after a longer wait.
	if cache, err := wazero.NewCompilationCacheWithDir(r.Cache); err == nil {
		settings = settings.WithCompilationCache(cache)
	}
	ctx := experimental.WithCompilationWorkers(context.Background(), runtime.GOMAXPROCS(0))
	ctx = experimental.WithMemoryAllocator(ctx, experimental.MemoryAllocatorFunc(r.allocate))
	engine := wazero.NewRuntimeWithConfig(ctx, settings)
	if _, err := wasi_snapshot_preview1.Instantiate(ctx, engine); err != nil {
		return exitCannotRun, err
	}
	compiled, err := engine.CompileModule(ctx, code)
	if err != nil {
		return exitCannotRun, fmt.Errorf("not a WASI preview 1 module: %w", err)
	}
	if compiled.ExportedFunctions()["_start"] == nil {
		return exitCannotRun, errors.New("not a WASI command: it does not export _start")
	}
	_, err = engine.InstantiateModule(ctx, compiled, config)
	if exit, ok := errors.AsType[*sys.ExitError](err); ok {
		return int(exit.ExitCode()), nil
	} else if err != nil {
		return exitTrap, err
	}
	return 0, nil
}

// moduleConfig shows the workspace at its own path, and also as the root, where
// a module that knows no working directory looks for relative paths.
func (r Run) moduleConfig() (wazero.ModuleConfig, error) {
	files, err := openWorkspace(r.Workspace)
	if err != nil {
		return nil, err
	}
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	mounts := wazero.NewFSConfig()
	for _, path := range []string{"/", r.Workspace} {
		mounts = mounts.(sysfs.FSConfig).WithSysFSMount(files, path)
	}
	config := wazero.NewModuleConfig().WithFSConfig(mounts).WithArgs(r.Argv...).
		WithStdin(os.Stdin).WithStdout(os.Stdout).WithStderr(os.Stderr).
		WithSysWalltime().WithSysNanotime().WithSysNanosleep().WithRandSource(rand.Reader)
	for _, pair := range append(r.Env, "PWD="+dir) {
		name, value, _ := strings.Cut(pair, "=")
		config = config.WithEnv(name, value)
	}
	return config, nil
}

// memory is a module's linear memory. It is reserved whole and never moves, so
// growing costs no copy and the pages that are not touched cost nothing.
type memory struct {
	pages   []byte
	started bool
}

func (r Run) allocate(_, most uint64) experimental.LinearMemory {
	if r.Memory > 0 {
		most = min(most, uint64(r.Memory))
	}
	pages, _ := unix.Mmap(-1, 0, int(most), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	return &memory{pages: pages}
}

func (m *memory) Reallocate(size uint64) []byte {
	if size <= uint64(len(m.pages)) {
		m.started = true
		return m.pages[:size:size]
	}
	_, _ = unix.Write(limitFD, []byte{1})
	if !m.started {
		fmt.Fprintf(os.Stderr, "proofcage: the module needs %d bytes of memory to start\n", size)
		os.Exit(exitTrap)
	}
	return nil
}

// Free leaves the memory to the end of the process, which follows at once.
func (m *memory) Free() {}
