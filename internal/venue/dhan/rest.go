package dhan

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/venue"
	"github.com/tickmux/tickmux/internal/venue/login"
	"github.com/tickmux/tickmux/internal/venue/quota"
	"github.com/tickmux/tickmux/internal/venue/rest"
)

const profilePath = "/v2/profile"

// The codes that we tell apart. Those from 800 are the socket's too, and REST writes
// those from 900 as DH-901.
const (
	codeTooManyInstruments = 804
	codeTooManyRequests    = 805
	codeNoPlan             = 806
	codeTokenExpired       = 807 // up to codeBadClient, all are about the login
	codeBadClient          = 810
	codeBadInstrument      = 813

	codeRESTBadToken = 901
	codeRESTNoPlan   = 902
	codeRESTRate     = 904
	codeRESTOrder    = 906 // with the text "Invalid Token", a bad token
	codeRESTNoData   = 907
)

var (
	errNoPlan = fmt.Errorf("%w: the account has no Data API plan, so subscribe to it at web.dhan.co, and restart the gateway or get a new token", feed.ErrToken)
	errNoData = errors.New("no data")
)

// api makes the calls to Dhan for one account. It keeps no state.
type api struct {
	Settings
	env    venue.Env
	tokens login.TokenFile
}

func newAPI(settings Settings, env venue.Env) api {
	return api{Settings: settings, env: env, tokens: settings.Tokens(name, env, settings.parseToken)}
}

type profile struct {
	DataPlan string `json:"dataPlan"`
}

func (p profile) lacksPlan() bool { return strings.EqualFold(p.DataPlan, "Deactive") }

// call makes one data call, within the budget.
func (v *Venue) call(ctx context.Context, path string, body, into any) error {
	t, err := v.api.tokens.ForCall()
	if err != nil {
		return err
	}
	return v.Budget.Do(ctx, func() error { return v.api.callWith(ctx, t, path, body, into) })
}

// callWith posts body as JSON, or makes a GET if it is nil.
func (a api) callWith(ctx context.Context, t login.Token, path string, body, into any) (err error) {
	method := http.MethodGet
	var text []byte
	if body != nil {
		method = http.MethodPost
		text, err = json.Marshal(body)
		if err != nil {
			return err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, a.APIURL+path, bytes.NewReader(text))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Access-Token", t.Text)
	request.Header.Set("Client-Id", a.ClientID)
	request.Header.Set("DhanClientId", a.ClientID) // the name under which a renewal wants it
	return a.send(request, into, t.Text)
}

// send decodes a good reply. A bad one is an error without the secrets.
func (a api) send(request *http.Request, into any, secrets ...string) error {
	request.Header.Set("Accept", "application/json")
	reply, err := rest.Call(a.env.Client, request)
	if err != nil {
		return err
	}
	code, message, failed := failureOf(reply)
	if failed {
		return refusal(reply, code, rest.Without(message, secrets...))
	}
	if err := json.Unmarshal(reply.Body, into); err != nil {
		return fmt.Errorf("reading Dhan's reply: %w", err)
	}
	return nil
}

// failureOf reads the three shapes of an error, any of which may come with HTTP 200.
func failureOf(reply rest.Reply) (code int, message string, failed bool) {
	var body struct {
		Status       string `json:"status"`
		Message      string `json:"message"`
		ErrorCode    string `json:"errorCode"`
		ErrorMessage string `json:"errorMessage"`
	}
	err := json.Unmarshal(reply.Body, &body)
	if err == nil && reply.Status == http.StatusOK && body.ErrorCode == "" && cmp.Or(body.Status, "success") == "success" {
		return 0, "", false
	}
	number := strings.TrimPrefix(body.ErrorCode, "DH-")
	message = cmp.Or(body.ErrorMessage, body.Message)
	var numbered struct {
		Data map[string]string `json:"data,case:ignore"`
	}
	_ = json.Unmarshal(reply.Body, &numbered) // the other shapes leave it empty
	for key, text := range numbered.Data {
		number = key
		message = text
	}
	code, _ = strconv.Atoi(number)
	return code, message, true
}

// refusal returns an error that the budget and the feed can branch on. A rate limit
// comes first: whatever else the reply says, it is never a bad token.
func refusal(reply rest.Reply, code int, message string) error {
	answer := fmt.Sprintf("Dhan answered %.300q", message)
	usual := code != 0 || message != ""
	if code != 0 {
		answer += fmt.Sprintf(" (code %d)", code)
	} else if !usual {
		answer = fmt.Sprintf("Dhan answered HTTP %d, and not in its usual form", reply.Status)
	}
	firewall := reply.Status == http.StatusForbidden && !usual
	switch {
	case reply.Status == http.StatusTooManyRequests, code == codeTooManyRequests, code == codeRESTRate, firewall, reply.RetryAfter() > 0:
		return &quota.Exceeded{Message: answer, RetryAfter: reply.RetryAfter()}
	case code == codeNoPlan, code == codeRESTNoPlan:
		return errNoPlan
	case isLoginCode(code), reply.Status == http.StatusUnauthorized, code == codeRESTOrder && strings.Contains(strings.ToLower(message), "token"):
		return fmt.Errorf("%w: %s", feed.ErrToken, answer)
	case code == codeBadInstrument:
		return fmt.Errorf("%w: %s", feed.ErrBadBatch, answer)
	case code == codeRESTNoData:
		return fmt.Errorf("%w: %s", errNoData, answer)
	}
	return errors.New(answer)
}

func isLoginCode(code int) bool {
	return code == codeRESTBadToken || codeTokenExpired <= code && code <= codeBadClient
}
