package fyers

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/venue/login"
)

// tokenText is a JWT, after an optional app id. The groups are the app id and the JWT.
var tokenText = regexp.MustCompile(`^(?:([\w-]+):)?([\w-]+\.[\w-]+=*\.[\w-]+=*)$`)

// ErrAuthCode is the code in a login's redirect, which is a JWT too. It completes a
// sentence, as login.ErrNotToken does.
var ErrAuthCode = errors.New("is the auth code from the login page, not the access token that it is exchanged for")

var errNotToken = fmt.Errorf("%w: TOKEN or APP_ID:TOKEN", login.ErrNotToken)

type claims struct {
	Subject string `json:"sub"`
	FeedKey string `json:"hsm_key"`
	Expires int64  `json:"exp"`
}

// parseToken takes TOKEN or APP_ID:TOKEN.
func (s *Settings) parseToken(text string) (login.Token, error) {
	parts := tokenText.FindStringSubmatch(text)
	var c claims
	switch {
	case parts == nil || !login.Claims(parts[2], &c):
		return login.Token{}, errNotToken
	case c.Subject == "auth_code":
		return login.Token{}, ErrAuthCode
	case c.Subject != "access_token" || c.FeedKey == "":
		return login.Token{}, errNotToken
	case parts[1] != "" && !strings.EqualFold(parts[1], s.AppID):
		return login.Token{}, fmt.Errorf("%w than fyers.app_id names", login.ErrOtherAccount)
	}
	t := login.Token{Text: parts[2]}
	if c.Expires != 0 {
		t.Expires = time.Unix(c.Expires, 0).In(calendar.IST())
	}
	return t, nil
}

// feedKey returns what the socket takes in place of a token that parseToken has passed.
func feedKey(t login.Token) string {
	var c claims
	login.Claims(t.Text, &c)
	return c.FeedKey
}
