package microvm

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Kernel is a guest kernel and the modules that it needs to boot.
type Kernel struct {
	Image string
	// modules are in the order in which they load.
	modules []module
}

// KernelFix says how to get a kernel.
const KernelFix = "run `proofcage kernel install`, or set jail.kernel to a kernel image with virtio and 9p"

// FindKernel opens the configured image. Without one it takes the newest that
// works of those in installDir, and then of the host's.
func FindKernel(configured, installDir string) (Kernel, error) {
	if configured != "" {
		kernel, err := openKernel(configured)
		if err != nil {
			return Kernel{}, fmt.Errorf("cannot boot the kernel %s: %w", configured, err)
		}
		return kernel, nil
	}
	problem := errors.New("no guest kernel was found")
	for _, image := range slices.Concat(
		newestFirst(installDir, "boot/vmlinu[xz]-*"), newestFirst("/boot", "vmlinuz-*"), newestFirst("/lib/modules", "*/vmlinuz"),
	) {
		kernel, err := openKernel(image)
		if err == nil {
			return kernel, nil
		}
		problem = fmt.Errorf("no guest kernel is usable (%s: %w)", image, err)
	}
	return Kernel{}, problem
}

func newestFirst(dir, pattern string) []string {
	if dir == "" {
		return nil
	}
	names, _ := fs.Glob(os.DirFS(dir), pattern)
	changed := map[string]int64{}
	for i, name := range names {
		names[i] = filepath.Join(dir, name)
		if info, err := os.Stat(names[i]); err == nil {
			changed[names[i]] = info.ModTime().Unix()
		}
	}
	slices.SortStableFunc(names, func(a, b string) int { return int(changed[b] - changed[a]) })
	return names
}

func openKernel(image string) (Kernel, error) {
	head, err := readHead(image)
	if err != nil {
		return Kernel{}, err
	}
	version, err := imageVersion(head, filepath.Base(image))
	if err != nil {
		return Kernel{}, err
	}
	kernel := Kernel{Image: image}
	if version == "" {
		return kernel, nil
	}
	for _, root := range []string{filepath.Join(filepath.Dir(image), ".."), "/"} {
		for _, modules := range []string{installedModules, "lib/modules", "usr/lib/modules"} {
			dir := filepath.Join(root, modules, version)
			if _, err := os.Stat(dir); err == nil {
				kernel.modules, err = loadOrder(dir)
				return kernel, err
			}
		}
	}
	// A kernel without modules has to have everything built in.
	return kernel, nil
}

// imageVersion gives the release under which a kernel's modules are kept. An
// uncompressed image says it only in its name, if at all.
func imageVersion(head []byte, name string) (string, error) {
	if strings.HasPrefix(string(head), "\x7fELF") {
		if version, ok := strings.CutPrefix(name, "vmlinux-"); ok {
			return version, nil
		}
		return "", nil
	}
	header, err := parseBootHeader(head)
	return header.version, err
}
