// Package rest makes the HTTP calls of every venue in the same safe way.
package rest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/tickmux/tickmux/internal/app/version"
	"github.com/tickmux/tickmux/internal/feed"
)

const (
	callTimeout   = 15 * time.Second
	maxReplyBytes = 32 << 20 // a month of 5-second candles is about 15 MB
)

// Identified returns a client that names tickmux in every request, since the
// firewall in front of a broker may refuse one that does not.
func Identified(client *http.Client) *http.Client {
	named := *client
	named.Transport = userAgent{next: cmp.Or(client.Transport, http.DefaultTransport)}
	return &named
}

type userAgent struct{ next http.RoundTripper }

func (u userAgent) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("User-Agent", "tickmux/"+version.Number)
	return u.next.RoundTrip(request)
}

// Reply is an answer of any status.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
}

// Call makes one request, within a time and a size. An error names the host and
// never the URL, which may hold a secret.
func Call(client *http.Client, request *http.Request) (Reply, error) {
	ctx, cancel := context.WithTimeout(request.Context(), callTimeout)
	defer cancel()
	response, err := client.Do(request.WithContext(ctx))
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return Reply{}, fmt.Errorf("calling %s: %w", request.URL.Host, failed.Err)
	}
	defer response.Body.Close()
	feed.NoteReplyTime(ctx, response.Header)
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxReplyBytes))
	if err != nil && response.StatusCode == http.StatusOK {
		return Reply{}, fmt.Errorf("reading the reply of %s: %w", request.URL.Host, err)
	}
	return Reply{Status: response.StatusCode, Header: response.Header, Body: body}, nil
}

// RetryAfter returns the wait that the reply asks for, or 0.
func (r Reply) RetryAfter() time.Duration {
	seconds, _ := strconv.ParseInt(r.Header.Get("Retry-After"), 10, 32)
	return time.Duration(seconds) * time.Second
}
