package gemini

import (
	"context"
	"crypto/hmac"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// Auth makes the headers for one connection attempt. It must return once ctx ends.
type Auth func(ctx context.Context) (http.Header, error)

// maxNonceLead is how far a nonce may run ahead of the clock. The exchange
// allows 30 s, most of which is left for the clock's own error.
const maxNonceLead = 5 * time.Second

// HMAC signs with an account-scoped API key that was created with time-based
// nonces. Each nonce must exceed the last, so clients that share a key must
// share the Auth too, and two processes need two keys.
func HMAC(key, secret string) Auth {
	var mu sync.Mutex
	var last int64 // Unix seconds
	return func(ctx context.Context) (http.Header, error) {
		if key == "" || secret == "" {
			return nil, errors.New("the API key or its secret is empty")
		}
		mu.Lock()
		last = max(time.Now().Unix(), last+1)
		nonce := last
		mu.Unlock()
		if !sleep(ctx, time.Until(time.Unix(nonce, 0))-maxNonceLead) {
			return nil, ctx.Err()
		}
		text := strconv.FormatInt(nonce, 10)
		payload := base64.StdEncoding.EncodeToString([]byte(text))
		mac := hmac.New(sha512.New384, []byte(secret))
		mac.Write([]byte(payload))
		header := http.Header{}
		header.Set("X-GEMINI-APIKEY", key)
		header.Set("X-GEMINI-NONCE", text)
		header.Set("X-GEMINI-PAYLOAD", payload)
		header.Set("X-GEMINI-SIGNATURE", hex.EncodeToString(mac.Sum(nil)))
		return header, nil
	}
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
