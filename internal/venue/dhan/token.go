package dhan

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/venue/brokerkit"
	"github.com/tickmux/tickmux/internal/venue/login"
)

var errOtherClient = errors.New("is a token of another account than the setting dhan.client_id")

// token is a day's login. No part of its text may reach a log or an error.
type token struct {
	text    string
	expires time.Time // zero if it does not say
}

// parseToken's errors are predicates: the caller says what they are about. A token whose
// claims cannot be read is left for Dhan to judge.
func (a api) parseToken(text string) (token, error) {
	if !brokerkit.IsToken(text) {
		return token{}, brokerkit.ErrNotToken
	}
	var claims struct {
		Expires  int64  `json:"exp"`
		ClientID string `json:"dhanClientId"`
	}
	if parts := strings.Split(text, "."); len(parts) == 3 {
		payload, _ := base64.RawURLEncoding.DecodeString(strings.TrimRight(parts[1], "="))
		_ = json.Unmarshal(payload, &claims)
	}
	if claims.ClientID != "" && claims.ClientID != a.ClientID {
		return token{}, errOtherClient
	}
	t := token{text: text}
	if claims.Expires != 0 {
		t.expires = time.Unix(claims.Expires, 0).In(calendar.IST())
	}
	return t, nil
}

// readToken reads the token file afresh. With an error, the token may still be set: it
// has then expired.
func (a api) readToken() (token, error) {
	text, err := login.ReadToken(a.tokenFile)
	if err != nil {
		return token{}, err
	}
	t, err := a.parseToken(text)
	if err != nil {
		return token{}, fmt.Errorf("the text in %s %w", a.tokenFile, err)
	}
	if !t.expires.IsZero() && !a.env.Now().Before(t.expires) {
		return t, fmt.Errorf("the token in %s %w at %s", a.tokenFile, brokerkit.ErrExpired, t.expires.Format(login.TimeLayout))
	}
	return t, nil
}

// usableToken is readToken for a call that is about to be made.
func (a api) usableToken() (token, error) {
	t, err := a.readToken()
	if err != nil {
		return token{}, fmt.Errorf("%w: %w", feed.ErrToken, err)
	}
	return t, nil
}
