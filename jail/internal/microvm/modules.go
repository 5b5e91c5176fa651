package microvm

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// drivers are what the guest needs of its kernel, built in or as modules.
var drivers = []struct{ name, reason string }{
	{"virtio_mmio", "the microVM's only bus"},
	{"virtio_console", "the channel to the supervisor"},
	{"9pnet_virtio", "the transport for files"},
	{"9p", "the file system"},
}

// moduleDirs hold the drivers and all that they depend on.
var moduleDirs = []string{"drivers/virtio", "drivers/char", "net/9p", "fs/9p", "fs/netfs", "fs/fscache"}

type module struct {
	name string
	code []byte
}

// moduleName gives the name of a module's file, compressed or not.
func moduleName(path string) (string, bool) {
	name, _, ok := strings.Cut(filepath.Base(path), ".ko")
	return strings.ReplaceAll(name, "-", "_"), ok
}

// loadOrder reads the drivers that are modules, each after its dependencies. It
// does without modules.dep, which an unpacked package lacks.
func loadOrder(dir string) ([]module, error) {
	files := map[string]string{}
	for _, sub := range moduleDirs {
		_ = filepath.WalkDir(filepath.Join(dir, "kernel", sub), func(path string, _ fs.DirEntry, _ error) error {
			if name, ok := moduleName(path); ok {
				files[name] = path
			}
			return nil
		})
	}
	present := map[string]bool{}
	builtin, _ := os.ReadFile(filepath.Join(dir, "modules.builtin"))
	for path := range strings.FieldsSeq(string(builtin)) {
		name, _ := moduleName(path)
		present[name] = true
	}

	var order []module
	var add func(name string) error
	add = func(name string) error {
		if present[name] {
			return nil
		}
		present[name] = true
		if files[name] == "" {
			return fmt.Errorf("it lacks the module %s", name)
		}
		code, err := os.ReadFile(files[name])
		if err == nil {
			code, err = decompress(code)
		}
		if err != nil {
			return err
		}
		for _, dependency := range dependencies(code) {
			if err := add(dependency); err != nil {
				return err
			}
		}
		order = append(order, module{name, code})
		return nil
	}
	for _, driver := range drivers {
		if err := add(driver.name); err != nil {
			return nil, fmt.Errorf("%w, for %s", err, driver.reason)
		}
	}
	return order, nil
}

// dependencies reads the "depends" entry of a module's information.
func dependencies(code []byte) []string {
	_, rest, _ := bytes.Cut(code, []byte("\x00depends="))
	list, _, _ := bytes.Cut(rest, []byte{0})
	return strings.FieldsFunc(strings.ReplaceAll(string(list), "-", "_"), func(r rune) bool { return r == ',' })
}
