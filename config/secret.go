package config

import (
	"errors"
	"fmt"
	"io"
	"strings"
)

// Secret is a password or token. It prints, logs and marshals as [redacted].
type Secret struct {
	// value is a pointer because fmt prints an unexported field without calling
	// its methods, and shows a nested pointer only as an address.
	value *string
	file  string
}

// NewSecret wraps a value.
func NewSecret(value string) Secret { return Secret{value: &value} }

// IsSet reports whether the secret is not empty.
func (s Secret) IsSet() bool { return s.Reveal() != "" }

// Reveal returns the secret as it was when the config was read.
func (s Secret) Reveal() string {
	if s.value == nil {
		return ""
	}
	return *s.value
}

// Current is like Reveal, but reads a secret's file again, so that one that
// has been rotated is picked up.
func (s Secret) Current() (string, error) {
	if s.file != "" {
		if err := s.load(s.file); err != nil {
			return "", err
		}
	}
	return s.Reveal(), nil
}

func (s *Secret) load(path string) error {
	text, err := readLimited(path)
	value := strings.TrimRight(string(text), "\r\n")
	if err == nil && value == "" {
		err = errors.New("it is empty")
	}
	if err != nil {
		return unresolvedError{fmt.Errorf("cannot read the secret in %s: %w", path, err)}
	}
	*s = Secret{value: &value, file: path}
	return nil
}

func (s Secret) String() string {
	if s.IsSet() {
		return "[redacted]"
	}
	return ""
}

// Format redacts under every verb, %#v included.
func (s Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, s.String()) }

// MarshalText redacts in JSON and in logs.
func (s Secret) MarshalText() ([]byte, error) { return []byte(s.String()), nil }
