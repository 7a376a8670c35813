package dhansim

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"time"

	"github.com/pquerna/otp"
	"github.com/pquerna/otp/totp"

	"github.com/tickmux/tickmux/internal/venue/simkit"
)

const (
	loginGap = 2 * time.Minute

	// A real token lasts a day, but a demo may run for longer.
	tokenLife = 365 * 24 * time.Hour
)

// Token implements simkit.Wire. Nobody can check Dhan's signature, so this has none worth the name.
func (wire) Token(n int, now time.Time) string {
	claims := fmt.Appendf(nil, `{"iss":"tickmux sim","jti":"%d","iat":%d,"exp":%d,"dhanClientId":%q}`, n, now.Unix(), now.Add(tokenLife).Unix(), ClientID)
	encode := base64.RawURLEncoding.EncodeToString
	return encode([]byte(`{"typ":"JWT","alg":"HS512"}`)) + "." + encode(claims) + "." + encode([]byte("simulated"))
}

// serveLogin refuses with HTTP 200, as Dhan does.
func (v *Venue) serveLogin(w http.ResponseWriter, r *http.Request) {
	refuse := func(message string) {
		simkit.WriteJSON(w, http.StatusOK, simkit.Object{"status": "error", "message": message})
	}
	now, query := v.Now(), r.URL.Query()
	validCode, _ := totp.ValidateCustom(query.Get("totp"), TOTPKey, now, totp.ValidateOpts{Period: 30, Skew: 1, Digits: otp.DigitsSix})
	v.mu.Lock()
	defer v.mu.Unlock()
	switch {
	case query.Get("dhanClientId") != ClientID || query.Get("pin") != PIN:
		refuse("Invalid client id or PIN")
	case !validCode:
		refuse("Invalid TOTP")
	case now.Sub(v.loggedIn) < loginGap:
		refuse("Token can be generated once every 2 minutes.")
	default:
		v.loggedIn = now
		v.totpToken = v.NewToken()
		expires := now.Add(tokenLife).In(simkit.IST).Format("2006-01-02T15:04:05.000")
		simkit.WriteJSON(w, http.StatusOK, simkit.Object{"dhanClientId": ClientID, "accessToken": v.totpToken, "expiryTime": expires})
	}
}

func (v *Venue) renew(r *http.Request) response {
	v.mu.Lock()
	defer v.mu.Unlock()
	if r.Header.Get("DhanClientId") != ClientID || r.Header.Get("Access-Token") == v.totpToken {
		return failure(http.StatusInternalServerError, "DH-905", "Renewal of token not allowed for this token type")
	}
	return response{http.StatusOK, simkit.Object{"token": v.NewToken()}}
}

func (v *Venue) profile(*http.Request) response {
	plan := "Active"
	if v.Faults().NoPlan {
		plan = "Deactive"
	}
	return response{http.StatusOK, simkit.Object{"dhanClientId": ClientID, "dataPlan": plan}}
}
