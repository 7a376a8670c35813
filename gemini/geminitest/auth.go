package geminitest

import (
	"crypto/hmac"
	"crypto/sha512"
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

const nonceWindow = 30 * time.Second

// authenticate reports whether an upgrade offers credentials and whether they
// are good. A good signature uses up its nonce.
func (e *Exchange) authenticate(h http.Header) (offered, valid bool) {
	key := h.Get("X-Gemini-Apikey")
	nonce := h.Get("X-Gemini-Nonce")
	payload := h.Get("X-Gemini-Payload")
	signed := key+nonce+payload+h.Get("X-Gemini-Signature") != ""
	if h.Get("Authorization") != "" {
		return true, !signed && e.acceptsToken(h)
	}
	if !strings.HasPrefix(key, "account-") || payload != base64.StdEncoding.EncodeToString([]byte(nonce)) || !e.signedRightly(h) {
		return signed, false
	}
	return true, e.useNonce(key, nonce)
}

func (e *Exchange) acceptsToken(h http.Header) bool {
	token, bearer := strings.CutPrefix(h.Get("Authorization"), "Bearer ")
	return bearer && slices.Contains(e.opts.Tokens, token)
}

func (e *Exchange) signedRightly(h http.Header) bool {
	secret, known := e.opts.Keys[h.Get("X-Gemini-Apikey")]
	mac := hmac.New(sha512.New384, []byte(secret))
	mac.Write([]byte(h.Get("X-Gemini-Payload")))
	return known && hmac.Equal([]byte(h.Get("X-Gemini-Signature")), hex.AppendEncode(nil, mac.Sum(nil)))
}

// useNonce reports whether the nonce of a signed request is good. If so, it is
// used up, and the request counts as a heartbeat.
func (e *Exchange) useNonce(key, nonce string) bool {
	n, err := strconv.ParseInt(nonce, 10, 64)
	if err != nil || n <= e.nonces[key] || e.opts.Now().Sub(timeOf(n)).Abs() > nonceWindow {
		return false
	}
	e.nonces[key] = n
	e.keepAlive(key)
	return true
}

// timeOf reads a Unix time in seconds or milliseconds; the venue takes both.
func timeOf(n int64) time.Time {
	const secondsMax = 1e11 // the year 5138, or 1973 in milliseconds
	if n < secondsMax {
		return time.Unix(n, 0)
	}
	return time.UnixMilli(n)
}
