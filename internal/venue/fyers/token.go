package fyers

import (
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/venue/login"
)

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

// readToken reads the token file afresh. With an error, the token may still be
// set: it has then expired.
func (v *Venue) readToken() (token, error) {
	path := v.options.TokenPath(v.options.DataDir, name)
	text, err := login.ReadToken(path)
	if err != nil {
		return token{}, err
	}
	t, err := parseToken(text, v.options.AppID)
	if err != nil {
		return token{}, fmt.Errorf("the text in %s %w", path, err)
	}
	if !t.expires.IsZero() && !v.options.Now().Before(t.expires) {
		return t, fmt.Errorf("the token in %s expired at %s", path, t.expires.Format(login.TimeLayout))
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
	return feed.Credential{Version: login.Version(t.jwt), Expires: t.expires, Err: err, Remedy: login.Remedy(name)}
}
