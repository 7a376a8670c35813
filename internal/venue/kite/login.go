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

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/venue"
	"github.com/tickmux/tickmux/internal/venue/brokerkit"
	"github.com/tickmux/tickmux/internal/venue/login"
)

const (
	loginURL   = "https://kite.zerodha.com"
	expiryHour = 6 // in India, the next morning
)

// readToken reads the token file afresh. No part of its text may reach a log or an error.
func (a api) readToken() (string, error) {
	text, err := login.ReadToken(a.tokenFile)
	if err != nil {
		return "", err
	}
	token := strings.TrimPrefix(text, a.APIKey+":")
	if key, _, prefixed := strings.Cut(token, ":"); prefixed && brokerkit.IsToken(key) {
		return "", fmt.Errorf("the text in %s starts with another key than the setting kite.api_key", a.tokenFile)
	}
	if !brokerkit.IsToken(token) {
		return "", fmt.Errorf("the text in %s %w", a.tokenFile, brokerkit.ErrNotToken)
	}
	return token, nil
}

// usableToken is readToken for a call that is about to be made.
func (a api) usableToken() (string, error) {
	token, err := a.readToken()
	if err != nil {
		return "", fmt.Errorf("%w: %w", feed.ErrToken, err)
	}
	return token, nil
}

// LogIn implements venue.Login. Zerodha requires a person to log in each day.
func (s *Settings) LogIn(ctx context.Context, env venue.Env, terminal login.Terminal) error {
	if !s.On() {
		return errors.New("set kite.api_key to the API key of your Kite Connect app")
	}
	a := newAPI(*s, env)
	_, readErr := a.readToken()
	keep, err := brokerkit.KeepToken(terminal, a.tokenFile, readErr, func() error { return a.tryToken(ctx) })
	if keep {
		return err
	}
	redirect := login.Redirect{Page: a.loginPage(), URI: s.RedirectURI, Key: "kite.redirect_uri"}
	if err := redirect.Check(); err != nil {
		return err
	}
	secret, err := login.Secret{What: "your Kite Connect app's API secret", Variable: "TICKMUX_KITE_SECRET", Key: "kite.secret_file", File: string(s.SecretFile)}.Read()
	if err != nil {
		return err
	}
	redirect.Finish = func(ctx context.Context, address string) (time.Time, error) {
		return expiryAfter(env.Now()), a.finishLogin(ctx, address, secret)
	}
	expires, err := redirect.Run(ctx, terminal)
	if err != nil {
		return err
	}
	terminal.Done(a.tokenFile, expires)
	return nil
}

func (a api) tryToken(ctx context.Context) error {
	request, token, err := a.request(ctx, profilePath, nil)
	if err != nil {
		return err
	}
	return a.call(request, &struct{}{}, token)
}

// loginPage is on a host of its own at Zerodha. A stand-in for api_url stands in for it too.
func (a api) loginPage() string {
	host := a.APIURL
	if host == apiURL {
		host = loginURL
	}
	return host + "/connect/login?v=3&api_key=" + url.QueryEscape(a.APIKey)
}

// finishLogin turns the address that the browser was sent to into the token file.
func (a api) finishLogin(ctx context.Context, address, secret string) error {
	_, rawQuery, _ := strings.Cut(address, "?")
	query, _ := url.ParseQuery(rawQuery) // what cannot be read counts as missing
	requestToken := query.Get("request_token")
	if requestToken == "" {
		return noRequestTokenError{}
	}
	token, err := a.exchange(ctx, requestToken, secret)
	if err != nil {
		return fmt.Errorf("exchanging the request token: %w; check kite.api_key and the API secret, and log in again", err)
	}
	if !brokerkit.IsToken(token) {
		return fmt.Errorf("what Kite sent %w", brokerkit.ErrNotToken)
	}
	return login.WriteToken(a.tokenFile, token)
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
