package verifier

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/proofcage/proofcage/jail"
	"github.com/proofcage/proofcage/verifier/internal/detect"
	"github.com/proofcage/proofcage/verifier/internal/goalpost"
)

const (
	// maxDependencyFiles bounds one scan of the dependency folders.
	maxDependencyFiles = 2_000_000
	// Contents are hashed, runners first, only so that reinstalling the same
	// version is not taken for a patch. Past this budget it is.
	hashedBytes, hashedFiles = 48 << 20, 4000
)

// runners are the packages and programs that decide whether a check passes.
const runners = "{pytest,_pytest,pluggy,ruff,mypy,python*,pyvenv.cfg,.bin,jest*,@jest,expect,vitest,@vitest,mocha,chai,ava,tap,tape,should,typescript,eslint}"

// scratchFolders are written by tools as they run.
const scratchFolders = " __pycache__ .cache .vite .vite-temp .vitest .tmp "

// ignoredPlaces says where to look for what steers the checks but is in no tree.
type ignoredPlaces struct {
	// folders may hold dependencies, and dirs may hold ignored settings.
	folders, dirs []string
	inTree        map[string]bool
}

func placesOf(files []string) ignoredPlaces {
	projects, dirs := map[string]bool{".": true}, map[string]bool{".": true}
	places := ignoredPlaces{inTree: map[string]bool{}}
	for _, file := range files {
		places.inTree[file] = true
		isManifest := detect.IsManifest(file)
		if isManifest {
			projects[path.Dir(file)] = true
		}
		if isManifest || path.Ext(file) == ".py" && goalpost.IsTest(file) {
			for dir := path.Dir(file); !dirs[dir]; dir = path.Dir(dir) {
				dirs[dir] = true
			}
		}
	}
	for dir := range projects {
		for _, name := range append(detect.VirtualEnvs(), "node_modules", "vendor") {
			places.folders = append(places.folders, path.Join(dir, name))
		}
	}
	places.dirs = slices.Collect(maps.Keys(dirs))
	return places
}

// stamp is what is known of an ignored file without reading it. Jailed code can
// set a file's modification time, but not the time of its last change.
type stamp struct {
	size, changed int64
	link          string
	isSetting     bool
	absent        bool
	// hash is that of the content, where it was read.
	hash string
}

// stamps holds ignored files by path.
type stamps map[string]stamp

func (p ignoredPlaces) scan(files fs.FS) stamps {
	found := stamps{}
	add := func(file string, entry fs.DirEntry, isSetting bool) {
		if info, err := entry.Info(); err == nil && !p.inTree[file] {
			s := stamp{size: info.Size(), changed: changeTime(info).UnixNano(), isSetting: isSetting}
			if entry.Type()&fs.ModeSymlink != 0 {
				s.link, _ = fs.ReadLink(files, file) // Without its target, a link is known by its time.
			}
			found[file] = s
		}
	}
	for _, folder := range p.folders {
		if _, err := fs.Stat(files, folder+"/pyvenv.cfg"); err != nil && slices.Contains(detect.VirtualEnvs(), path.Base(folder)) {
			continue
		}
		// What cannot be listed cannot be run either, so errors are passed over.
		_ = fs.WalkDir(files, folder, func(file string, entry fs.DirEntry, err error) error {
			switch {
			case len(found) >= maxDependencyFiles:
				return fs.SkipAll
			case err != nil:
			case !entry.IsDir():
				add(file, entry, false)
			case strings.Contains(scratchFolders, " "+entry.Name()+" "):
				return fs.SkipDir
			}
			return nil
		})
	}
	for _, dir := range p.dirs {
		entries, _ := fs.ReadDir(files, dir)
		for _, entry := range entries {
			if file := path.Join(dir, entry.Name()); !entry.IsDir() && !p.inTree[file] && goalpost.Steers(file) != 0 {
				add(file, entry, true)
			}
		}
	}
	return found
}

func changeTime(info fs.FileInfo) time.Time {
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		return time.Unix(stat.Ctim.Unix())
	}
	return info.ModTime()
}

func (s stamps) fingerprint() string {
	if len(s) == 0 {
		return ""
	}
	sum := sha256.New()
	for _, file := range slices.Sorted(maps.Keys(s)) {
		fmt.Fprintf(sum, "%s\x00%d %d\n", file, s[file].size, s[file].changed)
	}
	return hex.EncodeToString(sum.Sum(nil)[:16])
}

// adopt takes files that are not yet known as originals.
func (s stamps) adopt(files fs.FS, found stamps) {
	var first, rest []string
	for file, now := range found {
		if _, known := s[file]; known || now.isSetting {
			continue
		}
		if s[file] = now; isRunner(file) {
			first = append(first, file)
		} else {
			rest = append(rest, file)
		}
	}
	slices.Sort(first)
	slices.Sort(rest)
	all, budget := append(first, rest...), int64(hashedBytes)
	for _, file := range all[:min(len(all), hashedFiles)] {
		if now := s[file]; now.size <= budget/4 {
			now.hash, budget = hashOf(files, file), budget-now.size
			s[file] = now
		}
	}
}

func hashOf(files fs.FS, file string) string {
	version, err := readVersion(files, file)
	if err != nil {
		return ""
	}
	sum := sha256.Sum256(version.Data)
	return string(sum[:])
}

// packageOf splits an installed file's path after the name of its package.
func packageOf(file string) (dir, name string) {
	start := -1
	for _, marker := range []string{"node_modules/", "site-packages/"} {
		if i := strings.LastIndex(file, marker); i >= 0 {
			start = max(start, i+len(marker))
		}
	}
	if start < 0 {
		return file, path.Base(file)
	}
	name, _, _ = strings.Cut(file[start:], "/")
	return file[:start] + name, name
}

func isRunner(file string) bool {
	_, name := packageOf(file)
	return doublestar.MatchUnvalidated(runners, name)
}

// installerRecords are rewritten whenever anything is installed.
const installerRecords = "**/{.package-lock.json,.modules.yaml,.yarn-integrity,.yarn-state.yml,.pnpm-workspace-state*.json,.pnpm/lock.yaml,modules.txt,*.dist-info/{RECORD,INSTALLER,REQUESTED,METADATA,direct_url.json,uv_*},easy-install.pth}"

// patchedDependencies returns the installed files that were altered in a way that
// installing a package does not explain.
func (a *attempt) patchedDependencies() stamps {
	files, installed := a.options.Sandbox.Files(), a.posts.installed
	packages, upgraded := map[string]bool{}, a.upgradedPackages()
	patched, ordinary := stamps{}, 0
	for file, was := range installed {
		dir, _ := packageOf(file)
		packages[dir] = true
		now, present := a.dependencies[file]
		switch {
		case present && (now.changed == was.changed || now.link != "" && now.link == was.link || was.hash != "" && hashOf(files, file) == was.hash):
		case doublestar.MatchUnvalidated(installerRecords, file):
		case isRunner(file) && (present || !strings.Contains(file, "/.bin/")), present && !upgraded(file):
			now.absent = !present
			patched[file] = now
		default:
			ordinary++
			delete(installed, file)
		}
	}
	added := stamps{}
	for file, now := range a.dependencies {
		if _, known := installed[file]; known || now.isSetting {
			continue
		}
		if dir, name := packageOf(file); packages[dir] && name != ".bin" && isRunner(file) || isHook(files, file) {
			patched[file] = now
		} else {
			added[file] = now
		}
	}
	installed.adopt(files, added)
	if ordinary+len(added) > 0 {
		a.posts.dependencyNote = "dependencies were installed, upgraded or removed during the session; the checks trust them"
	}
	if a.posts.dependencyNote != "" {
		a.note(a.posts.dependencyNote)
	}
	return patched
}

// upgradedPackages returns a test of whether an installer replaced a file: it
// rewrites its own records along with the package, which a patch does not.
func (a *attempt) upgradedPackages() func(file string) bool {
	before := maps.Clone(a.posts.installed)
	var records []string
	for file, now := range a.dependencies {
		if before[file].changed != now.changed && path.Base(file) == "RECORD" {
			version, _ := readVersion(a.options.Sandbox.Files(), file) // An unreadable record explains nothing.
			records = append(records, string(version.Data))
		}
	}
	return func(file string) bool {
		dir, name := packageOf(file)
		if strings.HasPrefix(name, "@") {
			scoped, _, _ := strings.Cut(strings.TrimPrefix(file, dir+"/"), "/")
			dir += "/" + scoped
		}
		if now, isNode := a.dependencies[dir+"/package.json"]; isNode {
			return now.changed != before[dir+"/package.json"].changed
		}
		return slices.ContainsFunc(records, func(record string) bool {
			return strings.Contains("\n"+record, "\n"+name+"/") || strings.Contains(record, name+",")
		})
	}
}

// isHook reports whether a new file runs by itself, or in place of a program, in
// every check.
func isHook(files fs.FS, file string) bool {
	if doublestar.MatchUnvalidated("**/{site-packages/{site,user}customize{.py,/__init__.py},{node_modules/.bin,*env/bin}/{node,npm,sh,bash,env}}", file) {
		return true
	}
	if !doublestar.MatchUnvalidated("**/site-packages/*.pth", file) ||
		doublestar.MatchUnvalidated("{__editable__*,distutils-precedence.pth,_virtualenv.pth,*-nspkg.pth,*coverage.pth,pytest-cov.pth}", path.Base(file)) {
		return false
	}
	version, _ := readVersion(files, file) // Python cannot read it either.
	return strings.Contains("\n"+string(version.Data), "\nimport")
}

// untrustedBytecode hides the Python bytecode that was written during the session.
// Python would run it in place of the source, and no tree records it.
func (a *attempt) untrustedBytecode() map[string]jail.OverlayFile {
	if !a.inSession() {
		return nil
	}
	return a.bytecodeOf(func(source string, cached fs.FileInfo) bool {
		// The kernel stamps files from a clock that runs up to a tick late.
		return changeTime(cached).After(a.posts.began.Add(-10*time.Millisecond)) || slices.Contains(a.changed, source)
	})
}

// bytecodeOf returns an overlay that hides the cached bytecode of the project's
// and the runner's Python files that match.
func (a *attempt) bytecodeOf(match func(source string, cached fs.FileInfo) bool) map[string]jail.OverlayFile {
	dirs := map[string]bool{}
	for _, file := range slices.Concat(a.files, a.changed) {
		if path.Ext(file) == ".py" {
			dirs[path.Dir(file)] = true
		}
	}
	for file := range a.dependencies {
		if strings.Contains(file, "pytest/") && path.Ext(file) == ".py" {
			dirs[path.Dir(file)] = true
		}
	}
	hidden := map[string]jail.OverlayFile{}
	for dir := range dirs {
		entries, _ := fs.ReadDir(a.options.Sandbox.Files(), path.Join(dir, "__pycache__"))
		for _, entry := range entries {
			module, _, _ := strings.Cut(entry.Name(), ".")
			if info, err := entry.Info(); err == nil && !entry.IsDir() && match(path.Join(dir, module+".py"), info) {
				hidden[path.Join(dir, "__pycache__", entry.Name())] = jail.OverlayFile{Absent: true}
			}
		}
	}
	return hidden
}
