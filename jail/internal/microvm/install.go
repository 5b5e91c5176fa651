package microvm

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

const (
	// kernelPackage is Debian's generic kernel. Its cloud kernel has no 9p.
	kernelPackage = "linux-image-amd64"
	// installedModules is not lib/modules, so that installing into / or /usr
	// cannot replace the modules of the kernel that the host runs.
	installedModules = "guest-modules"
)

// InstallKernel puts a kernel and the modules that a guest needs into dir, and
// returns the image's path. The kernel comes from the Debian package deb, or if
// that is empty from the machine's own APT sources. It needs no privilege.
func InstallKernel(ctx context.Context, deb, dir string) (string, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return "", err
	}
	stage, err := os.MkdirTemp(dir, ".download-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(stage)
	if deb == "" {
		if deb, err = download(ctx, stage); err != nil {
			return "", fmt.Errorf("cannot download %s: %w; on Debian run `apt-get update` first, elsewhere pass a Debian kernel package with --from", kernelPackage, err)
		}
	}
	if err := unpack(ctx, deb, stage); err != nil {
		return "", fmt.Errorf("cannot unpack %s: %w", deb, err)
	}
	images := newestFirst(stage, "boot/vmlinuz-*")
	if len(images) == 0 {
		return "", fmt.Errorf("%s holds no kernel image: it must be a package such as linux-image-VERSION-amd64", deb)
	}
	kernel, err := openKernel(images[0])
	if err != nil {
		return "", fmt.Errorf("the kernel in %s cannot be a guest: %w; take the generic one", deb, err)
	}
	return kernel.save(stage, dir)
}

func download(ctx context.Context, dir string) (string, error) {
	listing, err := output(exec.CommandContext(ctx, systemProgram("apt-cache"), "depends", "--important", kernelPackage))
	if err != nil {
		return "", err
	}
	words := strings.Fields(string(listing))
	at := slices.IndexFunc(words, func(word string) bool {
		return strings.HasPrefix(word, "linux-image-") && word != kernelPackage
	})
	if at < 0 {
		return "", errors.New("APT does not know the package")
	}
	cmd := exec.CommandContext(ctx, systemProgram("apt-get"), "download", "-qq", words[at])
	cmd.Dir = dir
	if _, err := output(cmd); err != nil {
		return "", err
	}
	return strings.Join(newestFirst(dir, "*.deb"), ""), nil
}

// unpack takes only the image and the few directories of modules that matter.
func unpack(ctx context.Context, deb, dir string) error {
	cmd := exec.CommandContext(ctx, systemProgram("dpkg-deb"), "--fsys-tarfile", "--", deb)
	var complaint strings.Builder
	cmd.Stderr = &complaint
	stream, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	if err := extract(tar.NewReader(stream), dir); err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		return err
	}
	_, _ = io.Copy(io.Discard, stream)
	if cmd.Wait() != nil {
		return errors.New(strings.TrimSpace(complaint.String()))
	}
	return nil
}

func extract(archive *tar.Reader, dir string) error {
	for {
		entry, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		name := strings.TrimPrefix(path.Clean(entry.Name), "usr/")
		wanted := strings.HasPrefix(name, "boot/vmlinuz-") || path.Base(name) == "modules.builtin" ||
			slices.ContainsFunc(moduleDirs, func(sub string) bool { return strings.Contains(name, "/kernel/"+sub+"/") })
		if !wanted || entry.Typeflag != tar.TypeReg || !filepath.IsLocal(name) || entry.Size > maxImage {
			continue
		}
		data, err := io.ReadAll(archive)
		if err != nil {
			return err
		}
		if rest, ok := strings.CutPrefix(name, "lib/modules/"); ok {
			name = filepath.Join(installedModules, rest)
		}
		if err := writeFile(filepath.Join(dir, name), data); err != nil {
			return err
		}
	}
}

// save moves a staged kernel into dir, the image last so that FindKernel never
// sees half of one. Where it can it stores the image uncompressed, which spares
// each boot the unpacking.
func (k Kernel) save(stage, dir string) (string, error) {
	data, err := os.ReadFile(k.Image)
	if err != nil {
		return "", err
	}
	header, err := parseBootHeader(data)
	if err != nil {
		return "", err
	}
	name := "vmlinuz-" + header.version
	// The payload ends with four bytes that give its unpacked size.
	if end := header.payloadAt + header.payloadSize - 4; header.payloadAt < end && end <= int64(len(data)) {
		if plain, err := decompress(data[header.payloadAt:end]); err == nil && bytes.HasPrefix(plain, []byte("\x7fELF")) {
			name, data = "vmlinux-"+header.version, plain
		}
	}
	modules, image := filepath.Join(installedModules, header.version), filepath.Join("boot", name)
	if err := writeFile(filepath.Join(stage, image), data); err != nil {
		return "", err
	}
	if _, err := os.Stat(filepath.Join(stage, modules)); err != nil || header.version == "" {
		return "", errors.New("the package has no modules for its kernel: take one that has both, as Debian 12's do")
	}
	if err := os.RemoveAll(filepath.Join(dir, modules)); err != nil {
		return "", err
	}
	for _, part := range []string{modules, image} {
		if err := os.MkdirAll(filepath.Dir(filepath.Join(dir, part)), 0o755); err != nil {
			return "", err
		}
		if err := os.Rename(filepath.Join(stage, part), filepath.Join(dir, part)); err != nil {
			return "", err
		}
	}
	return filepath.Join(dir, image), nil
}

func writeFile(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o644)
}
