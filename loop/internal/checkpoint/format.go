package checkpoint

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const commitHeader = "tree %s\nauthor proofcage <> 0 +0000\ncommitter proofcage <> 0 +0000\n\nproofcage checkpoint 1\n\n"

func (c *checkpoint) encode() []byte {
	var lines []string
	add := func(kind string, mode uint32, detail, name string) {
		lines = append(lines, fmt.Sprintf("%s %o %s %s\n", kind, mode, detail, strconv.Quote(name)))
	}
	if c.git != (hash{}) {
		add("git", 0, c.git.String(), ".")
	}
	for kind, mode := range c.usual {
		add("usual", mode, strconv.FormatUint(uint64(kind), 8), ".")
	}
	for name, mode := range c.modes {
		add("mode", mode, "-", name)
	}
	for name, mode := range c.folders {
		add("folder", mode, "-", name)
	}
	for name := range c.outside {
		add("outside", 0, "-", name)
	}
	for name, found := range c.parted {
		add("parted", found.mode, found.hash.String(), name)
	}
	slices.Sort(lines)
	return []byte(fmt.Sprintf(commitHeader, c.tree) + strings.Join(lines, ""))
}

func decodeCheckpoint(data []byte) (*checkpoint, error) {
	first, _, _ := bytes.Cut(data, []byte("\n"))
	tree, err := parseHash(strings.TrimPrefix(string(first), "tree "))
	body, ok := strings.CutPrefix(string(data), fmt.Sprintf(commitHeader, tree))
	if err != nil || !ok {
		return nil, fmt.Errorf("not a checkpoint of format 1: %.60q", data)
	}
	c := newCheckpoint(tree)
	for line := range strings.Lines(body) {
		if !c.decodeLine(strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 4)) {
			return nil, fmt.Errorf("bad line in a checkpoint: %.80q", line)
		}
	}
	return c, nil
}

func (c *checkpoint) decodeLine(fields []string) bool {
	if len(fields) != 4 {
		return false
	}
	number, err := strconv.ParseUint(fields[1], 8, 16)
	name, _ := strconv.Unquote(fields[3])
	unsafe := func(part string) bool { return !safeName(part) && (part != gitName || fields[0] != "outside") }
	if err != nil || name != "." && slices.ContainsFunc(strings.Split(name, "/"), unsafe) {
		return false
	}
	switch mode := uint32(number); fields[0] {
	case "usual":
		number, err = strconv.ParseUint(fields[2], 8, 16)
		c.usual[uint32(number)] = mode & permissions
	case "git":
		c.git, err = parseHash(fields[2])
	case "mode":
		c.modes[name] = mode & permissions
	case "folder":
		c.folders[name] = mode & permissions
	case "outside":
		c.outside[name] = true
	case "parted":
		var h hash
		h, err = parseHash(fields[2])
		c.parted[name] = state{mode, h}
	default:
		return false
	}
	return err == nil
}
