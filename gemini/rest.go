package gemini

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

// maxRESTBytes bounds a REST reply. It has room for some 30,000 open orders.
const maxRESTBytes = 16 << 20

// restHosts are the REST hosts of the exchange's WebSocket hosts.
var restHosts = map[string]string{"ws.gemini.com": "api.gemini.com", "ws.sandbox.gemini.com": "api.sandbox.gemini.com"}

// credentialReasons are the refusals with status 400 that blame the credentials.
var credentialReasons = []string{"InvalidSignature", "InvalidNonce", "InvalidApiKey"}

// restBase returns the address that REST paths are appended to.
func restBase(given string, socket *url.URL) (string, error) {
	if given == "" {
		return strings.Replace(socket.Scheme, "ws", "http", 1) + "://" + cmp.Or(restHosts[socket.Host], socket.Host), nil
	}
	address, err := url.Parse(given)
	if err != nil || address.Host == "" || address.User != nil || address.Scheme != "http" && address.Scheme != "https" {
		return "", errorf(ErrInvalid, "Options.RESTURL must be an http:// or https:// address with no login")
	}
	return strings.TrimSuffix(given, "/"), nil
}

// Heartbeat keeps alive the orders of a key that requires a heartbeat. The
// exchange cancels them after 30 s without one, so call it every 15 s.
func (c *Client) Heartbeat(ctx context.Context) error {
	return c.post(ctx, "/v1/heartbeat", nil, new(object))
}

// get makes one public call, and decodes its reply.
func (c *Client) get(ctx context.Context, path string, reply any) error {
	return c.rest(ctx, func(ctx context.Context) error { return c.fetch(ctx, http.MethodGet, path, nil, reply) })
}

// post makes one private call, and decodes its reply.
func (c *Client) post(ctx context.Context, path string, params map[string]any, reply any) error {
	if c.opts.Auth == nil {
		return errorf(ErrCredentials, "set Options.Auth")
	}
	payload := map[string]any{"request": path}
	maps.Copy(payload, params)
	unsigned, err := encodePayload(payload)
	if err != nil {
		return errorf(ErrInvalid, "a request must be valid UTF-8")
	}
	return c.rest(ctx, func(ctx context.Context) error {
		signed, err := c.opts.Auth.sign(ctx, attempt{payload: payload})
		if err != nil {
			return because(ErrCredentials, err)
		}
		header := http.Header{}
		header.Set("Content-Type", "text/plain")
		header.Set("X-GEMINI-PAYLOAD", unsigned) // a token needs it too; a signature brings its own
		maps.Copy(header, signed)
		err = c.fetch(ctx, http.MethodPost, path, header, reply)
		if refusal, ok := errors.AsType[*RESTError](err); ok && refusal.blamesCredentials() {
			return because(ErrCredentials, err)
		}
		return err
	})
}

// rest runs a call until it times out or the client is closed.
func (c *Client) rest(ctx context.Context, call func(context.Context) error) error {
	open := c.public.ctx
	if open.Err() != nil {
		return ErrClosed
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stop := context.AfterFunc(open, func() { cancel(ErrClosed) })
	defer stop()
	ctx, release := context.WithTimeoutCause(ctx, c.opts.RequestTimeout, ErrTimeout)
	defer release()
	if err := call(ctx); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

func (c *Client) fetch(ctx context.Context, method, path string, header http.Header, reply any) error {
	request, err := http.NewRequestWithContext(ctx, method, c.opts.RESTURL+path, nil)
	if err != nil {
		return because(ErrInvalid, err)
	}
	maps.Copy(request.Header, header)
	response, err := c.opts.HTTPClient.Do(request)
	if err != nil {
		return fmt.Errorf("gemini: %w", err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, maxRESTBytes+1))
	switch {
	case err != nil:
		return fmt.Errorf("gemini: reading the reply to %s: %w", path, err)
	case len(body) > maxRESTBytes:
		return errorf(ErrTooLarge, "the reply to %s", path)
	case response.StatusCode != http.StatusOK:
		var details object
		_ = json.Unmarshal(body, &details) // it may be empty, or a proxy's page
		f := newFields(details)
		return &RESTError{Status: response.StatusCode, Reason: cmp.Or(f.text("reason"), f.text("error")), Message: f.text("message")}
	case strings.TrimSpace(string(body)) == "null" || json.Unmarshal(body, reply) != nil:
		return errorf(ErrMalformed, "the reply to %s", path)
	}
	return nil
}

// RESTError is the exchange's refusal of a REST call.
type RESTError struct {
	Status  int
	Reason  string // such as "InvalidSymbol"; empty if none was given
	Message string
}

func (e *RESTError) Error() string {
	return fmt.Sprintf("gemini: refused with HTTP status %d, reason %.40q: %.200q", e.Status, e.Reason, e.Message)
}

func (e *RESTError) blamesCredentials() bool {
	return e.Status == http.StatusUnauthorized || e.Status == http.StatusForbidden || slices.Contains(credentialReasons, e.Reason)
}
