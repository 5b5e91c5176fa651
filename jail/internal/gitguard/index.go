package gitguard

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"path/filepath"
	"strings"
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
		hashSize := 20
		if r.load(nil, filepath.Join(repo.common, "config")).get("extensions.objectformat") == "sha256" {
			hashSize = 32
		}
		names, shared := parseIndex(r.read(filepath.Join(repo.dir, "index"), maxIndexSize), hashSize)
		if shared != "" {
			more, _ := parseIndex(r.read(filepath.Join(repo.dir, "sharedindex."+shared), maxIndexSize), hashSize)
			names = append(names, more...)
		}
		for _, name := range names {
			tracked[repo.top+"/"+name] = true
		}
	}
	return tracked
}

// parseIndex returns the paths in an index of version 2, 3 or 4, and the name of
// the shared index that holds the rest, if it is split.
func parseIndex(data []byte, hashSize int) (names []string, shared string) {
	const (
		headerSize   = 12
		statSize     = 40
		extendedFlag = 0x4000
		intentToAdd  = 0x2000
		maxName      = 4096
	)
	if len(data) < headerSize || string(data[:4]) != "DIRC" {
		return nil, ""
	}
	version, count := binary.BigEndian.Uint32(data[4:]), binary.BigEndian.Uint32(data[8:])
	data = data[headerSize:]
	previous := ""
	for range count {
		at := statSize + hashSize + 2
		if len(data) < at+2 {
			return nil, ""
		}
		added := true
		if binary.BigEndian.Uint16(data[at-2:])&extendedFlag != 0 {
			added = binary.BigEndian.Uint16(data[at:])&intentToAdd == 0
			at += 2
		}
		prefix := ""
		if version == 4 {
			drop, size := parseOffset(data[at:])
			if size == 0 || drop > len(previous) {
				return nil, ""
			}
			prefix, at = previous[:len(previous)-drop], at+size
		}
		length := bytes.IndexByte(data[at:], 0)
		if length < 0 || len(prefix)+length > maxName {
			return nil, ""
		}
		previous = prefix + string(data[at:at+length])
		if added && previous != "" {
			names = append(names, previous)
		}
		at += length + 1
		if version != 4 {
			at = (at + 7) &^ 7
		}
		data = data[min(at, len(data)):]
	}
	for len(data) >= 8+hashSize {
		if string(data[:4]) == "link" {
			if name := hex.EncodeToString(data[8 : 8+hashSize]); strings.Trim(name, "0") != "" {
				return names, name
			}
		}
		data = data[min(8+int(binary.BigEndian.Uint32(data[4:])), len(data)):]
	}
	return names, ""
}

// parseOffset reads git's variable-length integer, of at most three bytes.
func parseOffset(data []byte) (value, size int) {
	for i, b := range data[:min(3, len(data))] {
		value |= int(b & 0x7f)
		if b < 0x80 {
			return value, i + 1
		}
		value = (value + 1) << 7
	}
	return 0, 0
}
