package dhan

import (
	"fmt"
	"time"

	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/venue/login"
)

// parseToken leaves a token whose claims cannot be read for Dhan to judge.
func (s *Settings) parseToken(text string) (login.Token, error) {
	if !login.IsToken(text) {
		return login.Token{}, login.ErrNotToken
	}
	var claims struct {
		Expires  int64  `json:"exp"`
		ClientID string `json:"dhanClientId"`
	}
	login.Claims(text, &claims)
	if claims.ClientID != "" && claims.ClientID != s.ClientID {
		return login.Token{}, fmt.Errorf("%w than dhan.client_id names", login.ErrOtherAccount)
	}
	t := login.Token{Text: text}
	if claims.Expires != 0 {
		t.Expires = time.Unix(claims.Expires, 0).In(calendar.IST())
	}
	return t, nil
}
