package goalpost

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// A graft puts the tests or settings of a file's old text into its new text, and
// says whether they differed.
type graft func(before, after []byte) (restored []byte, differs bool)

// mixed returns the graft for a file that holds both goalposts and ordinary
// things, so that adding a dependency or a function moves nothing.
func mixed(file string) (graft, Layers) {
	switch path.Base(file) {
	case "package.json":
		return keys(json.Unmarshal, json.Marshal, "scripts", "workspaces", "jest", "mocha", "ava", "tap", "c8", "nyc", "eslintConfig", "xo", "standard"), Tests | Static
	case "pyproject.toml":
		return keys(toml.Unmarshal, toml.Marshal, "tool.pytest", "tool.coverage", "tool.ruff", "tool.mypy", "project.entry-points.pytest11"), Tests | Static
	case "Cargo.toml":
		return keys(toml.Unmarshal, toml.Marshal, "test", "lib.test", "lib.doctest", "lib.harness", "package.autotests", "lints", "workspace.lints",
			"workspace.default-members", "workspace.exclude", "features.default", "profile.test", "profile.dev", "patch"), Tests | Static
	case "go.mod":
		return goReplacements, Tests
	case "pom.xml":
		return mavenBuild, Tests
	}
	if path.Ext(file) == ".rs" {
		return rustTests, Tests
	}
	return nil, 0
}

// maxNesting is far above any manifest's. TOML repeats a table's whole path in its
// header, so writing a deep one takes the square of its size.
const maxNesting = 500

func deeperThan(levels int, value any) bool {
	var members []any
	switch value := value.(type) {
	case map[string]any:
		members = slices.Collect(maps.Values(value))
	case []any:
		members = value
	default:
		return false
	}
	return levels == 0 || slices.ContainsFunc(members, func(member any) bool { return deeperThan(levels-1, member) })
}

// keys grafts the values at dotted paths. A file that cannot be parsed is
// restored whole.
func keys(parse func([]byte, any) error, format func(any) ([]byte, error), paths ...string) graft {
	read := func(data []byte) (map[string]any, bool) {
		table := map[string]any{}
		data = bytes.TrimPrefix(data, []byte("\xef\xbb\xbf"))
		ok := len(data) == 0 || parse(data, &table) == nil && table != nil && !deeperThan(maxNesting, table)
		return table, ok
	}
	return func(before, after []byte) ([]byte, bool) {
		old, oldOK := read(before)
		now, nowOK := read(after)
		if !oldOK || !nowOK {
			return before, true
		}
		differs := false
		for _, dotted := range paths {
			differs = graftKey(old, now, strings.Split(dotted, ".")) || differs
		}
		restored, err := format(now)
		if err != nil {
			return before, true
		}
		return restored, differs
	}
}

func graftKey(old, now map[string]any, keys []string) (differs bool) {
	key := keys[0]
	if len(keys) > 1 {
		oldTable, _ := old[key].(map[string]any)
		table, ok := now[key].(map[string]any)
		if !ok {
			table = map[string]any{}
		}
		if differs = graftKey(oldTable, table, keys[1:]); differs {
			now[key] = table
		}
		return differs
	}
	if reflect.DeepEqual(old[key], now[key]) {
		return false
	}
	if now[key] = old[key]; old[key] == nil {
		delete(now, key)
	}
	return true
}

// goReplacements grafts replace directives, which can swap an assertion library.
func goReplacements(before, after []byte) ([]byte, bool) {
	_, old := splitGoMod(before)
	rest, now := splitGoMod(after)
	return slices.Concat(rest, []byte("\n"), old), before != nil && !bytes.Equal(old, now)
}

// goModWordEnds are the characters that end a word within a line of go.mod.
const goModWordEnds = " \t\r()[]{},"

// splitGoMod goes by lines, because x/mod/modfile compiles patterns at every start
// of the program.
func splitGoMod(text []byte) (rest, replacements []byte) {
	inBlock := false
	for line := range bytes.Lines(text) {
		trimmed := bytes.TrimSpace(line)
		if inBlock {
			inBlock = !bytes.HasPrefix(trimmed, []byte(")"))
		} else if arguments, ok := bytes.CutPrefix(trimmed, []byte("replace")); ok && bytes.IndexAny(arguments, goModWordEnds) == 0 {
			arguments, _, _ = bytes.Cut(arguments, []byte("//"))
			inBlock = string(bytes.TrimSpace(arguments)) == "("
		} else {
			rest = append(rest, line...)
			continue
		}
		replacements = append(append(replacements, trimmed...), '\n')
	}
	return rest, replacements
}

// mavenBuild keeps the new dependencies in the old build.
func mavenBuild(before, after []byte) ([]byte, bool) {
	oldStart, oldEnd, oldOK := mavenDependencies(before)
	start, end, ok := mavenDependencies(after)
	if !oldOK || !ok {
		return before, true
	}
	restored := slices.Concat(before[:oldStart], after[start:end], before[oldEnd:])
	return restored, !bytes.Equal(restored, after)
}

// mavenDependencies finds a project's dependencies, or the place for them.
func mavenDependencies(pom []byte) (start, end int64, ok bool) {
	decoder := xml.NewDecoder(bytes.NewReader(pom))
	for depth := 0; ; {
		offset := decoder.InputOffset()
		token, err := decoder.Token()
		if err != nil {
			return 0, 0, false
		}
		switch element := token.(type) {
		case xml.StartElement:
			if depth++; depth == 2 && element.Name.Local == "dependencies" {
				err := decoder.Skip()
				return offset, decoder.InputOffset(), err == nil
			}
		case xml.EndElement:
			if depth--; depth == 0 {
				return offset, offset, true
			}
		}
	}
}

// rustTests grafts the test modules that live beside the code.
func rustTests(before, after []byte) ([]byte, bool) {
	_, oldTests := splitRust(before)
	code, tests := splitRust(after)
	return slices.Concat(code, []byte("\n"), oldTests), !bytes.Equal(oldTests, tests)
}

// splitRust relies on the usual layout: a top-level test item starts and ends in
// the first column.
func splitRust(source []byte) (code, tests []byte) {
	inTests := false
	for line := range bytes.Lines(source) {
		text := strings.TrimRight(string(line), " \r\n")
		if !inTests && !strings.HasPrefix(text, "#[cfg(test)]") && !strings.HasPrefix(text, "#[test]") {
			code = append(code, line...)
			continue
		}
		tests = append(append(tests, text...), '\n')
		inTests = text == "" || text[0] == ' ' || text[0] == '\t' || !strings.HasSuffix(text, "}") && !strings.HasSuffix(text, ";")
	}
	return code, tests
}
