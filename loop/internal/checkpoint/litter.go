package checkpoint

import (
	"slices"
	"strings"
)

// litter lists what tools leave behind and can make again. It is left out as if
// ignored, so a tracked file or a "!" line in .gitignore brings it back.
var litter = [...]struct {
	// name is a whole name, or "*" and an ending.
	name string
	dir  bool
	// beside, if set, names a file that the same folder must hold.
	beside string
}{
	{name: "__pycache__", dir: true},   // Python's bytecode
	{name: "*.pyc"},                    // the same, from older Pythons
	{name: "*.egg-info", dir: true},    // pip install -e
	{name: ".pytest_cache", dir: true}, // pytest
	{name: ".mypy_cache", dir: true},   // mypy
	{name: ".ruff_cache", dir: true},   // ruff
	{name: ".hypothesis", dir: true},   // hypothesis
	{name: ".tox", dir: true},          // tox's environments
	{name: ".nox", dir: true},          // nox's environments
	{name: ".coverage"},                // coverage.py
	{name: "node_modules", dir: true},  // npm, pnpm and yarn
	{name: ".eslintcache"},             // eslint
	{name: "*.tsbuildinfo"},            // tsc --incremental
	{name: ".gradle", dir: true},       // Gradle's state
	{name: ".DS_Store"},                // the Finder, on a shared folder

	{name: "target", dir: true, beside: "Cargo.toml"},      // cargo's output
	{name: "target", dir: true, beside: "pom.xml"},         // Maven's output
	{name: "build", dir: true, beside: "build.gradle"},     // Gradle's output
	{name: "build", dir: true, beside: "build.gradle.kts"}, // the same
	{name: ".next", dir: true, beside: "package.json"},     // Next.js's output
}

// litterMarkers are files that show the folder holding them to be litter,
// whatever it is called.
var litterMarkers = [...]string{
	"pyvenv.cfg",   // a virtualenv
	"conda-meta",   // a conda environment
	"CACHEDIR.TAG", // the convention for caches
}

func (f *folder) isLitter(name string, isDir bool) bool {
	for i := range litter {
		row := &litter[i]
		if row.dir == isDir && (name == row.name || row.name[0] == '*' && strings.HasSuffix(name, row.name[1:])) &&
			(row.beside == "" || f.has(row.beside)) {
			return true
		}
	}
	return false
}

func (f *folder) markedAsLitter() bool { return slices.ContainsFunc(litterMarkers[:], f.has) }
