package checkpoint

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
)

// indexNames lists the paths in a git index of version 2, 3 or 4, as described
// in gitformat-index(5). It returns nothing for anything else.
func indexNames(index []byte) []string {
	if len(index) < 12 || string(index[:4]) != "DIRC" {
		return nil
	}
	version, count := binary.BigEndian.Uint32(index[4:]), binary.BigEndian.Uint32(index[8:])
	// Only the repository's config says which hash it uses, and that is not read.
	for _, hashSize := range []int{sha1.Size, sha256.Size} {
		if names, ok := indexEntries(index[12:], version, count, hashSize); ok {
			return names
		}
	}
	return nil
}

func indexEntries(data []byte, version, count uint32, hashSize int) (names []string, ok bool) {
	const statSize, extendedFlag, lengthMask = 40, 0x4000, 0xfff
	var name []byte
	// Version 4 shares prefixes, so a small hostile file could spell out huge names.
	budget := 8 * len(data)
	for range count {
		start := statSize + hashSize + 2
		if len(data) < start+2 {
			return nil, false
		}
		flags := binary.BigEndian.Uint16(data[start-2:])
		if flags&extendedFlag != 0 {
			start += 2
		}
		kept := 0
		if version == 4 {
			dropped, size := offsetVarint(data[start:])
			kept, start = len(name)-dropped, start+size
		}
		rest, _, ended := bytes.Cut(data[start:], []byte{0})
		if !ended || kept < 0 {
			return nil, false
		}
		name = append(name[:kept], rest...)
		end := start + len(rest) + 1
		if version != 4 {
			end = (end + 7) &^ 7
		}
		if budget -= len(name); budget < 0 || end > len(data) || min(len(name), lengthMask) != int(flags&lengthMask) {
			return nil, false
		}
		names, data = append(names, string(name)), data[end:]
	}
	return names, true
}

// offsetVarint decodes git's own variable-length integer, up to three bytes of it.
func offsetVarint(data []byte) (value, size int) {
	value = -1
	for _, b := range data[:min(len(data), 3)] {
		value, size = (value+1)<<7|int(b&0x7f), size+1
		if b < 0x80 {
			break
		}
	}
	return max(value, 0), size
}
