package login

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"regexp"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/store/atomicfile"
)

// TimeLayout is how a token's expiry is shown to a person.
const TimeLayout = "15:04 MST on 2 Jan 2006"

// Why a token cannot be used. The last two complete a sentence, such as "what you pasted ...".
var (
	ErrNoToken      = errors.New("there is no token")
	ErrExpired      = errors.New("expired")
	ErrNotToken     = errors.New("is not an access token, which is one line of plain UTF-8 text with no spaces")
	ErrOtherAccount = errors.New("belongs to another app or account")
)

var tokenText = regexp.MustCompile(`^[\w.~+/=-]+$`)

// IsToken reports whether text could be an access token, and so is safe in a header.
func IsToken(text string) bool { return tokenText.MatchString(text) }

// Claims decodes the claims of a JWT, and reports whether text is one. Only the broker
// can check the signature.
func Claims(text string, into any) bool {
	parts := strings.Split(text, ".")
	if len(parts) != 3 {
		return false
	}
	payload, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(parts[1], "="))
	return err == nil && json.Unmarshal(payload, into) == nil
}

// Remedy tells a person how to get a new token.
func Remedy(driver string) string { return "run `tickmux login " + driver + "`" }

// Token is a day's login. No part of its Text may reach a log or an error.
type Token struct {
	Text    string
	Expires time.Time // zero if it is not known
}

// TokenFile is where a broker's token is kept. It is read for each use, since a login
// or the user's own script may replace it at any time.
type TokenFile struct {
	Driver string
	Path   string
	Now    func() time.Time

	// Parse checks the file's text. Its error completes the sentence "the text in FILE ...".
	Parse func(text string) (Token, error)
}

// Read returns the token. One that has expired is returned together with ErrExpired.
func (f TokenFile) Read() (Token, error) {
	text, err := readSecret(f.Path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && text == "" {
		return Token{}, fmt.Errorf("%w in %s", ErrNoToken, f.Path)
	}
	if err != nil {
		return Token{}, err
	}
	t, err := f.Parse(text)
	if err != nil {
		return Token{}, fmt.Errorf("the text in %s %w", f.Path, err)
	}
	if !t.Expires.IsZero() && !f.Now().Before(t.Expires) {
		return t, fmt.Errorf("the token in %s %w at %s", f.Path, ErrExpired, t.Expires.Format(TimeLayout))
	}
	return t, nil
}

// ForCall is Read for a call that is about to be made: any error is also feed.ErrToken.
func (f TokenFile) ForCall() (Token, error) {
	t, err := f.Read()
	if err != nil {
		return Token{}, fmt.Errorf("%w: %w", feed.ErrToken, err)
	}
	return t, nil
}

// Credential implements feed.Venue's. Its Version is a hash, which gives no token away.
func (f TokenFile) Credential() feed.Credential {
	t, err := f.Read()
	version := fmt.Sprintf("%x", sha256.Sum256([]byte(t.Text)))
	return feed.Credential{Version: version, Expires: t.Expires, Err: err, Remedy: Remedy(f.Driver)}
}

// Write replaces the file in one step, since a gateway may be reading it.
func (f TokenFile) Write(t Token) error {
	if err := atomicfile.Write(f.Path, strings.NewReader(t.Text+"\n")); err != nil {
		return fmt.Errorf("saving the token: %w", err)
	}
	return nil
}

// Keep reports whether a login should stop because the present token may work: the
// user's other programs share it, and a new one may log them out. try makes a call
// with the token, and returns feed.ErrToken if the broker refuses it.
func (f TokenFile) Keep(terminal Terminal, try func(Token) error) (bool, error) {
	t, err := f.Read()
	if terminal.Force || errors.Is(err, ErrNoToken) || errors.Is(err, ErrExpired) {
		return false, nil
	}
	if err != nil {
		return true, fmt.Errorf("%w: correct that, or replace the token with --force, which may log out your other programs", err)
	}
	err = try(t)
	if errors.Is(err, feed.ErrToken) {
		return false, nil
	}
	if err != nil {
		return true, fmt.Errorf("cannot tell whether the token in %s still works (%w): try again, or replace it anyway with --force", f.Path, err)
	}
	fmt.Fprintf(terminal.Err, "The token in %s still works, so it is kept. --force replaces it, which may log out your other programs.\n", f.Path)
	terminal.printExpiry(t)
	return true, nil
}
