// Package login is what brokers' logins share: files that hold one secret, and
// catching a browser's redirect.
package login

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/tickmux/tickmux/internal/store/atomicfile"
)

const (
	maxSecretBytes = 16 << 10 // a token is under 1 KB

	// padding is what saving or pasting may put around a secret or an address.
	padding = "\ufeff\u00a0 \t\r\n\"'"
)

// TimeLayout is how a token's expiry is shown to a person.
const TimeLayout = "15:04 MST on 2 Jan 2006"

// Remedy tells a person how to get a new token.
func Remedy(driver string) string { return "run `tickmux login " + driver + "`" }

// Version tells one token from another without giving either away.
func Version(token string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(token))) }

// ErrNoToken is a token file that is missing or empty.
var ErrNoToken = errors.New("there is no token")

// ReadToken returns the text of a token file.
func ReadToken(path string) (string, error) {
	text, err := readSecret(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && text == "" {
		return "", fmt.Errorf("%w in %s", ErrNoToken, path)
	}
	return text, err
}

// WriteToken replaces a token file in one step, since a gateway may be reading it.
func WriteToken(path, token string) error {
	if err := atomicfile.Write(path, strings.NewReader(token+"\n")); err != nil {
		return fmt.Errorf("saving the token: %w", err)
	}
	return nil
}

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
		return "", fmt.Errorf("%s is over %d bytes, too long to hold one secret", path, maxSecretBytes)
	}
	return strings.Trim(string(text), padding), err
}
