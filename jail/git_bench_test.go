package jail

import (
	"slices"
	"testing"
	"time"
)

// BenchmarkHistoryGuard shows what guarding the history adds to a command that
// may write to git, as a ratio to a `git status` in the same repository, which
// has 1,000 loose objects.
func BenchmarkHistoryGuard(b *testing.B) {
	s := newRepository(b)
	s.onHost("for i in $(seq 1000); do echo $i > f$i; done; git add -A; git commit -qm many")
	time.Sleep(2 * time.Second) // until the objects count as settled, as most of a real repository's are
	repo, err := openRepo(s.Options)
	s.must(err)
	var guard, status []time.Duration
	for b.Loop() {
		for range 41 {
			start := time.Now()
			call, err := repo.Begin()
			s.must(err)
			call.Mounts()
			call.End()
			middle := time.Now()
			s.onHost("exec git status")
			guard, status = append(guard, middle.Sub(start)), append(status, time.Since(middle))
		}
	}
	slices.Sort(guard)
	slices.Sort(status)
	b.ReportMetric(guard[len(guard)/2].Seconds()*1000, "guard-ms")
	b.ReportMetric(float64(guard[len(guard)/2])/float64(status[len(status)/2]), "x-git-status")
}
