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

	"github.com/tickmux/tickmux/internal/venue"
	"github.com/tickmux/tickmux/internal/venue/login"
)

// LogIn implements venue.Login.
func (s *Settings) LogIn(ctx context.Context, env venue.Env, terminal login.Terminal) error {
	if !s.On() {
		return errors.New("set fyers.app_id to the id of your FYERS app, such as ABCD1234-100")
	}
	l := NewLogin(*s, env)
	redirect := login.Redirect{Page: l.Page(), URI: s.RedirectURI, Key: "fyers.redirect_uri", Finish: l.Finish}
	if err := redirect.Check(); err != nil {
		return err
	}
	var err error
	l.Secret, err = login.Secret{What: "your FYERS app's secret", Variable: "TICKMUX_FYERS_SECRET", Key: "fyers.secret_file", File: string(s.SecretFile)}.Read()
	if err != nil {
		return err
	}
	expires, err := redirect.Run(ctx, terminal)
	if err != nil {
		return err
	}
	terminal.Done(l.tokenFile, expires)
	return nil
}

// Login is one attempt at the daily login: a person opens Page, FYERS redirects
// their browser, and Finish turns that redirect into a token file.
type Login struct {
	Secret string // the app's

	settings  Settings
	tokenFile string
	state     string
	client    *http.Client
}

// NewLogin starts a login to the app of the settings.
func NewLogin(settings Settings, env venue.Env) *Login {
	return &Login{settings: settings, tokenFile: settings.TokenPath(env.DataDir, name), state: rand.Text(), client: env.Client}
}

// Page returns the address at which to log in.
func (l *Login) Page() string {
	return l.settings.APIURL + "/api/v3/generate-authcode?" + url.Values{
		"client_id": {l.settings.AppID}, "redirect_uri": {l.settings.RedirectURI}, "response_type": {"code"}, "state": {l.state},
	}.Encode()
}

// Finish takes the address that the browser was sent to, writes the token file and
// returns when the token expires, which is zero if it does not say.
func (l *Login) Finish(ctx context.Context, redirect string) (time.Time, error) {
	if _, err := parseToken(redirect, l.settings.AppID); errors.Is(err, errAuthCode) {
		return time.Time{}, errors.New("that is only the auth code: log in again, and paste the whole address that the page ends on")
	}
	address, err := url.Parse(redirect)
	if err != nil || address.Query().Get("state") != l.state {
		return time.Time{}, login.ErrOtherLogin
	}
	code := address.Query().Get("auth_code") // "code" is only a status number
	if code == "" {
		return time.Time{}, fmt.Errorf("FYERS gave no auth code (%.200q): log in again", address.Query().Get("message"))
	}
	text, err := l.exchange(ctx, code)
	if err != nil {
		return time.Time{}, fmt.Errorf("exchanging the auth code: %w; check fyers.app_id and the app's secret, and log in again", err)
	}
	t, err := parseToken(text, l.settings.AppID)
	if err != nil {
		return time.Time{}, fmt.Errorf("what FYERS sent %w", err)
	}
	return t.expires, login.WriteToken(l.tokenFile, t.jwt)
}

// exchange is not a data call, so it is outside the budget.
func (l *Login) exchange(ctx context.Context, code string) (string, error) {
	body, err := json.Marshal(map[string]string{
		"grant_type": "authorization_code",
		"appIdHash":  fmt.Sprintf("%x", sha256.Sum256([]byte(l.settings.AppID+":"+l.Secret))),
		"code":       code,
	})
	if err != nil {
		return "", err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, l.settings.APIURL+"/api/v3/validate-authcode", bytes.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "application/json")
	var reply struct {
		AccessToken string `json:"access_token"`
	}
	err = call(l.client, request, code, &reply)
	return reply.AccessToken, err
}
