package egress

import (
	"bytes"
	"cmp"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/proofcage/proofcage/jail/internal/beneath"
)

// isUsers reports whether a path exists where no command can have written it.
func (p *Proxy) isUsers(path string) bool {
	real, err := filepath.EvalSymlinks(path)
	return err == nil && filepath.IsAbs(path) && !slices.ContainsFunc(p.options.Writable, func(dir string) bool {
		return beneath.Within(real, dir) || beneath.Within(filepath.Clean(path), dir)
	})
}

// runOnHost runs one of the user's own programs, such as a credential helper. It
// runs outside any repository, with nothing of the workspace on its PATH, and
// with no terminal, which belongs to the dashboard. The command's clock stops
// meanwhile, since the user may have to touch a key.
func (c *Call) runOnHost(input []byte, program string, args ...string) (stdout, stderr []byte, err error) {
	p := c.proxy
	path := slices.DeleteFunc(filepath.SplitList(cmp.Or(p.getenv("PATH"), "/usr/bin:/bin")), func(dir string) bool { return !p.isUsers(dir) })
	candidates := []string{program}
	for _, dir := range path {
		candidates = append(candidates, filepath.Join(dir, program))
	}
	i := slices.IndexFunc(candidates, p.isUsers)
	if i < 0 {
		return nil, nil, fmt.Errorf("%s is not installed outside the workspace", program)
	}

	command := exec.CommandContext(c.life, candidates[i], args...)
	command.Env = slices.DeleteFunc(slices.Clone(p.options.Environ), func(pair string) bool {
		name, _, _ := strings.Cut(pair, "=")
		return slices.Contains([]string{"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GPG_TTY"}, name)
	})
	command.Env = append(command.Env, "PATH="+strings.Join(path, ":"), "HOME="+p.options.Home, "GIT_TERMINAL_PROMPT=0")
	var out, complaints bytes.Buffer
	command.Dir, command.Stdin, command.Stdout, command.Stderr = "/", bytes.NewReader(input), &out, &complaints
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	// An agent that the program starts may keep its output open.
	command.WaitDelay = time.Second
	defer c.grant.Pause()()
	if err = command.Run(); command.ProcessState != nil && command.ProcessState.Success() {
		err = nil
	}
	return out.Bytes(), complaints.Bytes(), err
}
