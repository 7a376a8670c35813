package kitesim

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net/http"
	"time"

	"github.com/tickmux/tickmux/internal/venue/simkit"
)

// Token implements simkit.Wire.
func (wire) Token(n int, _ time.Time) string { return fmt.Sprintf("simulatedaccesstoken%012d", n) }

// serveLoginPage stands for a person who logs in at once.
func (v *Venue) serveLoginPage(w http.ResponseWriter, r *http.Request) {
	if r.FormValue("api_key") != APIKey || r.FormValue("v") != "3" {
		badInput("Invalid `api_key`. The simulator's is " + APIKey + ".").write(w)
		return
	}
	token := rand.Text()
	v.mu.Lock()
	v.requestToken = token
	v.mu.Unlock()
	http.Redirect(w, r, RedirectURI+"?action=login&type=login&status=success&request_token="+token, http.StatusFound)
}

func (v *Venue) serveToken(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, simkit.MaxRequestBytes)
	token := r.PostFormValue("request_token")
	switch {
	case r.PostFormValue("api_key") != APIKey:
		badToken("Invalid `api_key`.").write(w)
	case r.PostFormValue("checksum") != fmt.Sprintf("%x", sha256.Sum256([]byte(APIKey+token+Secret))):
		badToken("Invalid `checksum`.").write(w)
	case !v.redeem(token):
		badToken("Token is invalid or has expired.").write(w)
	default:
		success(simkit.Object{"user_id": userID, "api_key": APIKey, "access_token": v.NewToken(), "refresh_token": ""}).write(w)
	}
}

// redeem spends a request token.
func (v *Venue) redeem(token string) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	if token == "" || token != v.requestToken {
		return false
	}
	v.requestToken = ""
	return true
}
