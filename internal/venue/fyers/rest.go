package fyers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/venue"
	"github.com/tickmux/tickmux/internal/venue/login"
	"github.com/tickmux/tickmux/internal/venue/quota"
	"github.com/tickmux/tickmux/internal/venue/rest"
)

// spentDayPause is how often a call is tried once the day's are used up, since FYERS
// does not say when its day starts again.
const spentDayPause = time.Hour

// The codes of REST errors that we tell apart.
const codeBadSymbol, codeBadAppID = -300, -352

var (
	rateLimitCodes = []int{-360, -429, 429}
	badTokenCodes  = []int{-8, -15, -16, -17}
)

// outcome is the part that every reply has.
type outcome struct {
	Status  string `json:"s"`
	Code    int    `json:"code"`
	Message string `json:"message"`
	Data    any    `json:"data"` // after "Invalid input", a reason for each parameter
}

// apiError is a call that FYERS answered with anything but success.
type apiError struct {
	outcome
	httpStatus int
	retryAfter time.Duration
}

func (e *apiError) Error() string {
	if e.Status == "" {
		return fmt.Sprintf("FYERS answered HTTP %d, and not in its usual form", e.httpStatus)
	}
	return fmt.Sprintf("FYERS answered %.300q (code %d)", e.Message, e.Code)
}

// api makes the calls to FYERS for one app. It keeps no state.
type api struct {
	settings Settings
	env      venue.Env
	tokens   login.TokenFile
}

func newAPI(settings Settings, env venue.Env) api {
	return api{settings: settings, env: env, tokens: settings.Tokens(name, env, settings.parseToken)}
}

// get makes one data call, within the budget, and decodes its reply.
func (v *Venue) get(ctx context.Context, endpoint string, query url.Values, reply any) error {
	t, err := v.tokens.ForCall()
	if err != nil {
		return err
	}
	return v.budget.Do(ctx, func() error { return v.getWith(ctx, t, endpoint, query, reply) })
}

func (a api) getWith(ctx context.Context, t login.Token, endpoint string, query url.Values, reply any) error {
	// Some index tickers have spaces, and %20 means the same to every server.
	address := a.settings.APIURL + "/data/" + endpoint
	if len(query) > 0 {
		address += "?" + strings.ReplaceAll(query.Encode(), "+", "%20")
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", a.settings.AppID+":"+t.Text)
	return classify(a.call(request, t.Text, reply))
}

// call decodes a good reply into reply and returns a bad one as an *apiError,
// without the secret should FYERS quote it.
func (a api) call(request *http.Request, secret string, reply any) error {
	response, err := rest.Call(a.env.Client, request)
	if err != nil {
		return err
	}
	var o outcome
	err = json.Unmarshal(response.Body, &o)
	if err == nil && (o.Status == "ok" || o.Status == "no_data") && response.Status == http.StatusOK {
		if err := json.Unmarshal(response.Body, reply); err != nil {
			return fmt.Errorf("reading FYERS's reply: %w", err)
		}
		return nil
	}
	reasons, _ := o.Data.(map[string]any)
	for _, parameter := range slices.Sorted(maps.Keys(reasons)) {
		o.Message += fmt.Sprint(": ", reasons[parameter])
	}
	o.Message = rest.Without(o.Message, secret)
	o.Data = nil
	millis, _ := strconv.ParseInt(response.Header.Get("X-Retry-After-Ms"), 10, 32)
	retryAfter := max(response.RetryAfter(), time.Duration(millis)*time.Millisecond)
	return &apiError{outcome: o, httpStatus: response.Status, retryAfter: retryAfter}
}

// classify wraps an *apiError in what the budget and the feed branch on. A rate
// limit comes first: whatever else the reply says, it is never a bad token.
func classify(err error) error {
	e, ok := errors.AsType[*apiError](err)
	switch {
	case !ok:
		return err
	case e.httpStatus == http.StatusTooManyRequests || slices.Contains(rateLimitCodes, e.Code):
		if strings.Contains(e.Message, "/day") { // only the text tells which limit it was
			e.retryAfter = cmp.Or(e.retryAfter, spentDayPause)
		}
		return &quota.Exceeded{Message: e.Error(), RetryAfter: e.retryAfter, Breach: strings.Contains(e.Message, "/minute")}
	case e.httpStatus == http.StatusForbidden && e.Status == "":
		// The firewall in front of FYERS refuses with a page, which says nothing of the token.
		return &quota.Exceeded{Message: e.Error(), RetryAfter: e.retryAfter}
	case e.Code == codeBadAppID:
		return fmt.Errorf("%w: %w: check the setting fyers.app_id", feed.ErrToken, e)
	case e.httpStatus == http.StatusForbidden && e.Status == "error":
		return fmt.Errorf("%w: %w: check that the app has the Market Data permission", feed.ErrToken, e)
	case e.httpStatus == http.StatusUnauthorized || slices.Contains(badTokenCodes, e.Code):
		return fmt.Errorf("%w: %w", feed.ErrToken, e)
	case e.Code == codeBadSymbol:
		return fmt.Errorf("%w: %w", feed.ErrBadBatch, e)
	case e.retryAfter > 0:
		return &quota.Exceeded{Message: e.Error(), RetryAfter: e.retryAfter}
	}
	return e
}
