// Package wire carries typed messages and descriptors between the supervisor
// and its helpers. Both ends are the same binary, so the encoding names no
// fields. Unlike JSON it keeps every byte of a string, and unlike gob it costs
// a fresh process nothing to set up.
package wire

import (
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"sync"
	"syscall"
	"unsafe"
)

const (
	// maxMessage is above the largest overlay that the verifier sends.
	maxMessage = 1 << 30
	// maxFiles is the kernel's limit for one message.
	maxFiles   = 253
	headerSize = 4
)

// Conn is one end of a connection. Any goroutine may send; one at a time receives.
type Conn struct {
	file *os.File
	raw  syscall.RawConn
	send sync.Mutex
}

// Pair returns one end of a new connection, and the other as a file to hand over.
func Pair() (*Conn, *os.File, error) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	return New(os.NewFile(uintptr(fds[0]), "wire")), os.NewFile(uintptr(fds[1]), "wire"), nil
}

// New takes over the end of a connection that was handed over.
func New(file *os.File) *Conn {
	raw, _ := file.SyscallConn() // Fails only for a nil file.
	return &Conn{file: file, raw: raw}
}

// Send writes a struct of strings, integers, booleans, slices and structs. The files stay the caller's.
func (c *Conn) Send(message any, files ...*os.File) error {
	data := encode(make([]byte, headerSize, 512), reflect.ValueOf(message))
	if len(data) > maxMessage || len(files) > maxFiles {
		return fmt.Errorf("a message of %d bytes and %d descriptors is too large for the jail", len(data), len(files))
	}
	*(*uint32)(unsafe.Pointer(&data[0])) = uint32(len(data) - headerSize)
	var rights []byte
	if len(files) > 0 {
		fds := make([]int, len(files))
		for i, file := range files {
			fds[i] = Descriptor(file)
		}
		rights = syscall.UnixRights(fds...)
	}
	c.send.Lock()
	defer c.send.Unlock()
	var err error
	closed := c.raw.Control(func(fd uintptr) {
		for len(data) > 0 && err == nil {
			var n int
			if n, err = syscall.SendmsgN(int(fd), data, rights, nil, syscall.MSG_NOSIGNAL); err == nil {
				data, rights = data[n:], nil
			} else if errors.Is(err, syscall.EINTR) {
				err = nil
			}
		}
	})
	return errors.Join(closed, err)
}

// Receive reads the next message into a pointer to the type that was sent.
func (c *Conn) Receive(message any) ([]*os.File, error) {
	var size uint32
	rights := make([]byte, syscall.CmsgSpace(4*maxFiles))
	files, err := c.fill(unsafe.Slice((*byte)(unsafe.Pointer(&size)), headerSize), rights)
	if err == nil && size > maxMessage {
		err = errMalformed
	}
	if err == nil {
		data := make([]byte, size)
		if _, err = c.fill(data, nil); err == nil {
			err = unmarshal(data, message)
		}
	}
	if err != nil {
		CloseAll(files)
		return nil, err
	}
	return files, nil
}

func (c *Conn) fill(data, rights []byte) (files []*os.File, err error) {
	closed := c.raw.Control(func(fd uintptr) {
		for len(data) > 0 && err == nil {
			n, rightsSize, _, _, failure := syscall.Recvmsg(int(fd), data, rights, syscall.MSG_CMSG_CLOEXEC)
			switch {
			case errors.Is(failure, syscall.EINTR):
			case failure != nil:
				err = failure
			case n == 0:
				err = io.EOF
			default:
				data = data[n:]
				files = append(files, parseRights(rights[:rightsSize])...)
			}
		}
	})
	return files, errors.Join(closed, err)
}

func parseRights(rights []byte) (files []*os.File) {
	messages, _ := syscall.ParseSocketControlMessage(rights)
	for i := range messages {
		fds, _ := syscall.ParseUnixRights(&messages[i])
		for _, fd := range fds {
			files = append(files, os.NewFile(uintptr(fd), "jail"))
		}
	}
	return files
}

// Close ends the connection and wakes a blocked Receive.
func (c *Conn) Close() error {
	_ = c.raw.Control(func(fd uintptr) { _ = syscall.Shutdown(int(fd), syscall.SHUT_RDWR) })
	return c.file.Close()
}

// Descriptor returns a file's number. Unlike Fd, it never makes the file blocking.
func Descriptor(file *os.File) int {
	number := -1
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { number = int(fd) })
	}
	return number
}

// CloseAll closes files whose errors do not matter.
func CloseAll(files []*os.File) {
	for _, file := range files {
		file.Close()
	}
}
