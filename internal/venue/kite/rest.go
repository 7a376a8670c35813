package kite

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/venue"
	"github.com/tickmux/tickmux/internal/venue/login"
	"github.com/tickmux/tickmux/internal/venue/quota"
	"github.com/tickmux/tickmux/internal/venue/rest"
)

const profilePath = "/user/profile"

var errInput = errors.New("bad request")

// api makes the calls to Kite for one app. It keeps no state.
type api struct {
	Settings
	env    venue.Env
	tokens login.TokenFile
}

func newAPI(settings Settings, env venue.Env) api {
	return api{Settings: settings, env: env, tokens: settings.Tokens(name, env, settings.parseToken)}
}

// get makes one data call, within the budget, and decodes its data.
func (v *Venue) get(ctx context.Context, path string, query url.Values, data any) error {
	t, err := v.api.tokens.ForCall()
	if err != nil {
		return err
	}
	return v.Budget.Do(ctx, func() error { return v.api.getWith(ctx, t, path, query, data) })
}

func (a api) getWith(ctx context.Context, t login.Token, path string, query url.Values, data any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, a.APIURL+path, nil)
	if err != nil {
		return err
	}
	request.URL.RawQuery = query.Encode()
	a.authorize(request, t)
	return a.call(request, data, t.Text)
}

func (a api) authorize(request *http.Request, t login.Token) {
	request.Header.Set("X-Kite-Version", "3")
	request.Header.Set("Authorization", "token "+a.APIKey+":"+t.Text)
}

// call decodes the data of a good reply. A bad one is an error without the secrets.
func (a api) call(request *http.Request, data any, secrets ...string) error {
	reply, err := rest.Call(a.env.Client, request)
	if err != nil {
		return err
	}
	var body struct {
		Status  string         `json:"status"`
		Data    jsontext.Value `json:"data"`
		Message string         `json:"message"`
		Type    string         `json:"error_type"`
	}
	err = json.Unmarshal(reply.Body, &body)
	if err != nil || body.Status != "success" || reply.Status != http.StatusOK {
		return refusal(reply, body.Type, rest.Without(body.Message, secrets...))
	}
	if err := json.Unmarshal(body.Data, data); err != nil {
		return fmt.Errorf("reading Kite's reply: %w", err)
	}
	return nil
}

// refusal returns an error that the budget and the feed can branch on. A rate limit
// comes first: whatever else the reply says, it is never a bad token.
func refusal(reply rest.Reply, kind, message string) error {
	answer := fmt.Sprintf("Kite answered %.300q (%.40s)", message, kind)
	if kind == "" {
		answer = fmt.Sprintf("Kite answered HTTP %d, and not in its usual form", reply.Status)
	}
	firewall := reply.Status == http.StatusForbidden && kind == ""
	switch {
	case reply.Status == http.StatusTooManyRequests || firewall || reply.RetryAfter() > 0:
		return &quota.Exceeded{Message: answer, RetryAfter: reply.RetryAfter()}
	case kind == "PermissionException":
		return fmt.Errorf("%w: %s: prices need the paid Connect plan, so subscribe to it for this app, and restart the gateway or get a new token", feed.ErrToken, answer)
	case kind == "TokenException", kind == "InputException" && strings.Contains(message, "api_key"):
		return fmt.Errorf("%w: %s", feed.ErrToken, answer)
	case kind == "InputException":
		return fmt.Errorf("%w: %s", errInput, answer)
	}
	return errors.New(answer)
}
