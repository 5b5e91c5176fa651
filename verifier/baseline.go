package verifier

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"

	"github.com/proofcage/proofcage/jail"
	"github.com/proofcage/proofcage/verifier/internal/detect"
)

// maxOverlay bounds the old versions of files that are held in memory at once.
const maxOverlay = 256 << 20

var errTooMuchChanged = fmt.Errorf("the changed files come to more than %d MiB", maxOverlay>>20)

// atStart returns what a check says of the baseline, running it there the first
// time. It returns nil if there is no baseline.
func (a *attempt) atStart(ctx context.Context, c detect.Check, now execution) (*execution, error) {
	if a.before == nil {
		files, err := a.startingFiles(ctx)
		if err != nil {
			if ctx.Err() == nil && !errors.Is(err, errNoHead) {
				a.note("findings could not be compared with the starting tree: " + err.Error())
			}
			return nil, ctx.Err()
		}
		a.before = &view{label: labelStart, files: files}
	}
	// A tool that was installed since then has to be asked again.
	a.awaitScan()
	key := keyOf(c) + a.state.fingerprint
	if len(a.before.files) == 0 {
		if a.inSession() && !now.skipped {
			a.past[key] = now
		}
		return &now, nil
	}
	if past, ok := a.past[key]; ok {
		return &past, nil
	}
	past, err := a.execute(ctx, c, a.over(*a.before), nil)
	if err == nil && a.inSession() && !past.skipped && len(past.blockedHosts()) == 0 {
		a.past[key] = past
	}
	return &past, err
}

// over lays a view over the one that the checks use. Python would take the
// cached bytecode of a replaced file for the file, if size and second agreed.
func (a *attempt) over(top view) view {
	files := map[string]jail.OverlayFile{}
	maps.Copy(files, a.here.files)
	maps.Copy(files, a.bytecodeOf(func(source string, _ fs.FileInfo) bool {
		_, replaced := top.files[source]
		return replaced
	}))
	maps.Copy(files, top.files)
	return view{label: top.label, files: files, scratch: true}
}

// startingFiles returns the files that turn the workspace back into the baseline.
func (a *attempt) startingFiles(ctx context.Context) (map[string]jail.OverlayFile, error) {
	if !a.inSession() {
		return a.headFiles(ctx)
	}
	files, size := map[string]jail.OverlayFile{}, 0
	for _, file := range a.changed {
		version, err := readVersion(a.options.Trees.FS(a.options.Baseline), file)
		if size += len(version.Data); size > maxOverlay {
			err = errTooMuchChanged
		}
		if err != nil {
			return nil, err
		}
		files[file] = version
	}
	maps.Copy(files, a.changedIgnoredSettings())
	return files, nil
}
