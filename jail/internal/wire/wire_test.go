package wire

import (
	"fmt"
	"io"
	"os"
	"reflect"
	"strings"
	"testing"
)

type sample struct {
	Text  string
	Flag  bool
	Parts []struct{ Number int64 }
}

func TestAMessageArrivesWholeWithItsDescriptors(t *testing.T) {
	near, file, err := Pair()
	if err != nil {
		t.Fatal(err)
	}
	far := New(file)
	defer far.Close()
	reader, writer, _ := os.Pipe()
	defer reader.Close()
	// Larger than a socket's buffer, and not UTF-8.
	sent := sample{strings.Repeat("\xff\x00", 1<<20), true, []struct{ Number int64 }{{-1 << 63}, {7}}}
	go func() {
		if err := near.Send(sent, writer); err != nil {
			t.Error(err)
		}
		writer.Close()
		near.Close()
	}()
	var got sample
	files, err := far.Receive(&got)
	if err != nil || len(files) != 1 || !reflect.DeepEqual(got, sent) {
		t.Fatalf("got %d files, %v", len(files), err)
	}
	fmt.Fprint(files[0], "through")
	CloseAll(files)
	if data, _ := io.ReadAll(reader); string(data) != "through" {
		t.Errorf("the descriptor gave %q", data)
	}
	if _, err := far.Receive(&got); err == nil {
		t.Error("a closed connection gave a message")
	}
}

func FuzzUnmarshal(f *testing.F) {
	f.Add(encode(nil, reflect.ValueOf(sample{Text: "a", Parts: []struct{ Number int64 }{{1}}})))
	f.Add([]byte{0xfe, 0xff, 0xff, 0xff, 0x0f})
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second sample
		if unmarshal(data, &first) != nil {
			return
		}
		if err := unmarshal(encode(nil, reflect.ValueOf(first)), &second); err != nil || !reflect.DeepEqual(first, second) {
			t.Errorf("%v became %v, %v", first, second, err)
		}
	})
}
