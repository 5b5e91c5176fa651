package egress

import (
	"bytes"
	"io"
	"net/http"
	"strings"
)

// shortestScrubbed is the length below which a secret would turn up in ordinary data by chance.
const shortestScrubbed = 8

// scrub blanks secrets in a reply, since servers quote a request in their errors.
func scrub(response *http.Response, held []binding) {
	for _, b := range held {
		if len(b.Secret) < shortestScrubbed {
			continue
		}
		for _, values := range response.Header {
			for i := range values {
				values[i] = strings.ReplaceAll(values[i], b.Secret, strings.Repeat("*", len(b.Secret)))
			}
		}
		if response.StatusCode != http.StatusSwitchingProtocols {
			response.Body = &scrubber{ReadCloser: response.Body, secret: []byte(b.Secret)}
		}
	}
}

// scrubber overwrites a secret in a stream, keeping its length. It holds back
// only what could be the secret's start, so that events still arrive at once.
type scrubber struct {
	io.ReadCloser
	secret []byte
	// pending has been searched, and its first ready bytes may go.
	pending []byte
	ready   int
	err     error
}

func (s *scrubber) Read(data []byte) (int, error) {
	for s.ready == 0 && s.err == nil && len(data) > 0 {
		var n int
		n, s.err = s.ReadCloser.Read(data)
		s.pending = bytes.ReplaceAll(append(s.pending, data[:n]...), s.secret, bytes.Repeat([]byte("*"), len(s.secret)))
		s.ready = max(0, len(s.pending)-len(s.secret)+1)
		for s.ready < len(s.pending) && (s.err != nil || !bytes.HasPrefix(s.secret, s.pending[s.ready:])) {
			s.ready++
		}
	}
	if s.ready == 0 {
		return 0, s.err
	}
	n := copy(data, s.pending[:s.ready])
	s.pending, s.ready = s.pending[n:], s.ready-n
	return n, nil
}
