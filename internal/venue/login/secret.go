// Package login is what brokers' logins share: files that hold one secret, and
// catching a browser's redirect.
package login

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
)

const (
	maxSecretBytes = 16 << 10 // a token is under 1 KB

	// padding is what saving or pasting may put around a secret or an address.
	padding = "\ufeff\u00a0 \t\r\n\"'"
)

// ErrTooLong is a file that cannot be a token or a secret.
var ErrTooLong = errors.New("too long to hold one secret")

// Secret is one that a login needs, from the environment or else from a file.
type Secret struct {
	What     string // "your app's secret"
	Variable string
	Key      string // the setting that names File
	File     string
}

// Given reports whether the user has said where the secret is.
func (s Secret) Given() bool { return s.File != "" || os.Getenv(s.Variable) != "" }

// Read returns the secret, or says where to put it.
func (s Secret) Read() (string, error) {
	secret := strings.TrimSpace(os.Getenv(s.Variable))
	if secret == "" && s.File != "" {
		var err error
		secret, err = readSecret(s.File)
		if err != nil {
			return "", fmt.Errorf("reading %s: %w", s.Key, err)
		}
	}
	if secret == "" {
		return "", fmt.Errorf("put %s in the file that %s names, or in %s", s.What, s.Key, s.Variable)
	}
	return secret, nil
}

func readSecret(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxSecretBytes+1))
	if len(text) > maxSecretBytes {
		return "", fmt.Errorf("%s is over %d bytes, %w", path, maxSecretBytes, ErrTooLong)
	}
	return strings.Trim(string(text), padding), err
}
