package cgroup

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
)

// roleVariable makes the test binary act as one of the tests' subjects.
const roleVariable = "CGROUP_TEST_ROLE"

func TestMain(m *testing.M) {
	switch os.Getenv(roleVariable) {
	case "":
		os.Exit(m.Run())
	case "allocate":
		block := make([]byte, 96<<20)
		for i := 0; i < len(block); i += 4096 {
			block[i] = 1
		}
	case "supervise":
		supervise()
	}
}

// supervise leaves a process in a group, names both, and waits to be killed.
func supervise() {
	tree, err := Open(-1)
	if err != nil {
		panic(err)
	}
	group, err := tree.New(Limits{})
	if err != nil {
		panic(err)
	}
	if err := start(group, exec.Command("sleep", "60")); err != nil {
		panic(err)
	}
	fmt.Println(tree.dirs.pids)
	time.Sleep(time.Minute)
	runtime.KeepAlive(tree)
}

// start joins the way the jail does on each version.
func start(g *Group, cmd *exec.Cmd) error {
	if g.Dir() != nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: int(g.Dir().Fd())}
		return cmd.Start()
	}
	join := ""
	for i := range g.Tasks() {
		join += fmt.Sprintf("echo 0 >&%d; ", 3+i)
	}
	cmd.ExtraFiles = g.Tasks()
	cmd.Path, cmd.Args = "/bin/sh", append([]string{"sh", "-ec", join + `exec "$@"`, "sh"}, cmd.Args...)
	return cmd.Start()
}

func openTree(t *testing.T) *Tree {
	t.Helper()
	tree, err := Open(-1)
	if err != nil {
		// An ordinary user has no cgroup on a v1 host. The guest test covers that user.
		if os.Getenv("CI") == "true" && os.Geteuid() == 0 || os.Getenv("CGROUP_TEST_WANT") != "" {
			t.Fatal(err)
		}
		t.Skip(err)
	}
	if want := os.Getenv("CGROUP_TEST_WANT"); want != "" && tree.Kind() != want {
		t.Fatalf("got %s, want %s", tree.Kind(), want)
	}
	t.Cleanup(func() {
		if err := tree.Close(); err != nil {
			t.Error(err)
		}
	})
	return tree
}

func started(t *testing.T, tree *Tree, limits Limits, cmd *exec.Cmd) *Group {
	t.Helper()
	group, err := tree.New(limits)
	if err != nil {
		t.Fatal(err)
	}
	if err := start(group, cmd); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := group.Close(); err != nil {
			t.Error(err)
		}
		_ = cmd.Wait()
	})
	return group
}

func self(role string) *exec.Cmd {
	path, _ := os.Executable()
	cmd := exec.Command(path)
	cmd.Env = append(os.Environ(), roleVariable+"="+role)
	return cmd
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}

func TestAllocationPastTheLimitIsKilledAndCounted(t *testing.T) {
	cmd := self("allocate")
	group := started(t, openTree(t), Limits{Memory: 48 << 20}, cmd)
	if err := cmd.Wait(); err == nil {
		t.Fatal("96 MiB fitted into 48 MiB")
	}
	if usage := group.Usage(); usage.OOMKills == 0 {
		t.Errorf("no OOM kill in %+v", usage)
	}
}

func TestPeakAndCPUTimeOutliveTheProcess(t *testing.T) {
	cmd := self("allocate")
	group := started(t, openTree(t), Limits{Memory: 1 << 30}, cmd)
	if err := cmd.Wait(); err != nil {
		t.Fatal(err)
	}
	usage := group.Usage()
	if usage.Peak < 90<<20 || usage.Memory > 32<<20 || usage.CPU <= 0 || usage.OOMKills != 0 || usage.Processes != 0 {
		t.Errorf("got %+v", usage)
	}
}

func TestForksPastTheLimitAreRefusedAndCounted(t *testing.T) {
	cmd := exec.Command("sh", "-c", "for i in 1 2 3 4 5 6 7 8; do sleep 60 & done")
	group := started(t, openTree(t), Limits{Processes: 4}, cmd)
	_ = cmd.Wait()
	if usage := group.Usage(); usage.ForksRefused == 0 || usage.Processes > 4 {
		t.Errorf("got %+v", usage)
	}
}

func TestBusyLoopIsThrottledToItsShare(t *testing.T) {
	tree := openTree(t)
	if !tree.LimitsCPU() {
		t.Skip("the cpu controller is not delegated")
	}
	group := started(t, tree, Limits{CPU: 0.02}, exec.Command("sh", "-c", "while :; do :; done"))
	eventually(t, "throttling", func() bool { return field(read(group.dirs.cpu, "cpu.stat"), "nr_throttled") > 0 })
}

func TestKillEndsDetachedProcessesAndSparesOtherGroups(t *testing.T) {
	tree := openTree(t)
	other := started(t, tree, Limits{}, exec.Command("sleep", "60"))
	group := started(t, tree, Limits{}, exec.Command("sh", "-c", "setsid sleep 60 & setsid sleep 60 & wait"))
	members := func(g *Group) int { return len(strings.Fields(read(g.dirs.pids, "cgroup.procs"))) }
	eventually(t, "all processes", func() bool { return members(group) == 3 && members(other) == 1 })
	group.Kill()
	eventually(t, "an empty group", func() bool { return members(group) == 0 })
	if members(other) != 1 {
		t.Error("the other group's process is gone")
	}
}

func TestOpenClearsWhatAKilledSupervisorLeftAndSparesLiveOnes(t *testing.T) {
	live := openTree(t)
	cmd := self("supervise")
	cmd.Stderr = os.Stderr
	output, err := cmd.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	line, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	left := strings.TrimSpace(line)
	eventually(t, "a process to leave behind", func() bool { return number(read(left, "pids.current")) > 0 })
	_ = cmd.Process.Kill()
	_ = cmd.Wait()

	openTree(t)
	// Another start on this machine may be the one that is sweeping.
	eventually(t, "the removal of "+left, func() bool {
		_, err := os.Stat(left)
		return os.IsNotExist(err)
	})
	if _, err := live.New(Limits{}); err != nil {
		t.Errorf("a live tree was swept: %v", err)
	}
}
