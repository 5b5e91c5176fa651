package checkpoint

import (
	"bufio"
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
)

// hash names a git object.
type hash [sha1.Size]byte

func (h hash) String() string { return hex.EncodeToString(h[:]) }

func parseHash(text string) (hash, error) {
	raw, err := hex.DecodeString(text)
	if err != nil || len(raw) != sha1.Size {
		return hash{}, fmt.Errorf("%.50q does not name a checkpoint", text)
	}
	return hash(raw), nil
}

func objectHeader(kind string, size int) []byte {
	return append(strconv.AppendInt([]byte(kind+" "), int64(size), 10), 0)
}

func hashObject(kind string, data []byte) hash {
	sum := sha1.New()
	sum.Write(objectHeader(kind, len(data)))
	sum.Write(data)
	return hash(sum.Sum(nil))
}

// objects is a folder of loose git objects.
type objects struct {
	dir string
	// used is the room that they take on disk, and unsaved the part of it that
	// the usage file does not have yet.
	used, unsaved atomic.Int64
	compressors   sync.Pool
}

const (
	blockSize = 4096
	// tempPrefix is git's own, so `git fsck` passes over what a kill leaves.
	tempPrefix = "tmp_obj_"
)

func onDisk(size int64) int64 { return (size/blockSize + 1) * blockSize }

func (o *objects) path(h hash) string {
	name := h.String()
	return o.dir + "/" + name[:2] + "/" + name[2:]
}

// has does not count an empty file, which is what a power cut leaves of an object.
func (o *objects) has(h hash) bool {
	info, err := os.Lstat(o.path(h))
	return err == nil && info.Size() > 0
}

func (o *objects) put(kind string, data []byte) (hash, error) {
	h := hashObject(kind, data)
	if o.has(h) {
		return h, nil
	}
	return h, o.write(h, kind, data)
}

func (o *objects) write(h hash, kind string, data []byte) error {
	path := o.path(h)
	file, err := os.CreateTemp(filepath.Dir(path), tempPrefix)
	if errors.Is(err, fs.ErrNotExist) {
		if err = os.MkdirAll(filepath.Dir(path), 0o700); err == nil {
			file, err = os.CreateTemp(filepath.Dir(path), tempPrefix)
		}
	}
	if err != nil {
		return err
	}
	size, err := file.Write(o.deflate(objectHeader(kind, len(data)), data))
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		os.Remove(file.Name())
		return err
	}
	o.used.Add(onDisk(int64(size)))
	o.unsaved.Add(onDisk(int64(size)))
	return nil
}

func (o *objects) deflate(parts ...[]byte) []byte {
	var packed bytes.Buffer
	z, ok := o.compressors.Get().(*zlib.Writer)
	if !ok {
		z, _ = zlib.NewWriterLevel(nil, zlib.BestSpeed)
	}
	defer o.compressors.Put(z)
	z.Reset(&packed)
	for _, part := range parts {
		// Writes to a buffer do not fail.
		_, _ = z.Write(part)
	}
	z.Close()
	return packed.Bytes()
}

// open reads an object's header and passes the rest to use.
func (o *objects) open(h hash, use func(kind string, size int64, content io.Reader) error) error {
	file, err := os.Open(o.path(h))
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%.12s is %w", h, ErrMissing)
	} else if err != nil {
		return err
	}
	defer file.Close()
	var (
		kind string
		size int64
	)
	z, err := zlib.NewReader(file)
	if err == nil {
		content := bufio.NewReaderSize(z, 64)
		if _, err = fmt.Fscanf(content, "%s %d\x00", &kind, &size); err == nil {
			err = use(kind, size, content)
		}
	}
	if err != nil {
		return fmt.Errorf("%s is damaged (%w), so its content is %w", file.Name(), err, ErrMissing)
	}
	return nil
}

// read returns an object, after checking it against its name.
func (o *objects) read(h hash) (kind string, data []byte, err error) {
	err = o.open(h, func(found string, size int64, content io.Reader) (err error) {
		kind = found
		if data, err = io.ReadAll(io.LimitReader(content, size)); err == nil && hashObject(kind, data) != h {
			err = errors.New("wrong hash")
		}
		return err
	})
	return kind, data, err
}

func (o *objects) size(h hash) (size int64, err error) {
	err = o.open(h, func(_ string, found int64, _ io.Reader) error {
		size = found
		return nil
	})
	return size, err
}
