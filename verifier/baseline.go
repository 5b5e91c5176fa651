package verifier

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"strconv"
	"strings"
	"syscall"
	"time"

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
		a.before = &view{label: "start", files: files}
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

// readVersion reads a file, a link's target or the absence of both.
func readVersion(root fs.FS, name string) (jail.OverlayFile, error) {
	info, err := fs.Lstat(root, name)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || err == nil && info.IsDir() {
		return jail.OverlayFile{Absent: true}, nil
	}
	if err != nil {
		return jail.OverlayFile{}, err
	}
	if info.Mode()&fs.ModeSymlink != 0 {
		target, err := fs.ReadLink(root, name)
		return jail.OverlayFile{Data: []byte(target), Mode: fs.ModeSymlink | 0o777}, err
	}
	file, err := root.Open(name)
	if err != nil {
		return jail.OverlayFile{}, err
	}
	data, err := readRegular(file, maxOverlay)
	return jail.OverlayFile{Data: data, Mode: info.Mode().Perm() | 0o644}, err
}

var errNoHead = errors.New("not a git repository with a commit")

// headFiles returns the files that turn the workspace back into HEAD. git runs in
// the jail, since a repository's settings can make it run anything.
func (a *attempt) headFiles(ctx context.Context) (map[string]jail.OverlayFile, error) {
	changes, err := a.git(ctx, nil, "diff", "--raw", "-z", "--no-abbrev", "--no-renames", "--relative", "--ignore-submodules", "HEAD", "--")
	if err != nil {
		return nil, errors.Join(errNoHead, err)
	}
	untracked, err := a.git(ctx, nil, "ls-files", "-z", "--others", "--exclude-standard")
	if err != nil {
		return nil, err
	}
	files := map[string]jail.OverlayFile{}
	for file := range strings.SplitSeq(string(untracked), "\x00") {
		if file != "" && !strings.HasSuffix(file, "/") {
			files[file] = jail.OverlayFile{Absent: true}
		}
	}
	var wanted []string
	var request bytes.Buffer
	for records := strings.Split(string(changes), "\x00"); len(records) >= 2; records = records[2:] {
		fields, file := strings.Fields(records[0]), records[1]
		if len(fields) < 3 || a.options.Sandbox.Files().Masked(file) {
			continue
		}
		mode, existed := map[string]fs.FileMode{":100644": 0o644, ":100755": 0o755, ":120000": fs.ModeSymlink | 0o777}[fields[0]]
		if files[file] = (jail.OverlayFile{Mode: mode, Absent: !existed}); existed {
			wanted = append(wanted, file)
			request.WriteString(fields[2] + "\n")
		}
	}
	if len(wanted) == 0 {
		return files, nil
	}
	blobs, err := a.git(ctx, &request, "cat-file", "--batch=%(objectsize)")
	reader := bufio.NewReader(bytes.NewReader(blobs))
	for _, file := range wanted {
		header, _ := reader.ReadString('\n')
		size, sizeErr := strconv.Atoi(strings.TrimSpace(header))
		if err != nil || sizeErr != nil || size < 0 || size > len(blobs) {
			return nil, fmt.Errorf("reading %s from HEAD: %w", file, errors.Join(err, sizeErr, io.ErrUnexpectedEOF))
		}
		data := make([]byte, size+1)
		_, err = io.ReadFull(reader, data)
		files[file] = jail.OverlayFile{Data: data[:size], Mode: files[file].Mode}
	}
	return files, err
}

func (a *attempt) git(ctx context.Context, input io.Reader, arguments ...string) ([]byte, error) {
	return a.capture(ctx, input, append([]string{"git", "--no-optional-locks", "-c", "core.fsmonitor=false"}, arguments...)...)
}

// capture returns the exact output of a command that only reads.
func (v *Verifier) capture(ctx context.Context, input io.Reader, argv ...string) ([]byte, error) {
	out := &boundedBuffer{}
	process, err := v.options.Sandbox.Start(ctx, jail.Spec{Argv: argv, Streams: jail.Pipes, Stdin: input, Stdout: out, ReadOnly: true, Timeout: 5 * time.Minute})
	if err != nil {
		return nil, err
	}
	if result := process.Wait(); result.Status != jail.StatusOK {
		return nil, fmt.Errorf("%s: %s: %s", argv[0], result.Status, strings.TrimSpace(result.Stderr))
	}
	if len(out.data) > maxOverlay {
		return nil, errTooMuchChanged
	}
	return out.data, nil
}

// boundedBuffer stops growing just past maxOverlay.
type boundedBuffer struct{ data []byte }

func (b *boundedBuffer) Write(data []byte) (int, error) {
	if len(b.data) <= maxOverlay {
		b.data = append(b.data, data...)
	}
	return len(data), nil
}
