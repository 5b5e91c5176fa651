package namespace

import (
	"fmt"
	"io/fs"
	"os"
	"strings"
	"syscall"
)

// Refusal says why this machine lets no jail start, and what to do about it.
type Refusal struct {
	Cause, Fix string
	Err        error
}

func (r *Refusal) Error() string {
	return fmt.Sprintf("cannot build the jail, so nothing ran: %s (%v). Fix: %s", r.Cause, r.Err, r.Fix)
}

func (r *Refusal) Unwrap() error { return r.Err }

const dockerFlags = "--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined"

func explain(err error) error {
	program, _ := os.Executable()
	return diagnose(err, os.DirFS("/"), program)
}

// diagnose goes by an error's text, since the helpers' errors arrive as text.
func diagnose(err error, root fs.FS, program string) error {
	is := func(errno syscall.Errno) bool { return strings.Contains(err.Error(), errno.Error()) }
	setting := func(name string) string {
		data, _ := fs.ReadFile(root, "proc/sys/"+name)
		return strings.TrimSpace(string(data))
	}
	has := func(path string) bool { _, err := fs.Stat(root, path); return err == nil }
	// A source that the user may not reach says nothing about the machine.
	refused := is(syscall.EPERM) || is(syscall.EACCES) && !strings.Contains(err.Error(), "open_tree")
	for _, row := range []struct {
		applies    bool
		cause, fix string
	}{
		{is(syscall.ENOSPC) && setting("user/max_user_namespaces") == "0" && !has("run/proofcage"), "user namespaces are switched off",
			"sudo sysctl -w user.max_user_namespaces=16384, and keep that line in /etc/sysctl.d/"},
		{(refused || is(syscall.ENOSPC)) && has("run/proofcage"), "this is a proofcage jail already, and jails do not nest",
			"run proofcage outside the jail"},
		{refused && setting("kernel/unprivileged_userns_clone") == "0", "user namespaces are for root only",
			"sudo sysctl -w kernel.unprivileged_userns_clone=1, and keep that line in /etc/sysctl.d/"},
		{(refused || is(syscall.ENOSYS)) && (has(".dockerenv") || has("run/.containerenv")), "this container forbids namespaces or mounts",
			"start it with: docker run " + dockerFlags},
		{refused && setting("kernel/apparmor_restrict_unprivileged_userns") == "1", "AppArmor restricts user namespaces",
			fmt.Sprintf(`echo 'abi <abi/4.0>, profile proofcage %q flags=(unconfined) { userns, }' | sudo tee /etc/apparmor.d/proofcage && sudo apparmor_parser -r /etc/apparmor.d/proofcage`, program)},
		{is(syscall.ENOSYS), "this kernel lacks a system call that the jail needs", "use Linux 5.12 or later"},
	} {
		if row.applies {
			return &Refusal{Cause: row.cause, Fix: row.fix, Err: err}
		}
	}
	return fmt.Errorf("cannot build the jail, so nothing ran: %w (`proofcage doctor` checks this machine)", err)
}
