package capture

import (
	"bytes"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	escape = 0x1b
	// redrawLines is how far up a progress display may move to redraw itself.
	redrawLines = 200
	// maxColumn bounds the padding that a cursor movement can cause.
	maxColumn = 256
)

// Clean returns the text that terminal output leaves on the screen: redrawn
// lines in their last state, no codes, and valid UTF-8.
func Clean(raw []byte) string {
	s := screen{lines: [][]rune{nil}}
	for len(raw) > 0 {
		r, size := utf8.DecodeRune(raw)
		raw = raw[size:]
		switch {
		case r == escape:
			raw = s.sequence(raw)
		case r == '\n':
			s.newline()
		case r == '\r':
			s.column = 0
		case r == '\b':
			s.column = max(s.column-1, 0)
		case r == '\t' || r >= ' ' && (r < 0x7f || r > 0x9f):
			s.put(r)
		}
	}
	for s.row < len(s.lines)-1 && len(s.lines[len(s.lines)-1]) == 0 {
		s.lines = s.lines[:len(s.lines)-1]
	}
	for len(s.lines) > 1 {
		s.retire()
	}
	return s.done.String() + string(s.lines[0])
}

// screen holds the last lines, which can still be redrawn, and the text before them.
type screen struct {
	done        strings.Builder
	lines       [][]rune
	row, column int
}

func (s *screen) put(r rune) {
	line := s.lines[s.row]
	for len(line) <= s.column {
		line = append(line, ' ')
	}
	line[s.column] = r
	s.lines[s.row] = line
	s.column++
}

func (s *screen) newline() {
	s.row, s.column = s.row+1, 0
	if s.row == len(s.lines) {
		s.lines = append(s.lines, nil)
	}
	if len(s.lines) > redrawLines {
		s.retire()
	}
}

func (s *screen) retire() {
	for _, r := range s.lines[0] {
		s.done.WriteRune(r)
	}
	s.done.WriteByte('\n')
	s.lines, s.row = s.lines[1:], s.row-1
}

// sequence consumes what follows an escape byte and returns the rest.
func (s *screen) sequence(raw []byte) []byte {
	if len(raw) == 0 {
		return nil
	}
	switch raw[0] {
	case '[':
		end := skip(raw, 1, 0x20, 0x3f)
		if end == len(raw) || raw[end] < 0x40 || raw[end] > 0x7e {
			return raw[end:]
		}
		s.control(raw[end], string(raw[1:end]))
		return raw[end+1:]
	case ']', 'P', 'X', '^', '_':
		// A line's end also ends the string, so that a stray opener hides no more than that line.
		end := bytes.IndexAny(raw, "\a\x1b\n")
		if end < 0 {
			return nil
		}
		return raw[end:]
	}
	end := skip(raw, 0, 0x20, 0x2f)
	if end < len(raw) && raw[end] >= 0x30 && raw[end] <= 0x7e {
		end++
	}
	return raw[end:]
}

func skip(raw []byte, from int, low, high byte) int {
	for from < len(raw) && raw[from] >= low && raw[from] <= high {
		from++
	}
	return from
}

// control follows the movements with which progress displays redraw. Clearing
// the whole screen is ignored: what was printed before it is still evidence.
func (s *screen) control(final byte, parameter string) {
	n, _ := strconv.Atoi(parameter)
	steps := min(max(n, 1), maxColumn)
	line := s.lines[s.row]
	switch final {
	case 'A':
		s.row = max(s.row-steps, 0)
	case 'F':
		s.row, s.column = max(s.row-steps, 0), 0
	case 'B':
		s.row = min(s.row+steps, len(s.lines)-1)
	case 'C':
		s.column += steps
	case 'D':
		s.column = max(s.column-steps, 0)
	case 'G':
		s.column = steps - 1
	case 'K':
		if n == 0 {
			s.lines[s.row] = line[:min(s.column, len(line))]
		} else {
			s.lines[s.row], s.column = line[:0], 0
		}
	case 'J':
		if n == 0 {
			s.lines = s.lines[:s.row+1]
			s.lines[s.row] = line[:min(s.column, len(line))]
		}
	}
	s.column = min(s.column, max(len(s.lines[s.row]), maxColumn))
}
