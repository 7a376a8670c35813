package dhan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/pquerna/otp/totp"

	"github.com/tickmux/tickmux/internal/venue"
	"github.com/tickmux/tickmux/internal/venue/login"
)

const authURL = "https://auth.dhan.co"

var sixDigits = regexp.MustCompile(`^\d{6}$`)

// issued is the reply to a login or a renewal, which name the token differently.
type issued struct {
	AccessToken string `json:"accessToken"`
	Token       string `json:"token"`
}

// LogIn implements venue.Login. With a PIN and a TOTP key it needs no person. Without,
// it renews a token that still works, or else takes one that is pasted.
func (s *Settings) LogIn(ctx context.Context, env venue.Env, terminal login.Terminal) error {
	if !s.On() {
		return errors.New("set dhan.client_id to the client id in your profile at web.dhan.co")
	}
	a := newAPI(*s, env)
	keep, err := a.tokens.Keep(terminal, func(t login.Token) error { return a.tryToken(ctx, t, terminal) })
	if keep {
		return err
	}

	present, presentErr := a.tokens.Read()
	var t login.Token
	switch {
	case a.pin().Given() || a.totpKey().Given():
		t, err = a.generate(ctx)
	case terminal.Force && presentErr == nil:
		t, err = a.renew(ctx, present)
		if err != nil {
			fmt.Fprintf(terminal.Err, "The token cannot be renewed: %v.\n", err)
			t, err = a.askForToken(ctx, terminal)
		}
	default:
		t, err = a.askForToken(ctx, terminal)
	}
	if err != nil {
		return err
	}
	if err := a.tokens.Write(t); err != nil {
		return err
	}
	terminal.Done(a.tokens, t)
	return nil
}

// tryToken only warns of a missing plan, which no login would mend.
func (a api) tryToken(ctx context.Context, t login.Token, terminal login.Terminal) error {
	var p profile
	err := a.callWith(ctx, t, profilePath, nil, &p)
	if p.lacksPlan() || errors.Is(err, errNoPlan) {
		fmt.Fprintln(terminal.Err, "The account has no Data API plan, so Dhan will send no prices: subscribe to it at web.dhan.co.")
		return nil
	}
	return err
}

func (a api) pin() login.Secret {
	return login.Secret{What: "your Dhan PIN", Variable: "TICKMUX_DHAN_PIN", Key: "dhan.pin_file", File: string(a.PINFile)}
}

func (a api) totpKey() login.Secret {
	return login.Secret{What: "the key that Dhan showed when you set up TOTP", Variable: "TICKMUX_DHAN_TOTP", Key: "dhan.totp_file", File: string(a.TOTPFile)}
}

// generate logs in with the PIN and a TOTP, which ends the account's previous token.
func (a api) generate(ctx context.Context) (login.Token, error) {
	pin, err := a.pin().Read()
	if err != nil {
		return login.Token{}, err
	}
	if !sixDigits.MatchString(pin) {
		return login.Token{}, errors.New("the PIN in dhan.pin_file or TICKMUX_DHAN_PIN must be six digits")
	}
	key, err := a.totpKey().Read()
	if err != nil {
		return login.Token{}, err
	}
	code, err := totp.GenerateCode(strings.Join(strings.Fields(key), ""), a.env.Now())
	if err != nil || sixDigits.MatchString(key) {
		return login.Token{}, errors.New("dhan.totp_file or TICKMUX_DHAN_TOTP must hold the key that Dhan shows beside the QR code, of letters and the digits 2 to 7, and not a six-digit code")
	}
	query := url.Values{"dhanClientId": {a.ClientID}, "pin": {pin}, "totp": {code}}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, a.authHost()+"/app/generateAccessToken", nil)
	if err != nil {
		return login.Token{}, err
	}
	request.URL.RawQuery = query.Encode()
	var reply issued
	if err := a.send(request, &reply, pin, code); err != nil {
		return login.Token{}, fmt.Errorf("logging in: %w; check dhan.client_id, the PIN, the TOTP key and this machine's clock, and wait two minutes between logins", err)
	}
	return a.tokenIn(reply)
}

// authHost is a separate host at Dhan. A simulator serves it under api_url.
func (a api) authHost() string {
	if a.APIURL == apiURL {
		return authURL
	}
	return a.APIURL
}

// renew works only for a token from Dhan's website, and ends it.
func (a api) renew(ctx context.Context, old login.Token) (login.Token, error) {
	var reply issued
	if err := a.callWith(ctx, old, "/v2/RenewToken", nil, &reply); err != nil {
		return login.Token{}, err
	}
	return a.tokenIn(reply)
}

func (a api) tokenIn(reply issued) (login.Token, error) {
	t, err := a.parseToken(cmp.Or(reply.AccessToken, reply.Token))
	if err != nil {
		return login.Token{}, fmt.Errorf("what Dhan sent %w", err)
	}
	return t, nil
}

func (a api) askForToken(ctx context.Context, terminal login.Terminal) (login.Token, error) {
	fmt.Fprintln(terminal.Err, "Generate an access token in your profile at https://web.dhan.co, and paste it here.")
	text, err := terminal.ReadLine(ctx)
	if err != nil {
		return login.Token{}, fmt.Errorf("%w: paste a token, or set dhan.pin_file and dhan.totp_file to log in unattended", err)
	}
	t, err := a.parseToken(text)
	if err != nil {
		return login.Token{}, fmt.Errorf("what you pasted %w", err)
	}
	if err := a.tryToken(ctx, t, terminal); err != nil {
		return login.Token{}, fmt.Errorf("trying the token: %w; generate a new one, and copy all of it", err)
	}
	return t, nil
}
