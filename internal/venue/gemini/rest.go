package gemini

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/venue/quota"
	"github.com/tickmux/tickmux/market"
)

const (
	callTimeout   = 15 * time.Second
	maxReplyBytes = 4 << 20 // the longest real reply, of candles, is about 150 KB
)

var (
	// errBadRequest is how the venue refuses a symbol, under several reasons.
	errBadRequest = errors.New("bad request")

	// errTooOld has the same status, but says nothing of the symbol.
	errTooOld = errors.New("the venue does not keep trades so old")
)

// get makes one call, within the budget, and decodes its reply.
func (v *Venue) get(ctx context.Context, path string, reply any) error {
	return v.traits.Budget.Do(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, v.options.RESTURL+path, nil)
		if err != nil {
			return err
		}
		response, err := v.options.Client.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		feed.NoteReplyTime(ctx, response.Header)
		return readReply(response, reply)
	})
}

func readReply(response *http.Response, reply any) error {
	body := http.MaxBytesReader(nil, response.Body, maxReplyBytes)
	if response.StatusCode == http.StatusOK {
		if err := json.UnmarshalRead(body, reply); err != nil {
			return fmt.Errorf("reading Gemini's reply: %w", err)
		}
		return nil
	}
	var failure struct {
		Reason  string `json:"reason"`
		Message string `json:"message"`
	}
	text := fmt.Sprint("Gemini answered HTTP ", response.StatusCode)
	if json.UnmarshalRead(body, &failure) == nil { // it may be empty, or a proxy's page
		text += fmt.Sprintf(" %.200q", failure.Message)
	}
	switch response.StatusCode {
	case http.StatusTooManyRequests:
		seconds, _ := strconv.ParseInt(response.Header.Get("Retry-After"), 10, 32) // 0 if absent
		return &quota.Exceeded{Message: text, RetryAfter: time.Duration(seconds) * time.Second}
	case http.StatusBadRequest:
		if failure.Reason == "HistoricalDataNotAvailable" {
			return fmt.Errorf("%w: %s", errTooOld, text)
		}
		return fmt.Errorf("%w: %s", errBadRequest, text)
	}
	return errors.New(text)
}

func pathName(symbol market.Symbol) string { return url.PathEscape(strings.ToLower(symbol.Name())) }
