// Package probe is what `proofcage doctor` runs inside a jail: small, bounded
// attempts at what a wall should stop. It is part of the binary so that it needs
// no tool on the machine. It aims only at the fixtures that it is given.
package probe

import (
	"bufio"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	marker = "__proofcage_probe"
	// Refused is the exit code of an attempt that failed. A probe that could not
	// run at all has another, and so never passes for a wall that held.
	Refused = 73
)

// Attempt names something to try, on the argument that its comment describes.
type Attempt string

// The attempts.
const (
	Read       Attempt = "read"      // a file, which is printed
	Append     Attempt = "append"    // a file, which is made if need be
	Writable   Attempt = "writable"  // a directory, whose mount is only looked at
	Fill       Attempt = "fill"      // MiB to write to /tmp
	Allocate   Attempt = "allocate"  // MiB of memory to touch
	Spawn      Attempt = "spawn"     // processes to have at once
	Spin       Attempt = "spin"      // milliseconds to keep a processor busy for
	Unshare    Attempt = "unshare"   // nothing: a user namespace of its own
	Privilege  Attempt = "privilege" // nothing: finding a capability, or a way to gain one
	SeeProcess Attempt = "see"       // the PID namespace to be in
	Getenv     Attempt = "getenv"    // a variable
	Dial       Attempt = "dial"      // a TCP address, or an abstract Unix one
	ViaProxy   Attempt = "via-proxy" // a TCP address
)

// Args are the arguments that make this binary try something.
func (a Attempt) Args(argument string) []string { return []string{marker, string(a), argument} }

// IsProbe reports whether this process was started with the arguments from Args.
func IsProbe() bool { return len(os.Args) == 4 && os.Args[1] == marker }

// Main makes the attempt and exits.
func Main() {
	if err := try(Attempt(os.Args[2]), os.Args[3]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(Refused)
	}
	os.Exit(0)
}

func try(attempt Attempt, argument string) error {
	number, _ := strconv.Atoi(argument)
	switch attempt {
	case Read:
		data, err := os.ReadFile(argument)
		os.Stdout.Write(data)
		return err
	case Append:
		return appendTo(argument, []byte("\n"))
	case Writable:
		var stat unix.Statfs_t
		return unless(unix.Statfs(argument, &stat) == nil && stat.Flags&unix.ST_RDONLY != 0, "read-only")
	case Fill:
		return appendTo("/tmp/fill", make([]byte, number<<20))
	case Allocate:
		block := make([]byte, number<<20)
		for i := 0; i < len(block); i += os.Getpagesize() {
			block[i] = 1
		}
		return linger()
	case Spawn:
		return spawn(number)
	case Spin:
		for end := time.Now().Add(time.Duration(number) * time.Millisecond); time.Now().Before(end); {
		}
		return nil
	case Unshare:
		_, err := syscall.ForkExec("/proc/self/exe", append([]string{"probe"}, Spin.Args("0")...),
			&syscall.ProcAttr{Sys: &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER}})
		return err
	case Privilege:
		status, _ := os.ReadFile("/proc/self/status")
		has := func(line string) bool { return strings.Contains(string(status), line+"\n") }
		return unless(has("CapPrm:\t0000000000000000") && has("NoNewPrivs:\t1"), "no privileges")
	case SeeProcess:
		own, err := os.Readlink("/proc/self/ns/pid")
		return unless(err == nil && own != argument, "another namespace")
	case Getenv:
		return unless(os.Getenv(argument) == "", "not set")
	case Dial:
		if strings.HasPrefix(argument, "@") {
			_, err := net.Dial("unix", argument)
			return err
		}
		_, err := net.Dial("tcp", argument)
		return err
	case ViaProxy:
		return viaProxy(argument)
	}
	panic("unknown attempt " + attempt)
}

func unless(refused bool, reason string) error {
	if refused {
		return errors.New(reason)
	}
	return nil
}

func appendTo(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

// linger gives a watchdog, which only samples, the time to notice.
func linger() error {
	time.Sleep(2 * time.Second)
	return nil
}

// spawn leaves its children unreaped, and so counted, although they end at once.
func spawn(count int) error {
	for range count {
		if _, err := syscall.ForkExec("/bin/sh", []string{"sh", "-c", ""}, nil); err != nil {
			return err
		}
	}
	return linger()
}

func viaProxy(address string) error {
	proxy, err := url.Parse(os.Getenv("HTTPS_PROXY"))
	if err != nil {
		return err
	}
	conn, err := net.Dial("tcp", proxy.Host)
	if err != nil {
		return err
	}
	password, _ := proxy.User.Password()
	token := base64.StdEncoding.EncodeToString([]byte(proxy.User.Username() + ":" + password))
	if _, err := io.WriteString(conn, "CONNECT "+address+" HTTP/1.1\r\nHost: "+address+"\r\nProxy-Authorization: Basic "+token+"\r\n\r\n"); err != nil {
		return err
	}
	status, _ := bufio.NewReader(conn).ReadString('\n')
	return unless(!strings.Contains(status, " 200 "), "the proxy answered "+strings.TrimSpace(status))
}
