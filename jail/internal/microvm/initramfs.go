package microvm

import (
	"bytes"
	"debug/elf"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// initPath is also how the program knows that it is the guest's init.
	initPath   = "/proofcage-microvm-init"
	modulesDir = "/modules"
	libraryDir = "/lib"
)

// archive writes the kernel's "newc" format, in which each part starts on a
// multiple of four. The first error sticks.
type archive struct {
	out   io.Writer
	dirs  map[string]bool
	count int
	err   error
}

func (a *archive) add(name string, mode uint32, size int64, content io.Reader) {
	if parent := filepath.Dir(name); len(parent) > 1 && !a.dirs[parent] {
		a.dirs[parent] = true
		a.add(parent, unix.S_IFDIR|0o755, 0, nil)
	}
	name = strings.TrimPrefix(name, "/") + "\x00"
	a.count++
	header := "070701"
	for _, field := range []int64{int64(a.count), int64(mode), 0, 0, 1, 0, size, 0, 0, 0, 0, int64(len(name)), 0} {
		header += fmt.Sprintf("%08x", field)
	}
	header += name
	a.copy(strings.NewReader(header), int64(len(header)))
	a.copy(content, size)
}

func (a *archive) copy(content io.Reader, size int64) {
	if a.err == nil && size > 0 {
		_, a.err = io.CopyN(a.out, io.MultiReader(io.LimitReader(content, size), bytes.NewReader(make([]byte, -size&3))), size+(-size&3))
	}
}

// addProgram adds the part of an ELF file that gets loaded, without the symbols
// that follow it. It returns the file's interpreter and the libraries it needs.
func (a *archive) addProgram(name, source string) (needs []string, err error) {
	file, err := os.Open(source)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	program, err := elf.NewFile(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	var size uint64
	for _, segment := range program.Progs {
		size = max(size, segment.Off+segment.Filesz)
		if segment.Type == elf.PT_INTERP {
			interpreter, _ := io.ReadAll(segment.Open())
			needs = append(needs, strings.TrimRight(string(interpreter), "\x00"))
		}
	}
	a.add(name, unix.S_IFREG|0o755, int64(size), file)
	libraries, err := program.ImportedLibraries()
	return append(needs, libraries...), err
}

// writeInitramfs packs init with the kernel's modules.
// A build with cgo also brings the libraries that this process runs with.
func writeInitramfs(out io.Writer, init string, modules []module) error {
	a := &archive{out: out, dirs: map[string]bool{}}
	needs, err := a.addProgram(initPath, init)
	for added := map[string]bool{}; err == nil && len(needs) > 0; needs = needs[1:] {
		name, source := needs[0], needs[0]
		if !filepath.IsAbs(name) {
			name, source = filepath.Join(libraryDir, name), loadedLibrary(name)
		}
		if !added[name] {
			added[name] = true
			var more []string
			more, err = a.addProgram(name, source)
			needs = append(needs, more...)
		}
	}
	if err != nil {
		return err
	}
	for i, m := range modules {
		a.add(fmt.Sprintf("%s/%02d-%s", modulesDir, i, m.name), unix.S_IFREG|0o644, int64(len(m.code)), bytes.NewReader(m.code))
	}
	a.add("TRAILER!!!", 0, 0, nil)
	return a.err
}

// loadedLibrary finds a library by name in the directories of the mapped files.
func loadedLibrary(name string) string {
	maps, _ := os.ReadFile("/proc/self/maps")
	for line := range strings.Lines(string(maps)) {
		if at := strings.IndexByte(line, '/'); at >= 0 && strings.Contains(line[at:], ".so") {
			path := filepath.Join(filepath.Dir(line[at:]), name)
			if _, err := os.Stat(path); err == nil {
				return path
			}
		}
	}
	return filepath.Join(libraryDir, name)
}
