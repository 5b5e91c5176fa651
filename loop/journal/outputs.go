package journal

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
)

// maxArtifactList has room for over 100,000 artifacts.
const maxArtifactList = 16 << 20

// outputs checks the files beside a log. A nil one checks nothing.
type outputs struct {
	files fs.FS
	// changed holds the blobs whose content is not what their name says.
	changed map[string]bool
}

// hashOutputs reads each blob once, however many entries name it.
func hashOutputs(files fs.FS) (*outputs, error) {
	o := &outputs{files: files, changed: map[string]bool{}}
	file, err := files.Open(blobsName)
	if err != nil {
		// Each entry that names a blob will say that it is missing.
		return o, nil
	}
	defer file.Close()
	dir, ok := file.(fs.ReadDirFile)
	if !ok {
		return nil, damage(0, "%s is not a folder", blobsName)
	}
	for {
		entries, err := dir.ReadDir(1024)
		for _, entry := range entries {
			if name := entry.Name(); !strings.HasPrefix(name, unfinished) && !o.holdsItsHash(entry) {
				o.changed[name] = true
			}
		}
		if errors.Is(err, io.EOF) {
			return o, nil
		} else if err != nil {
			return nil, damage(0, "the output files cannot be listed: %v", err)
		}
	}
}

func (o *outputs) holdsItsHash(blob fs.DirEntry) bool {
	if !blob.Type().IsRegular() {
		return false
	}
	sum, err := digestFile(o.files, blobsName+"/"+blob.Name())
	return err == nil && sum == blob.Name()
}

// fault says what is wrong with a blob, if anything.
func (o *outputs) fault(name string) string {
	if o.changed[name] {
		return "was changed"
	}
	if _, err := fs.Stat(o.files, blobsName+"/"+name); err != nil || !isHex(name, hashLength) {
		return "is missing"
	}
	return ""
}

func (o *outputs) checkEntry(entry link) error {
	if o == nil {
		return nil
	}
	var names []string
	if entry.Output != "" {
		names = append(names, entry.Output)
	}
	for _, image := range entry.Images {
		names = append(names, image.Blob)
	}
	for _, name := range names {
		if fault := o.fault(name); fault != "" {
			return damage(entry.Seq, "names the output file %s/%.64s, which %s", blobsName, name, fault)
		}
	}
	return nil
}

func (o *outputs) checkList(h head) error {
	if o == nil || h.artifacts == none {
		return nil
	}
	if fault := o.fault(h.artifacts); fault != "" {
		return damage(0, "the list of artifacts, %s/%s, %s", blobsName, h.artifacts, fault)
	}
	return nil
}

// checkRest checks what no entry names: the artifacts, and blobs that were
// stored for an entry that was never written.
func (o *outputs) checkRest(last head) error {
	if o == nil {
		return nil
	}
	if len(o.changed) > 0 {
		return damage(0, "the output file %s/%s was changed", blobsName, slices.Min(slices.Collect(maps.Keys(o.changed))))
	}
	var signed []byte
	present, err := artifactList(o.files)
	if err == nil && last.artifacts != none {
		signed, err = readSmall(o.files, blobsName+"/"+last.artifacts, maxArtifactList)
	}
	if err != nil {
		return damage(0, "the artifacts cannot be read: %v", err)
	}
	if path := firstAbsent(signed, present); path != "" {
		return damage(0, "the file %s was changed or removed", path)
	}
	if path := firstAbsent(present, signed); path != "" && last.closed {
		return damage(0, "the file %s was added after the record was closed and signed", path)
	}
	return nil
}

// firstAbsent returns the path on the first line of one list that another lacks.
func firstAbsent(list, other []byte) string {
	have := map[string]bool{}
	for line := range bytes.Lines(other) {
		have[string(line)] = true
	}
	for line := range bytes.Lines(list) {
		if !have[string(line)] {
			_, path, _ := strings.Cut(strings.TrimSpace(string(line)), " ")
			return path
		}
	}
	return ""
}
