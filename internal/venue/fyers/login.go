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
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/store/atomicfile"
)

// ErrOtherLogin is a redirect that does not carry the state of this Login.
var ErrOtherLogin = errors.New("that address does not belong to this login (its state differs): use the page printed above, and paste the whole address that it ends on")

// Login is one attempt at the daily login: a person opens Page, FYERS redirects
// their browser, and Finish turns that redirect into a token file.
type Login struct {
	settings      config.Fyers
	secret, state string
	client        *http.Client
}

// NewLogin starts a login to the app of the settings, whose TokenFile is set.
func NewLogin(settings config.Fyers, secret string, client *http.Client) *Login {
	return &Login{settings: settings, secret: secret, state: rand.Text(), client: identified(client)}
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
	redirect = strings.Trim(redirect, padding)
	if _, err := parseToken(redirect, l.settings.AppID); errors.Is(err, errAuthCode) {
		return time.Time{}, errors.New("that is only the auth code: log in again, and paste the whole address that the page ends on")
	}
	address, err := url.Parse(redirect)
	if err != nil || address.Query().Get("state") != l.state {
		return time.Time{}, ErrOtherLogin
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
	if err := atomicfile.Write(string(l.settings.TokenFile), strings.NewReader(t.jwt+"\n")); err != nil {
		return time.Time{}, fmt.Errorf("saving the token: %w", err)
	}
	return t.expires, nil
}

// exchange is not a data call, so it is outside the budget.
func (l *Login) exchange(ctx context.Context, code string) (string, error) {
	body, err := json.Marshal(map[string]string{
		"grant_type": "authorization_code",
		"appIdHash":  fmt.Sprintf("%x", sha256.Sum256([]byte(l.settings.AppID+":"+l.secret))),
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
