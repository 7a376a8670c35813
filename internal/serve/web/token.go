package web

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/tickmux/tickmux/internal/store/atomicfile"
)

// The unsafe settings that New refuses.
var (
	ErrExposed   = errors.New("which other machines can reach")
	ErrWeakToken = fmt.Errorf("must hold one word of at least %d ASCII characters", tokenMin)
)

const tokenMin = 16 // characters, so that it cannot be guessed

// tokenSource says where a site's token comes from, and so what it guards.
type tokenSource int

const (
	noToken         tokenSource = iota
	generatedToken              // guards /ws
	configuredToken             // guards /ws and /metrics, and allows any Host
)

// GenerateToken guards /ws with the token in file, which it writes if there is
// none. It does nothing if the settings gave a token. Call it before Serve.
func (s *Site) GenerateToken(file string) error {
	if s.source == configuredToken {
		return nil
	}
	err := os.Chmod(file, 0o600) // a copy of the folder may have opened it to others
	if errors.Is(err, fs.ErrNotExist) {
		err = atomicfile.Write(file, strings.NewReader(rand.Text()+"\n"))
	}
	if err != nil {
		return fmt.Errorf("making the dashboard's token: %w; choose another data_dir, or set http.token_file", err)
	}
	s.token, err = readToken(file)
	if err != nil {
		return fmt.Errorf("%w; delete it to have a new one made", err)
	}
	s.source = generatedToken
	return nil
}

func readToken(file string) (string, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return "", err
	}
	token := strings.TrimSpace(strings.TrimPrefix(string(text), "\ufeff"))
	if len(token) < tokenMin || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return "", fmt.Errorf("%s %w, such as the output of `openssl rand -hex 24`", file, ErrWeakToken)
	}
	return token, nil
}
