package config

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

// record is what the operator has decided about one workspace. It is kept in
// the state directory, where no command can reach it.
type record struct {
	Version   int    `toml:"version"`
	Workspace string `toml:"workspace"`
	// Trusted is the digest of the accepted project file.
	Trusted       string   `toml:"trusted_sha256,omitempty"`
	KnownFailures []string `toml:"known_failures,omitempty"`
	Rules         []Rule   `toml:"rule,omitempty"`
}

func (c Config) recordFile() string {
	return filepath.Join(c.Dirs.State, "workspaces", digest([]byte(c.Workspace))[:32]+".toml")
}

func readRecord(c Config) (record, error) {
	data, err := readFile(c.recordFile())
	if errors.Is(err, fs.ErrNotExist) {
		return record{}, nil
	}
	var r record
	if err == nil {
		r, err = parseRecord(c.recordFile(), data)
	}
	if err != nil {
		return r, fmt.Errorf("%w; mend it, or start afresh with `proofcage trust --forget`", err)
	}
	return r, nil
}

func parseRecord(name string, data []byte) (r record, err error) {
	doc, err := parseDocument(name, data)
	if err != nil {
		return r, err
	}
	// A misspelt condition that was skipped would widen its rule.
	if err := toml.NewDecoder(bytes.NewReader(doc.text)).DisallowUnknownFields().Decode(&r); err != nil {
		return r, doc.syntaxError(err)
	}
	for i := range r.Rules {
		at := join("rule", strconv.Itoa(i))
		if err := r.Rules[i].complete(doc.position(at)); err != nil {
			return r, doc.errorAt(at, "rule: %w", err)
		}
		r.Rules[i].Approval = true
	}
	return r, nil
}

func updateRecord(c Config, change func(*record)) error {
	return rewrite(c.recordFile(), func() ([]byte, error) {
		r, err := readRecord(c)
		if err != nil {
			return nil, err
		}
		r.Version, r.Workspace = formatVersion, strings.ToValidUTF8(c.Workspace, "?")
		change(&r)
		data, err := toml.Marshal(r)
		if err == nil {
			_, err = parseRecord(c.recordFile(), data)
		}
		return data, err
	})
}

// SaveRules keeps the rules of an "always" answer for c's workspace.
func SaveRules(c Config, rules []Rule) error {
	return updateRecord(c, func(r *record) {
		for _, rule := range rules {
			known := slices.ContainsFunc(r.Rules, func(old Rule) bool {
				old.Origin, old.Approval = rule.Origin, rule.Approval
				return reflect.DeepEqual(old, rule)
			})
			if !known {
				r.Rules = append(r.Rules, rule)
			}
		}
	})
}

// SaveKnownFailures adds to the failing tests that do not block in c's workspace.
func SaveKnownFailures(c Config, names []string) error {
	return updateRecord(c, func(r *record) {
		r.KnownFailures = slices.Compact(slices.Sorted(slices.Values(append(r.KnownFailures, names...))))
	})
}

// SaveModel writes m's provider, name, address and key variable to the user's
// file. All other lines stay as they are, comments included.
func SaveModel(c Config, m Model) error {
	path := resolved(c.userFile()) // It is often a link into a dotfiles repository.
	return rewrite(path, func() ([]byte, error) {
		old, err := readFile(path)
		if errors.Is(err, fs.ErrNotExist) {
			old, err = fmt.Appendf(nil, "version = %d\n", formatVersion), nil
		}
		if err != nil {
			return nil, err
		}
		lines, err := toml.Marshal(struct {
			Provider string `toml:"provider,omitempty"`
			Name     string `toml:"name,omitempty"`
			BaseURL  string `toml:"base_url,omitempty"`
			KeyEnv   string `toml:"key_env,omitempty"`
		}{m.Provider, m.Name, m.BaseURL, m.KeyEnv})
		if err != nil {
			return nil, err
		}
		text := replaceKeys(plainText(old), "model", []string{"provider", "name", "base_url", "key_env"}, lines)
		check := loader{Config: Default(c.Workspace, c.Environ)}
		_, err = check.merge(path, c.Dirs.Config, text, false)
		return text, err
	})
}

// replaceKeys removes keys from a table and puts lines at its top. The table
// may have a header, or be written as dotted keys.
func replaceKeys(text []byte, table string, keys []string, lines []byte) []byte {
	text = append(bytes.TrimRight(text, "\n"), '\n')
	lineEnd := func(offset int) int { return offset + bytes.IndexByte(text[offset:], '\n') + 1 }
	var parser unstable.Parser
	parser.Reset(text)
	var out []byte
	copied, header := 0, ""
	for parser.NextExpression() {
		node, name, start := parser.Expression(), "", 0
		for key := node.Key(); key.Next(); {
			name, start = join(name, string(key.Node().Data)), int(key.Node().Raw.Offset)
		}
		start = max(copied, bytes.LastIndexByte(text[:start], '\n')+1)
		if node.Kind != unstable.KeyValue {
			if header = name; header == table {
				out, lines, copied = slices.Concat(out, text[copied:lineEnd(start)], lines), nil, lineEnd(start)
			}
			continue
		}
		name, inside := strings.CutPrefix(join(header, name), table+".")
		if !inside {
			continue
		}
		out, copied = append(out, text[copied:start]...), start
		for line := range bytes.Lines(lines) {
			out = fmt.Appendf(out, "%s.%s", table, line)
		}
		if lines = nil; slices.Contains(keys, name) {
			value := node.Value().Raw
			copied = lineEnd(max(start, int(value.Offset+value.Length)))
		}
	}
	if lines != nil {
		return fmt.Appendf(text, "\n[%s]\n%s", table, lines)
	}
	return append(out, text[copied:]...)
}

// rewrite replaces a file atomically with what content returns. Other
// processes wait meanwhile, so that no update is lost.
func rewrite(path string, content func() ([]byte, error)) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("cannot save %s: %w", path, err)
		}
	}()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	dir, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer dir.Close()
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	data, err := content()
	if err != nil {
		return err
	}
	if Size(len(data)) > maxFileSize {
		return fmt.Errorf("it would grow past %s, the limit", maxFileSize)
	}
	file, err := os.CreateTemp(dir.Name(), ".saving-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
