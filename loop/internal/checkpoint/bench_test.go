package checkpoint

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"
	"time"
)

func BenchmarkUnchangedTreeAgainstGitStatus(b *testing.B) {
	f := newFixture(b, `git init -q; printf '*.o\n/build/\n**/tmp\n' > .gitignore`)
	for i := range 50_000 {
		dir := fmt.Sprintf("%s/p%d/q%d", f.work, i/1000, i/25%40)
		// Few distinct contents keep the set-up short, and cost a scan the same.
		if err := errors.Join(os.MkdirAll(dir, 0o755), os.WriteFile(fmt.Sprintf("%s/f%d.go", dir, i), fmt.Appendln(nil, i%997), 0o644)); err != nil {
			b.Fatal(err)
		}
	}
	// Git reads again the files that are as new as its index, to the second.
	time.Sleep(1100 * time.Millisecond)
	f.sh("git add -A; git -c gc.auto=0 commit -qm all; git status")
	first := f.snap()
	var status, warm, cold []time.Duration
	timed := func(times *[]time.Duration, run func()) {
		start := time.Now()
		run()
		*times = append(*times, time.Since(start))
	}
	for b.Loop() {
		for range 15 {
			timed(&status, func() {
				if out, err := exec.Command("git", "-C", f.work, "status", "--porcelain").CombinedOutput(); err != nil || len(out) > 0 {
					b.Fatalf("git status: %v %s", err, out)
				}
			})
			timed(&warm, func() { equal(b, "checkpoint", f.snap().ID, first.ID) })
			timed(&cold, func() { f.reopen(); f.snap() })
		}
	}
	median := func(times []time.Duration) float64 {
		return slices.Sorted(slices.Values(times))[len(times)/2].Seconds()
	}
	b.ReportMetric(median(warm)/median(status), "x-git-status")
	b.ReportMetric(median(cold)/median(status), "x-git-status-reopened")
	b.ReportMetric(1000*median(warm), "ms/checkpoint")
}
