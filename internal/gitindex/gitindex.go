// Package gitindex lists the paths in a git index of version 2, 3 or 4, as
// described in gitformat-index(5). Jailed code can write an index, so this never
// panics, never takes more than a few times the file's size in memory, and lists
// nothing from a file that is malformed.
package gitindex

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"strings"
)

// Paths lists the files that were added and, apart, those that `git add -N` only
// announced. read returns a file of the git directory, or nothing. Where the
// index is split, a path that was removed since the split is still listed.
func Paths(read func(name string) []byte) (added, intended []string) {
	own := parse(read("index"))
	if own.shared == "" {
		return own.added, own.intended
	}
	rest := parse(read("sharedindex." + own.shared))
	return append(own.added, rest.added...), append(own.intended, rest.intended...)
}

type index struct {
	added, intended []string
	// shared names the file that holds most entries of a split index.
	shared string
}

const (
	headerSize = 12
	statSize   = 40
	maxName    = 4096

	extendedFlag = 0x4000
	lengthMask   = 0xfff
	intentToAdd  = 0x2000
)

func parse(data []byte) index {
	if len(data) < headerSize || string(data[:4]) != "DIRC" {
		return index{}
	}
	version, count := binary.BigEndian.Uint32(data[4:]), binary.BigEndian.Uint32(data[8:])
	if version < 2 || version > 4 {
		return index{}
	}
	// Only the repository's config names the hash, but the file adds up with just one.
	for _, hashSize := range []int{sha1.Size, sha256.Size} {
		var x index
		if rest, ok := x.readEntries(data[headerSize:], version, count, hashSize); ok && x.readExtensions(rest, hashSize) {
			return x
		}
	}
	return index{}
}

func (x *index) readEntries(data []byte, version, count uint32, hashSize int) (rest []byte, ok bool) {
	var name []byte
	// Version 4 shares prefixes, so a small file could spell out a great deal.
	budget := 8 * len(data)
	for range count {
		start := statSize + hashSize + 2
		if len(data) < start+2 {
			return nil, false
		}
		flags, list := binary.BigEndian.Uint16(data[start-2:]), &x.added
		if flags&extendedFlag != 0 {
			if binary.BigEndian.Uint16(data[start:])&intentToAdd != 0 {
				list = &x.intended
			}
			start += 2
		}
		kept := 0
		if version == 4 {
			dropped, size := readOffset(data[start:])
			if kept, start = len(name)-dropped, start+size; size == 0 || kept < 0 {
				return nil, false
			}
		}
		suffix, _, ended := bytes.Cut(data[start:], []byte{0})
		name = append(name[:kept], suffix...)
		end := start + len(suffix) + 1
		if version != 4 {
			end = (end + 7) &^ 7
		}
		budget -= len(name)
		if !ended || budget < 0 || len(name) > maxName || end > len(data) || min(len(name), lengthMask) != int(flags&lengthMask) {
			return nil, false
		}
		// An entry without a name updates one of the shared index.
		if len(name) > 0 {
			*list = append(*list, string(name))
		}
		data = data[end:]
	}
	return data, true
}

// readExtensions reports whether exactly the file's checksum is left after them.
func (x *index) readExtensions(data []byte, hashSize int) bool {
	const extensionHeader = 8
	for len(data) >= extensionHeader+hashSize {
		kind, size, body := string(data[:4]), binary.BigEndian.Uint32(data[4:]), data[extensionHeader:]
		if uint64(size) > uint64(len(body)) {
			return false
		}
		if kind == "link" {
			if name := hex.EncodeToString(body[:hashSize]); strings.Trim(name, "0") != "" {
				x.shared = name
			}
		}
		data = body[size:]
	}
	return len(data) == hashSize
}

// readOffset reads git's variable-length integer, of at most three bytes.
func readOffset(data []byte) (value, size int) {
	for i, b := range data[:min(3, len(data))] {
		value |= int(b & 0x7f)
		if b < 0x80 {
			return value, i + 1
		}
		value = (value + 1) << 7
	}
	return 0, 0
}
