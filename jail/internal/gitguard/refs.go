package gitguard

import (
	"path/filepath"
	"strings"

	"github.com/proofcage/proofcage/jail/internal/beneath"
)

const maxRefsSize = 256 << 20

// refs are the refs of one git directory, with HEAD.
type refs struct {
	// values holds an object's ID or "ref: NAME" for each valid ref.
	values map[string]string
	// corrupt is set if packed-refs holds a line that git would die on.
	corrupt bool
}

func readRefs(root *beneath.Dir, dir string, files manifest) refs {
	packed, _ := root.ReadFile(filepath.Join(dir, "packed-refs"), maxRefsSize)
	r := parsePackedRefs(string(packed))
	for name, state := range files {
		ref, inside := name, true
		if dir != "." {
			ref, inside = strings.CutPrefix(name, dir+"/")
		}
		if inside && state.role == roleState && (ref == "HEAD" || strings.HasPrefix(ref, "refs/")) {
			if r.values[ref] = readRef(root, name); r.values[ref] == "" {
				delete(r.values, ref)
			}
		}
	}
	return r
}

func parsePackedRefs(text string) refs {
	r := refs{values: map[string]string{}}
	for line := range strings.Lines(text) {
		id, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		if isObjectID(id) && strings.HasPrefix(name, "refs/") && filepath.Clean(name) == name {
			r.values[name] = id
		} else if line[0] != '#' && line[0] != '^' {
			r.corrupt = true
		}
	}
	return r
}

// readRef returns "" unless the file is a valid ref.
func readRef(root *beneath.Dir, name string) string {
	data, _ := root.ReadFile(name, 4096)
	if value := strings.TrimSpace(string(data)); isObjectID(value) || strings.HasPrefix(value, "ref: refs/") {
		return value
	}
	return ""
}

func isObjectID(text string) bool { return (len(text) == 40 || len(text) == 64) && isHex(text) }
