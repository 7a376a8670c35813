package fyers

import (
	"bytes"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/venue"
	"github.com/tickmux/tickmux/internal/venue/login"
)

// LogIn implements venue.Login.
func (s *Settings) LogIn(ctx context.Context, env venue.Env, terminal login.Terminal) error {
	if !s.On() {
		return errors.New("set fyers.app_id to the id of your FYERS app, such as ABCD1234-100")
	}
	a := newAPI(*s, env)
	if a.tokenLastsTheDay() {
		keep, err := a.tokens.Keep(terminal, func(t login.Token) error { return a.tryToken(ctx, t) })
		if keep && terminal.Browser != nil {
			return err
		}
		if keep { // an address that is only printed replaces nothing, and scripts wait for it
			fmt.Fprintln(terminal.Err, "Logging in on the page below would replace the present token too. To keep it, press Ctrl-C.")
		}
	}
	state := rand.Text() // FYERS repeats it in the redirect, which shows that to be this login's
	page := url.Values{"client_id": {s.AppID}, "redirect_uri": {s.RedirectURI}, "response_type": {"code"}, "state": {state}}
	return login.Redirect{
		Page: s.APIURL + "/api/v3/generate-authcode?" + page.Encode(), URI: s.RedirectURI, Key: "fyers.redirect_uri", File: a.tokens,
		Secret: login.Secret{What: "your FYERS app's secret", Variable: "TICKMUX_FYERS_SECRET", Key: "fyers.secret_file", File: string(s.SecretFile)},
		Redeem: func(ctx context.Context, address, secret string) (login.Token, error) {
			return a.redeem(ctx, address, state, secret)
		},
	}.Run(ctx, terminal)
}

// tokenLastsTheDay reports whether the file holds a token that is worth trying. A FYERS
// token says what it is, so any other text can be replaced with no harm. So can
// yesterday's token in its last hours, which would be dead by the open.
func (a api) tokenLastsTheDay() bool {
	t, err := a.tokens.Read()
	year, month, day := a.env.Now().In(calendar.IST()).Date()
	midnight := time.Date(year, month, day+1, 0, 0, 0, 0, calendar.IST())
	return err == nil && (t.Expires.IsZero() || !t.Expires.Before(midnight))
}

// tryToken asks for a quote, so that a token with no right to prices counts as refused.
func (a api) tryToken(ctx context.Context, t login.Token) error {
	return a.getWith(ctx, t, "quotes", url.Values{"symbols": {ticker(venue.India.Sample)}}, &struct{}{})
}

// redeem turns the address that the browser was sent to into a token.
func (a api) redeem(ctx context.Context, redirect, state, secret string) (login.Token, error) {
	if _, err := a.tokens.Parse(redirect); errors.Is(err, ErrAuthCode) {
		return login.Token{}, errors.New("that is only the auth code: log in again, and paste the whole address that the page ends on")
	}
	address, err := url.Parse(redirect)
	if err != nil || address.Query().Get("state") != state {
		return login.Token{}, login.ErrOtherLogin
	}
	code := address.Query().Get("auth_code") // "code" is only a status number
	if code == "" {
		return login.Token{}, fmt.Errorf("FYERS gave no auth code (%.200q): log in again", address.Query().Get("message"))
	}
	text, err := a.exchange(ctx, code, secret)
	if err != nil {
		return login.Token{}, fmt.Errorf("exchanging the auth code: %w; check fyers.app_id and the app's secret, and log in again", err)
	}
	t, err := a.tokens.Parse(text)
	if err != nil {
		return login.Token{}, fmt.Errorf("what FYERS sent %w", err)
	}
	return t, nil
}

// exchange is not a data call, so it is outside the budget.
func (a api) exchange(ctx context.Context, code, secret string) (string, error) {
	body, err := json.Marshal(map[string]string{
		"grant_type": "authorization_code",
		"appIdHash":  fmt.Sprintf("%x", sha256.Sum256([]byte(a.settings.AppID+":"+secret))),
		"code":       code,
	})
	if err != nil {
		return "", err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, a.settings.APIURL+"/api/v3/validate-authcode", bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "application/json")
	var reply struct {
		AccessToken string `json:"access_token"`
	}
	err = a.call(request, code, &reply)
	return reply.AccessToken, err
}
