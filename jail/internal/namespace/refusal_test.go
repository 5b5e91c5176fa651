package namespace

import (
	"strings"
	"syscall"
	"testing"
	"testing/fstest"
)

func TestARefusalNamesItsCauseAndFix(t *testing.T) {
	for _, c := range []struct {
		errno       syscall.Errno
		file, value string
		want        string
	}{
		{syscall.EACCES, "proc/sys/kernel/apparmor_restrict_unprivileged_userns", "1\n", `profile proofcage "/opt/proofcage" flags=(unconfined) { userns, }`},
		{syscall.EPERM, ".dockerenv", "", "--security-opt seccomp=unconfined"},
		{syscall.EPERM, "proc/sys/kernel/unprivileged_userns_clone", "0\n", "kernel.unprivileged_userns_clone=1"},
		{syscall.ENOSPC, "proc/sys/user/max_user_namespaces", "0\n", "user.max_user_namespaces=16384"},
		{syscall.EPERM, "run/proofcage", "", "jails do not nest"},
		{syscall.ENOSYS, "other", "", "Linux 5.12"},
		{syscall.ENOMEM, ".dockerenv", "", "proofcage doctor"},
	} {
		err := diagnose(c.errno, fstest.MapFS{c.file: {Data: []byte(c.value)}}, "/opt/proofcage")
		if !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), "nothing ran") {
			t.Errorf("%s: got %v", c.file, err)
		}
	}
}
