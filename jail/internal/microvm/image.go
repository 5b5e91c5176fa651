package microvm

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

const (
	// headSize holds the whole set-up part of a compressed x86 image.
	headSize = 64 << 10
	// maxImage is far above any kernel without debugging information.
	maxImage = 1 << 30
)

// bootHeader is what the x86 boot protocol says of a compressed image.
type bootHeader struct {
	version string
	// payloadAt and payloadSize locate the compressed kernel in the file.
	payloadAt, payloadSize int64
}

func parseBootHeader(head []byte) (bootHeader, error) {
	const (
		setupSectorsAt = 0x1f1
		magicAt        = 0x202
		versionAt      = 0x20e
		payloadAt      = 0x248
		sector         = 512
	)
	if len(head) < payloadAt+8 || string(head[magicAt:magicAt+4]) != "HdrS" {
		return bootHeader{}, errors.New("not an x86 Linux kernel image")
	}
	order := binary.LittleEndian
	header := bootHeader{
		payloadAt:   (int64(head[setupSectorsAt])+1)*sector + int64(order.Uint32(head[payloadAt:])),
		payloadSize: int64(order.Uint32(head[payloadAt+4:])),
	}
	text := head[min(sector+int(order.Uint16(head[versionAt:])), len(head)):]
	if end := bytes.IndexAny(text, " \x00"); end > 0 && text[0] != '.' && !bytes.ContainsRune(text[:end], '/') {
		header.version = string(text[:end])
	}
	return header, nil
}

func readHead(image string) ([]byte, error) {
	file, err := os.OpenFile(image, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || info.Size() > maxImage {
		return nil, errors.New("not a regular file of at most 1 GiB")
	}
	return io.ReadAll(io.LimitReader(file, headSize))
}

// compressors are those that distributions use for kernels and modules.
var compressors = []struct{ magic, program string }{
	{"\xfd7zXZ\x00", "xz"},
	{"\x28\xb5\x2f\xfd", "zstd"},
	{"\x1f\x8b", "gzip"},
}

// decompress returns data as it is if it is not compressed.
func decompress(data []byte) ([]byte, error) {
	for _, c := range compressors {
		if bytes.HasPrefix(data, []byte(c.magic)) {
			cmd := exec.Command(systemProgram(c.program), "-dc")
			cmd.Stdin = bytes.NewReader(data)
			return output(cmd)
		}
	}
	return data, nil
}

// systemProgram does not search PATH, which may lead into the workspace.
func systemProgram(name string) string {
	if _, err := os.Stat("/bin/" + name); err == nil {
		return "/bin/" + name
	}
	return "/usr/bin/" + name
}

func output(cmd *exec.Cmd) ([]byte, error) {
	var complaint strings.Builder
	cmd.Stderr = &complaint
	data, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w %s", filepath.Base(cmd.Path), err, strings.TrimSpace(complaint.String()))
	}
	return data, nil
}
