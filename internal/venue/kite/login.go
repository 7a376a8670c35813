package kite

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/venue"
	"github.com/tickmux/tickmux/internal/venue/login"
)

const (
	loginURL   = "https://kite.zerodha.com"
	expiryHour = 6 // in India, the next morning
)

// parseToken takes TOKEN or API_KEY:TOKEN.
func (s *Settings) parseToken(text string) (login.Token, error) {
	text = strings.TrimPrefix(text, s.APIKey+":")
	if key, _, prefixed := strings.Cut(text, ":"); prefixed && login.IsToken(key) {
		return login.Token{}, fmt.Errorf("%w than kite.api_key names", login.ErrOtherAccount)
	}
	if !login.IsToken(text) {
		return login.Token{}, login.ErrNotToken
	}
	return login.Token{Text: text}, nil
}

// LogIn implements venue.Login. Zerodha requires a person to log in each day.
func (s *Settings) LogIn(ctx context.Context, env venue.Env, terminal login.Terminal) error {
	if !s.On() {
		return errors.New("set kite.api_key to the API key of your Kite Connect app")
	}
	a := newAPI(*s, env)
	keep, err := a.tokens.Keep(terminal, func(t login.Token) error { return a.getWith(ctx, t, profilePath, nil, &struct{}{}) })
	if keep {
		return err
	}
	return login.Redirect{
		Page: a.loginPage(), URI: s.RedirectURI, Key: "kite.redirect_uri", File: a.tokens, Redeem: a.redeem,
		Secret: login.Secret{What: "your Kite Connect app's API secret", Variable: "TICKMUX_KITE_SECRET", Key: "kite.secret_file", File: string(s.SecretFile)},
	}.Run(ctx, terminal)
}

// loginPage is on a separate host at Zerodha. A simulator serves it under api_url.
func (a api) loginPage() string {
	host := a.APIURL
	if host == apiURL {
		host = loginURL
	}
	return host + "/connect/login?v=3&api_key=" + url.QueryEscape(a.APIKey)
}

// redeem implements login.Redirect.
func (a api) redeem(ctx context.Context, address, secret string) (login.Token, error) {
	_, rawQuery, _ := strings.Cut(address, "?")
	query, _ := url.ParseQuery(rawQuery) // what cannot be read counts as missing
	requestToken := query.Get("request_token")
	if requestToken == "" {
		return login.Token{}, noRequestTokenError{}
	}
	token, err := a.exchange(ctx, requestToken, secret)
	if err != nil {
		return login.Token{}, fmt.Errorf("exchanging the request token: %w; check kite.api_key and the API secret, and log in again", err)
	}
	if !login.IsToken(token) {
		return login.Token{}, fmt.Errorf("what Kite sent %w", login.ErrNotToken)
	}
	return login.Token{Text: token, Expires: expiryAfter(a.env.Now())}, nil
}

// noRequestTokenError is a login.ErrOtherLogin, so that a stray request does not end the login.
type noRequestTokenError struct{}

func (noRequestTokenError) Is(target error) bool { return target == login.ErrOtherLogin }

func (noRequestTokenError) Error() string {
	return "that address has no request_token: log in on the page printed above, and paste the whole address that it ends on"
}

// exchange is not a data call, so it is outside the budget.
func (a api) exchange(ctx context.Context, requestToken, secret string) (string, error) {
	form := url.Values{
		"api_key": {a.APIKey}, "request_token": {requestToken},
		"checksum": {fmt.Sprintf("%x", sha256.Sum256([]byte(a.APIKey+requestToken+secret)))},
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, a.APIURL+"/session/token", strings.NewReader(form.Encode()))
	if err != nil {
		return "", err
	}
	request.Header.Set("X-Kite-Version", "3")
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	var data struct {
		AccessToken string `json:"access_token"`
	}
	err = a.call(request, &data, requestToken)
	return data.AccessToken, err
}

func expiryAfter(loggedIn time.Time) time.Time {
	year, month, day := loggedIn.In(calendar.IST()).Add(-expiryHour * time.Hour).Date()
	return time.Date(year, month, day+1, expiryHour, 0, 0, 0, calendar.IST())
}
