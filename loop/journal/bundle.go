package journal

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/proofcage/proofcage/loop/event"
)

const (
	bundleHead = "head"
	bundleKey  = "key.pub"
	// maxBundle bounds what a bundle may unpack to.
	maxBundle = 16 << 30
)

// Export writes a checked record as a zip file, which VerifyBundle checks with
// the public key alone.
func Export(w io.Writer, stateDir string, checked Report) error {
	// If the session is running, this order leaves nothing vouched for that is
	// not in the bundle.
	latest, err := os.ReadFile(headPath(stateDir, checked.Session))
	if err != nil {
		return err
	}
	bundle, files := zip.NewWriter(w), os.DirFS(recordDir(stateDir, checked.Session))
	add := func(name string, content io.Reader) error {
		file, err := bundle.Create(name)
		if err == nil {
			_, err = io.Copy(file, content)
		}
		return err
	}
	if err := add(bundleKey, strings.NewReader(checked.Key+"\n")); err != nil {
		return err
	}
	if err := add(bundleHead, bytes.NewReader(latest)); err != nil {
		return err
	}
	for _, part := range []string{signaturesName, logName, blobsName, artifactsName} {
		err := fs.WalkDir(files, part, func(name string, entry fs.DirEntry, err error) error {
			if os.IsNotExist(err) || err == nil && (!entry.Type().IsRegular() || !belongsInBundle(name)) {
				return nil
			} else if err != nil {
				return err
			}
			file, err := files.Open(name)
			if err != nil {
				return err
			}
			defer file.Close()
			return add(name, file)
		})
		if err != nil {
			return err
		}
	}
	return bundle.Close()
}

func belongsInBundle(name string) bool {
	dir, rest, _ := strings.Cut(name, "/")
	switch dir {
	case blobsName:
		return isHex(rest, hashLength)
	case artifactsName:
		return fs.ValidPath(rest)
	}
	return name == logName || name == signaturesName || name == bundleHead || name == bundleKey
}

// VerifyBundle is Verify for an exported record. It never goes by the key in the
// bundle, since anyone can sign one with a key of their own.
func VerifyBundle(stateDir, path string, given *PublicKey) (Report, error) {
	key, err := chooseKey(stateDir, given)
	if err != nil {
		return Report{}, err
	}
	bundle, err := zip.OpenReader(path)
	if os.IsNotExist(err) || os.IsPermission(err) {
		return Report{}, err
	} else if err != nil {
		return Report{}, damage(0, "not a bundle, or a damaged one: %v", err)
	}
	defer bundle.Close()
	// Whoever unpacks the bundle must get the files that were checked, and no others.
	seen, size := map[string]bool{}, uint64(0)
	for _, file := range bundle.File {
		if file.Mode().IsDir() {
			continue
		}
		if seen[file.Name] || !file.Mode().IsRegular() || !belongsInBundle(file.Name) {
			return Report{}, damage(0, "the bundle holds %.200q, which is no part of a record, or holds it twice", file.Name)
		}
		seen[file.Name] = true
		if size += min(file.UncompressedSize64, maxBundle); size >= maxBundle {
			return Report{}, fmt.Errorf("%s unpacks to more than the limit of %s", path, event.Bytes(maxBundle))
		}
	}
	claimed, _ := readSmall(bundle, bundleKey, maxHead)
	if string(claimed) != key.String()+"\n" {
		return Report{}, damage(0, "the bundle names the key %.80q, not %s; if you trust that one, give it with --key", bytes.TrimSpace(claimed), key)
	}
	r := record{files: bundle, key: key}
	r.latest, _ = readSmall(bundle, bundleHead, maxHead)
	if fields := strings.Fields(string(r.latest)); len(fields) > 1 {
		r.id = fields[1]
	}
	return r.check(true)
}
