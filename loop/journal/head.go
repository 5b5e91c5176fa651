package journal

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
)

const headMagic = "proofcage-head-1"

// none stands in a head for the hash of an empty log or of no artifacts.
const none = "-"

// head is a signed statement about the first size entries of a log.
type head struct {
	session string
	// number counts the session's heads from 1, so that none can be dropped.
	number int64
	size   int64
	// hash is that of the last entry, and so stands for all before it.
	hash string
	// artifacts names the blob that lists the artifacts.
	artifacts string
	// closed says that the writer finished: nothing may follow but a new head.
	closed bool
}

func (h head) statement() []byte {
	state := "open"
	if h.closed {
		state = "closed"
	}
	return fmt.Appendf(nil, "%s %s %d %d %s %s %s", headMagic, h.session, h.number, h.size, h.hash, h.artifacts, state)
}

func (h head) line(signature []byte) []byte { return fmt.Appendf(h.statement(), " %x\n", signature) }

func (h head) sign(key ed25519.PrivateKey) []byte { return h.line(ed25519.Sign(key, h.statement())) }

// openHead checks one signed line. Only the one spelling that sign writes is
// taken, so that no byte of it can change unnoticed.
func openHead(line []byte, session string, key PublicKey) (head, error) {
	var (
		h         head
		state     string
		signature []byte
	)
	_, err := fmt.Sscanf(string(line), headMagic+" %s %d %d %s %s %s %x", &h.session, &h.number, &h.size, &h.hash, &h.artifacts, &state, &signature)
	h.closed = state == "closed"
	switch {
	case err != nil || !bytes.Equal(line, h.line(signature)):
		return head{}, errors.New("is damaged")
	case !ed25519.Verify(key[:], h.statement(), signature):
		return head{}, errors.New("has a signature that does not match: it was changed, or made with another key")
	case h.session != session:
		return head{}, fmt.Errorf("belongs to session %s", h.session)
	}
	return h, nil
}
