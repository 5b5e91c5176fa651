// Package capture turns a command's output into bounded plain text. It never
// lets a terminal code or invalid UTF-8 through, and its memory does not grow
// with the output.
package capture

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"
)

const (
	// headText and tailText bound the text. The end of the output usually matters more.
	headText, tailText = 8 << 10, 24 << 10
	// rawPart bounds the bytes kept from each end. It is far more than the text,
	// since colours and redrawn progress bars shrink a lot.
	rawPart = 1 << 20
)

// Buffer keeps the start and the end of what is written to it.
type Buffer struct {
	head, tail []byte
	// next is the oldest byte of a full tail, which is a ring.
	next    int
	dropped int64
}

// Write never fails.
func (b *Buffer) Write(p []byte) (int, error) {
	size := len(p)
	for _, part := range []*[]byte{&b.head, &b.tail} {
		n := min(len(p), rawPart-len(*part))
		*part, p = append(*part, p[:n]...), p[n:]
	}
	b.dropped += int64(len(p))
	for len(p) > 0 {
		n := copy(b.tail[b.next:], p)
		b.next, p = (b.next+n)%rawPart, p[n:]
	}
	return size, nil
}

// Text returns the plain text, with its middle replaced by a note if it is too long.
func (b *Buffer) Text() (text string, truncated bool) {
	var head, tail string
	omitted := b.dropped
	if omitted == 0 {
		all := Clean(append(b.head[:len(b.head):len(b.head)], b.tail...))
		if len(all) <= headText+tailText {
			return all, false
		}
		head, tail = all, all
		omitted = -int64(len(all))
	} else {
		head, tail = Clean(b.head), Clean(bytes.Join([][]byte{b.tail[b.next:], b.tail[:b.next]}, nil))
	}
	omitted += int64(len(head) + len(tail))
	head, tail = first(head, headText), last(tail, tailText)
	omitted -= int64(len(head) + len(tail))
	return fmt.Sprintf("%s\n[... %d bytes left out ...]\n%s", strings.TrimSuffix(head, "\n"), omitted, tail), true
}

// first cuts at a line's end where one is near, else between characters.
func first(text string, size int) string {
	if len(text) <= size {
		return text
	}
	if end := strings.LastIndexByte(text[:size], '\n'); end >= size/2 {
		return text[:end+1]
	}
	for !utf8.RuneStart(text[size]) {
		size--
	}
	return text[:size]
}

func last(text string, size int) string {
	if len(text) <= size {
		return text
	}
	text = text[len(text)-size:]
	if start := strings.IndexByte(text[:size/2], '\n'); start >= 0 {
		return text[start+1:]
	}
	for !utf8.RuneStart(text[0]) {
		text = text[1:]
	}
	return text
}
