package fyers

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india/calendar"
)

const (
	maxSecretBytes = 16 << 10 // a token is under 1 KB
	loginRemedy    = "run `tickmux login fyers`"

	// padding is what saving or pasting may put around a secret or an address.
	padding = "\ufeff\u00a0 \t\r\n\"'"
)

// TimeLayout is how a token's expiry is shown to a person.
const TimeLayout = "15:04 MST on 2 Jan 2006"

// tokenText is a JWT, after an optional app id. The groups are the app id, the
// JWT and its claims.
var tokenText = regexp.MustCompile(`^(?:([\w-]+):)?([\w-]+\.([\w-]+)=*\.[\w-]+=*)$`)

var (
	errNotToken = errors.New("is not an access token, which is one line of plain UTF-8 text: TOKEN or APP_ID:TOKEN")
	errAuthCode = errors.New("is the auth code from the login page, not the access token that it is exchanged for")
	errOtherApp = errors.New("starts with another app id than the setting fyers.app_id")
)

// token is the day's login. No part of its text may reach a log or an error.
type token struct {
	jwt     string
	feedKey string
	expires time.Time // zero if it does not say
}

// parseToken's errors are predicates: the caller says what they are about.
func parseToken(text, appID string) (token, error) {
	parts := tokenText.FindStringSubmatch(text)
	if parts == nil {
		return token{}, errNotToken
	}
	var claims struct {
		Subject string `json:"sub"`
		FeedKey string `json:"hsm_key"`
		Expires int64  `json:"exp"`
	}
	payload, err := base64.RawURLEncoding.DecodeString(parts[3])
	switch {
	case err != nil || json.Unmarshal(payload, &claims) != nil:
		return token{}, errNotToken
	case claims.Subject == "auth_code":
		return token{}, errAuthCode
	case claims.Subject != "access_token" || claims.FeedKey == "":
		return token{}, errNotToken
	case parts[1] != "" && !strings.EqualFold(parts[1], appID):
		return token{}, errOtherApp
	}
	t := token{jwt: parts[2], feedKey: claims.FeedKey}
	if claims.Expires != 0 {
		t.expires = time.Unix(claims.Expires, 0).In(calendar.IST())
	}
	return t, nil
}

// ReadSecret returns the text of a file that holds one secret, without the blank
// space and quotation marks that saving or pasting it may have added.
func ReadSecret(path string) (string, error) {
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

// readToken reads the token file afresh. With an error, the token may still be
// set: it has then expired.
func (v *Venue) readToken() (token, error) {
	path := string(v.options.TokenFile)
	text, err := ReadSecret(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && text == "" {
		return token{}, fmt.Errorf("there is no token in %s", path)
	}
	if err != nil {
		return token{}, err
	}
	t, err := parseToken(text, v.options.AppID)
	if err != nil {
		return token{}, fmt.Errorf("the text in %s %w", path, err)
	}
	if !t.expires.IsZero() && !v.options.Now().Before(t.expires) {
		return t, fmt.Errorf("the token in %s expired at %s", path, t.expires.Format(TimeLayout))
	}
	return t, nil
}

// usableToken is readToken for a call that is about to be made.
func (v *Venue) usableToken() (token, error) {
	t, err := v.readToken()
	if err != nil {
		return token{}, fmt.Errorf("%w: %w", feed.ErrToken, err)
	}
	return t, nil
}

// Credential implements feed.Venue.
func (v *Venue) Credential() feed.Credential {
	t, err := v.readToken()
	return feed.Credential{Version: fmt.Sprintf("%x", sha256.Sum256([]byte(t.jwt))), Expires: t.expires, Err: err, Remedy: loginRemedy}
}
