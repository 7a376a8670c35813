package gemini

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/tickmux/tickmux/internal/venue/quota"
	"github.com/tickmux/tickmux/internal/venue/rest"
	"github.com/tickmux/tickmux/market"
)

var (
	// errBadRequest is how the venue refuses a symbol, under several reasons.
	errBadRequest = errors.New("bad request")

	// errTooOld has the same status, but says nothing of the symbol.
	errTooOld = errors.New("the venue does not keep trades so old")
)

// get makes one call, within the budget, and decodes its reply.
func (v *Venue) get(ctx context.Context, path string, reply any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, v.settings.RESTURL+path, nil)
	if err != nil {
		return err
	}
	return v.traits.Budget.Do(ctx, func() error {
		response, err := rest.Call(v.env.Client, request)
		if err != nil {
			return err
		}
		if response.Status != http.StatusOK {
			return errorOf(response)
		}
		if err := json.Unmarshal(response.Body, reply); err != nil {
			return fmt.Errorf("reading Gemini's reply: %w", err)
		}
		return nil
	})
}

// errorOf returns an error that the budget and the feed can branch on.
func errorOf(response rest.Reply) error {
	var failure struct {
		Reason  string `json:"reason"`
		Message string `json:"message"`
	}
	text := fmt.Sprint("Gemini answered HTTP ", response.Status)
	if json.Unmarshal(response.Body, &failure) == nil { // it may be empty, or a proxy's page
		text += fmt.Sprintf(" %.200q", failure.Message)
	}
	switch response.Status {
	case http.StatusTooManyRequests:
		return &quota.Exceeded{Message: text, RetryAfter: response.RetryAfter()}
	case http.StatusBadRequest:
		if failure.Reason == "HistoricalDataNotAvailable" {
			return fmt.Errorf("%w: %s", errTooOld, text)
		}
		return fmt.Errorf("%w: %s", errBadRequest, text)
	}
	return errors.New(text)
}

func pathName(symbol market.Symbol) string { return url.PathEscape(strings.ToLower(symbol.Name())) }
