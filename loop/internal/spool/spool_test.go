package spool

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/proofcage/proofcage/loop/internal/redact"
)

const secret = "a-fake-secret-0123456789"

func newSpool() *Spool { return New(redact.New([]byte("key"), []string{secret}), func() {}) }

func TestASecretSplitBetweenWritesAndReadsIsRedacted(t *testing.T) {
	s := newSpool()
	var seen []byte
	var offset int64
	for _, piece := range []string{"key: " + secret[:9], secret[9:] + " end\n"} {
		fmt.Fprint(s, piece)
		var data []byte
		data, offset = s.Read(offset)
		seen = append(seen, data...)
	}
	since, _, _ := s.Since(0, 100)
	for _, text := range []string{string(seen), string(s.All()), since} {
		if strings.Contains(text, secret[9:]) || !strings.HasSuffix(text, " end\n") {
			t.Errorf("got %q", text)
		}
	}
}

func TestAFloodKeepsItsHeadAndTailInBoundedMemory(t *testing.T) {
	s := newSpool()
	fmt.Fprintln(s, "first")
	lines := bytes.Repeat([]byte(secret+"\n"), 1000)
	for range 400 {
		if _, err := s.Write(lines); err != nil {
			t.Fatal(err)
		}
	}
	fmt.Fprintln(s, "last")

	all := string(s.All())
	latest, _ := s.Read(0)
	if !strings.HasPrefix(all, "first\n") || !strings.HasSuffix(all, "\nlast\n") || !strings.Contains(all, "bytes left out]") {
		t.Errorf("all: %.40q … %q", all, all[len(all)-40:])
	}
	if !bytes.HasSuffix(latest, []byte("\nlast\n")) {
		t.Errorf("a late reader did not skip ahead: %.40q", latest)
	}
	if strings.Contains(all+string(latest), "6789") {
		t.Error("a secret that was cut in two shows")
	}
	if held := len(s.head) + len(s.raw.data); held > headSize+2*tailSize {
		t.Errorf("holds %d bytes", held)
	}
}
