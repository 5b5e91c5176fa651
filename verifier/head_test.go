package verifier

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
)

func FuzzGitOutput(f *testing.F) {
	f.Add([]byte(":100644 100644 1f 00 M\x00a b\x00:000000 100644 00 2e A\x00new\x00"))
	f.Add([]byte("3\nabc\n0\n\n"))
	f.Add([]byte("3\nabc"))
	f.Fuzz(func(t *testing.T, output []byte) {
		for _, file := range parseRawDiff(output) {
			if strings.ContainsAny(file.blob, " \n") {
				t.Errorf("%q would ask git for more than one blob", file.blob)
			}
		}
		if blob, rest, err := cutBlob(output); err == nil && len(blob)+len(rest) >= len(output) {
			t.Errorf("%q became %q and %q", output, blob, rest)
		}
		if blob, rest, err := cutBlob(fmt.Appendf(nil, "%d\n%s\nnext", len(output), output)); err != nil || !bytes.Equal(blob, output) || string(rest) != "next" {
			t.Errorf("%q came back as %q and %q: %v", output, blob, rest, err)
		}
	})
}
