package fyersim

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tickmux/tickmux/internal/venue/simkit"
)

// maxTokens bounds the tokens, and the auth codes, that are valid at once. A
// new one pushes out the oldest.
const maxTokens = 16

type token struct {
	jwt, feedKey string
	expires      time.Time
}

type accounts struct {
	issued        int
	latest        string
	tokens, codes []token
}

func (a *accounts) valid(now time.Time, matches func(token) bool) bool {
	i := slices.IndexFunc(a.tokens, matches)
	return i >= 0 && now.Before(a.tokens[i].expires)
}

// issue adds a JWT to list. Nobody can check FYERS's signature, so this has none
// worth the name.
func (v *Venue) issue(list *[]token, subject string) string {
	v.accounts.issued++
	now := v.opts.Now()
	t := token{
		feedKey: fmt.Sprintf("%x", sha256.Sum224(fmt.Append(nil, v.opts.Seed, v.accounts.issued))),
		expires: now.Add(v.opts.TokenLife).Truncate(time.Second),
	}
	claims := fmt.Appendf(nil, `{"iss":"tickmux sim","sub":%q,"iat":%d,"nbf":%[2]d,"exp":%d,"hsm_key":%q}`,
		subject, now.Unix(), t.expires.Unix(), t.feedKey)
	encode := base64.RawURLEncoding.EncodeToString
	t.jwt = encode([]byte(`{"alg":"HS256","typ":"JWT"}`)) + "." + encode(claims) + "." + encode([]byte("simulated"))
	*list = append((*list)[max(len(*list)+1-maxTokens, 0):], t)
	return t.jwt
}

// Token returns the latest access token, even if it has expired.
func (v *Venue) Token() string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.accounts.latest
}

// NewToken issues an access token, as a login does.
func (v *Venue) NewToken() string {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.accounts.latest = v.issue(&v.accounts.tokens, "access_token")
	return v.accounts.latest
}

// ExpireToken kills every token before its stated time and drops the feed.
func (v *Venue) ExpireToken() {
	v.mu.Lock()
	v.accounts.tokens = nil
	v.mu.Unlock()
	v.Drop()
}

// serveLoginPage stands for a person who logs in at once.
func (v *Venue) serveLoginPage(w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	back, err := url.Parse(query.Get("redirect_uri"))
	switch {
	case query.Get("client_id") != AppID:
		failure(http.StatusBadRequest, codeBadApp, "Invalid app id: the simulator's is "+AppID).write(w)
	case query.Get("response_type") != "code" || err != nil || !loopback(back.Hostname()):
		failure(http.StatusBadRequest, codeBadInput, "The simulator needs response_type=code and a redirect_uri on loopback").write(w)
	default:
		v.mu.Lock()
		code := v.issue(&v.accounts.codes, "auth_code")
		v.mu.Unlock()
		back.RawQuery = url.Values{"s": {"ok"}, "code": {"200"}, "auth_code": {code}, "state": {query.Get("state")}}.Encode()
		http.Redirect(w, r, back.String(), http.StatusFound)
	}
}

func loopback(host string) bool {
	addr, _ := netip.ParseAddr(host)
	return addr.IsLoopback() || host == "localhost"
}

func (v *Venue) serveToken(w http.ResponseWriter, r *http.Request) {
	var body struct {
		Grant string `json:"grant_type"`
		Hash  string `json:"appIdHash"`
		Code  string `json:"code"`
	}
	err := json.UnmarshalRead(http.MaxBytesReader(w, r.Body, simkit.MaxRequestBytes), &body)
	switch {
	case err != nil || body.Grant != "authorization_code":
		failure(http.StatusBadRequest, codeBadInput, "Invalid input").write(w)
	case body.Hash != fmt.Sprintf("%x", sha256.Sum256([]byte(AppID+":"+Secret))):
		failure(http.StatusBadRequest, codeBadApp, "Invalid app id hash").write(w)
	case !v.redeem(body.Code):
		failure(http.StatusUnauthorized, codeBadToken, "Invalid auth code").write(w)
	default:
		success(object{"message": "", "access_token": v.NewToken(), "refresh_token": "discontinued"}).write(w)
	}
}

// redeem spends an auth code.
func (v *Venue) redeem(code string) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	before := len(v.accounts.codes)
	v.accounts.codes = slices.DeleteFunc(v.accounts.codes, func(t token) bool { return t.jwt == code })
	return len(v.accounts.codes) < before
}
