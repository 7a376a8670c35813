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
	key, nonce := h.Get("X-Gemini-Apikey"), h.Get("X-Gemini-Nonce")
	payload, signature := h.Get("X-Gemini-Payload"), h.Get("X-Gemini-Signature")
	signed := key+nonce+payload+signature != ""
	if authorization := h.Get("Authorization"); authorization != "" {
		token, bearer := strings.CutPrefix(authorization, "Bearer ")
		return true, bearer && !signed && slices.Contains(e.opts.Tokens, token)
	}

	secret, known := e.opts.Keys[key]
	mac := hmac.New(sha512.New384, []byte(secret))
	mac.Write([]byte(payload))
	n, err := strconv.ParseInt(nonce, 10, 64)
	valid = known && strings.HasPrefix(key, "account-") &&
		payload == base64.StdEncoding.EncodeToString([]byte(nonce)) &&
		hmac.Equal([]byte(signature), hex.AppendEncode(nil, mac.Sum(nil))) &&
		err == nil && n > e.nonces[key] && e.opts.Now().Sub(timeOf(n)).Abs() <= nonceWindow
	if valid {
		e.nonces[key] = n
	}
	return signed, valid
}

// timeOf reads a Unix time in seconds or milliseconds; the venue takes both.
func timeOf(n int64) time.Time {
	const secondsMax = 1e11 // the year 5138, or 1973 in milliseconds
	if n < secondsMax {
		return time.Unix(n, 0)
	}
	return time.UnixMilli(n)
}
