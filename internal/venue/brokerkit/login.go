package brokerkit

import (
	"errors"
	"fmt"
	"regexp"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/venue/login"
)

var tokenText = regexp.MustCompile(`^[\w.~+/=-]+$`)

// ErrNotToken is a predicate: the caller says what it is about.
var ErrNotToken = errors.New("is not an access token, which is one line of plain UTF-8 text with no spaces")

// ErrExpired is a predicate too, of a token that says so itself.
var ErrExpired = errors.New("expired")

// IsToken reports whether text could be an access token, and so is safe in a header.
func IsToken(text string) bool { return tokenText.MatchString(text) }

// KeepToken reports whether a login should stop because the present token may work: the
// user's other programs share it, and a new one may log them out. readErr is from
// reading that token. check tries it, and returns feed.ErrToken if it is refused.
func KeepToken(terminal login.Terminal, tokenFile string, readErr error, check func() error) (bool, error) {
	if terminal.Force || errors.Is(readErr, login.ErrNoToken) || errors.Is(readErr, ErrExpired) {
		return false, nil
	}
	if readErr != nil {
		return true, fmt.Errorf("%w: correct that, or replace the token with --force, which may log out your other programs", readErr)
	}
	err := check()
	if errors.Is(err, feed.ErrToken) {
		return false, nil
	}
	if err != nil {
		return true, fmt.Errorf("cannot tell whether the token in %s still works (%w): try again, or replace it anyway with --force", tokenFile, err)
	}
	fmt.Fprintf(terminal.Err, "The token in %s still works, so it is kept. --force replaces it, which may log out your other programs.\n", tokenFile)
	return true, nil
}
