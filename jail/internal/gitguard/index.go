package gitguard

import (
	"path/filepath"

	"github.com/proofcage/proofcage/internal/gitindex"
)

const maxIndexSize = 1 << 30

// Tracked reports whether the index of the repository, or of a submodule, listed
// path when first asked. An index that cannot be read lists nothing, so that a
// doubt leaves a file masked.
func (r *Repo) Tracked(path string) bool { return r.tracked()[path] }

func (r *Repo) readTracked() map[string]bool {
	tracked := map[string]bool{}
	if r.gitDir == "" {
		return tracked
	}
	for _, repo := range r.repositories() {
		added, _ := gitindex.Paths(func(name string) []byte { return r.read(filepath.Join(repo.dir, name), maxIndexSize) })
		for _, name := range added {
			tracked[repo.top+"/"+name] = true
		}
	}
	return tracked
}
