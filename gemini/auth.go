package gemini

import (
	"context"
	"crypto/hmac"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"maps"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
)

// Auth makes the headers for one attempt to connect, or for one REST call. It
// must return once ctx ends. One that wraps HMAC must pass ctx on, since that
// says what to sign.
type Auth func(ctx context.Context) (http.Header, error)

const (
	// nonceWindow is how far from its own clock the exchange accepts a nonce.
	nonceWindow = 30 * time.Second
	// maxNonceLead is how far a nonce may run ahead of the clock. The rest of
	// the window is left for the clock's own error.
	maxNonceLead = 5 * time.Second
)

// attempt is what an Auth is asked to sign. It travels in a context that ends
// once the exchange has answered.
type attempt struct {
	payload map[string]any // of a REST call, without its nonce; nil for a connection
}

type attemptKey struct{}

func (a Auth) sign(ctx context.Context, what attempt) (http.Header, error) {
	return a(context.WithValue(ctx, attemptKey{}, what))
}

// HMAC signs with an account-scoped API key that was created with time-based
// nonces. Each nonce must exceed the last, so clients that share a key must
// share the Auth too, and two processes need two keys.
func HMAC(key, secret string) Auth {
	// The turn is held until the exchange has answered, since it refuses a nonce
	// that a later one has overtaken.
	turn := make(chan struct{}, 1)
	var last int64 // Unix seconds; guarded by turn
	return func(ctx context.Context) (http.Header, error) {
		if key == "" || secret == "" {
			return nil, errors.New("the API key or its secret is empty")
		}
		select {
		case turn <- struct{}{}:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		what, attempting := ctx.Value(attemptKey{}).(attempt)
		if attempting {
			defer context.AfterFunc(ctx, func() { <-turn })
		} else {
			defer func() { <-turn }()
		}

		if time.Until(time.Unix(last, 0)) > nonceWindow+maxNonceLead {
			last = 0 // the clock was far ahead, so the exchange refused that one
		}
		nonce := max(time.Now().Unix(), last+1)
		if !sleep(ctx, time.Until(time.Unix(nonce, 0))-maxNonceLead) {
			return nil, ctx.Err()
		}
		last = nonce
		return signedHeader(key, secret, nonce, what)
	}
}

func signedHeader(key, secret string, nonce int64, what attempt) (header http.Header, err error) {
	header = http.Header{}
	var payload string
	if what.payload == nil {
		text := strconv.FormatInt(nonce, 10)
		header.Set("X-GEMINI-NONCE", text)
		payload = base64.StdEncoding.EncodeToString([]byte(text))
	} else {
		withNonce := maps.Clone(what.payload)
		withNonce["nonce"] = nonce
		payload, err = encodePayload(withNonce)
	}
	mac := hmac.New(sha512.New384, []byte(secret))
	mac.Write([]byte(payload))
	header.Set("X-GEMINI-APIKEY", key)
	header.Set("X-GEMINI-PAYLOAD", payload)
	header.Set("X-GEMINI-SIGNATURE", hex.EncodeToString(mac.Sum(nil)))
	return header, err
}

func encodePayload(payload map[string]any) (string, error) {
	text, err := json.Marshal(payload, json.Deterministic(true))
	return base64.StdEncoding.EncodeToString(text), err
}

// Bearer signs with an OAuth access token, asking for it anew on every attempt.
func Bearer(token func(ctx context.Context) (string, error)) Auth {
	return func(ctx context.Context) (http.Header, error) {
		text, err := token(ctx)
		if err != nil {
			return nil, err
		}
		if text == "" {
			return nil, errors.New("the access token is empty")
		}
		return http.Header{"Authorization": {"Bearer " + text}}, nil
	}
}
