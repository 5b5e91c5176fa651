package journal

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

const (
	secretPrefix = "proofcage-secret-key-1:"
	publicPrefix = "ed25519:"
)

// PublicKey checks signatures. It is written as "ed25519:" and 64 hex digits.
type PublicKey [ed25519.PublicKeySize]byte

func (k PublicKey) String() string { return publicPrefix + hex.EncodeToString(k[:]) }

// ParsePublicKey reads what PublicKey.String wrote.
func ParsePublicKey(text string) (PublicKey, error) {
	key, ok := decodeKey(text, publicPrefix)
	if !ok {
		return PublicKey{}, errors.New(`not a public key: expected "ed25519:" and 64 hex digits, as ` + "`proofcage log key` prints")
	}
	return PublicKey(key), nil
}

// LocalKey returns the public half of the key that signs this user's sessions,
// making the key if there is none yet.
func LocalKey(stateDir string) (PublicKey, error) {
	secret, err := ensureKey(stateDir)
	if err != nil {
		return PublicKey{}, err
	}
	return publicHalf(secret), nil
}

func chooseKey(stateDir string, given *PublicKey) (PublicKey, error) {
	if given != nil {
		return *given, nil
	}
	secret, err := loadKey(stateDir)
	if errors.Is(err, fs.ErrNotExist) {
		return PublicKey{}, errors.New("there is no key here to check against: give --key with what the signer's `proofcage log key` prints")
	} else if err != nil {
		return PublicKey{}, err
	}
	return publicHalf(secret), nil
}

func publicHalf(secret ed25519.PrivateKey) PublicKey { return PublicKey(secret[ed25519.SeedSize:]) }

func decodeKey(text, prefix string) ([]byte, bool) {
	digits, ok := strings.CutPrefix(strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")), prefix)
	key, err := hex.DecodeString(digits)
	return key, ok && err == nil && len(key) == ed25519.SeedSize
}

func keyPath(stateDir string) string { return filepath.Join(stateDir, "keys", "signing.key") }

func loadKey(stateDir string) (ed25519.PrivateKey, error) {
	text, err := os.ReadFile(keyPath(stateDir))
	if err != nil {
		return nil, fmt.Errorf("cannot read the signing key: %w", err)
	}
	seed, ok := decodeKey(string(text), secretPrefix)
	if !ok {
		return nil, fmt.Errorf("%s is not a signing key; restore it, or move it away to have a new one made", keyPath(stateDir))
	}
	return ed25519.NewKeyFromSeed(seed), nil
}

func ensureKey(stateDir string) (ed25519.PrivateKey, error) {
	if key, err := loadKey(stateDir); !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	path := keyPath(stateDir)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	seed := make([]byte, ed25519.SeedSize)
	rand.Read(seed)
	// A link fails where a rename would replace, so two first sessions agree on one key.
	err := placeFile(path, fmt.Appendf(nil, "%s%x\n", secretPrefix, seed), true, os.Link)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return loadKey(stateDir)
}
