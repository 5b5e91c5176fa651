// Command bareinit is the least init that runs a host program in a microVM. It
// is what the microVM tier's start-up is measured against.
package main

import (
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func main() {
	modules, _ := filepath.Glob("/modules/*")
	for _, path := range modules {
		code, err := os.ReadFile(path)
		must(err)
		must(unix.InitModule(code, ""))
	}
	must(os.Mkdir("/host", 0o755))
	must(unix.Mount("cached", "/host", "9p", unix.MS_RDONLY, "trans=virtio,version=9p2000.L,msize=512000,cache=loose"))
	pid, err := syscall.ForkExec("/bin/true", []string{"true"}, &syscall.ProcAttr{Sys: &syscall.SysProcAttr{Chroot: "/host"}})
	must(err)
	var status unix.WaitStatus
	_, err = unix.Wait4(pid, &status, 0, nil)
	must(err)
	fmt.Println("true exited", status.ExitStatus())
	must(unix.IoctlSetInt(1, unix.TCSBRK, 1))
	must(unix.Reboot(unix.LINUX_REBOOT_CMD_RESTART))
}
