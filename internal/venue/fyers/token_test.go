package fyers_test

import (
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/venue"
	"github.com/tickmux/tickmux/internal/venue/fyers"
	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
	"github.com/tickmux/tickmux/internal/venue/login"
)

func jwt(subject string, expires time.Time) string {
	claims := fmt.Appendf(nil, `{"sub":%q,"exp":%d,"hsm_key":"k"}`, subject, expires.Unix())
	return "SECRET." + base64.RawURLEncoding.EncodeToString(claims) + ".SECRET"
}

func TestTokenFileAsPeopleSaveIt(t *testing.T) {
	inFakeTime(t, fyersim.Prime, func(t *testing.T, r *rig) {
		first := r.Credential()
		for _, form := range []string{"%s\n", "%s\r\n", "SIMULATE-100:%s\r\n", "simulate-100:%s", "\ufeff\n \"%s\" \n\n"} {
			r.writeToken(fmt.Sprintf(form, r.sim.Token()))
			if _, err := r.poll(sbin); err != nil || r.Credential().Version != first.Version {
				t.Errorf("%q: %v", form, err)
			}
		}
		r.writeToken(r.sim.NewToken())
		if c := r.Credential(); c.Version == first.Version || c.Err != nil || !c.Expires.After(start) {
			t.Errorf("a new token gave %+v", c)
		}
	})
}

func TestUnusableTokenIsExplainedAndNeverSentOrShown(t *testing.T) {
	r := overTCP(t)
	good := jwt("access_token", start.Add(time.Hour))
	for text, want := range map[string]error{
		"\n":                                   login.ErrNoToken,
		"SECRET":                               login.ErrNotToken,
		"SECRET.SECRET.SECRET":                 login.ErrNotToken,
		good + "\n" + good:                     login.ErrNotToken,
		"SECRET-100:" + good:                   login.ErrOtherAccount,
		jwt("auth_code", start.Add(time.Hour)): fyers.ErrAuthCode,
		jwt("refresh_token", start):            login.ErrNotToken,
		jwt("access_token", start):             login.ErrExpired,
		strings.Repeat("SECRET", 3000):         login.ErrTooLong,
	} {
		r.writeToken(text)
		_, pollErr := r.poll(sbin)
		streamErr := next(t, r.connect(quotes, sbin).ended)
		if !errors.Is(pollErr, feed.ErrToken) || !errors.Is(streamErr, feed.ErrToken) {
			t.Errorf("%s: got %v and %v", want, pollErr, streamErr)
		}
		for _, err := range []error{r.Credential().Err, pollErr, streamErr} {
			if !errors.Is(err, want) || strings.Contains(err.Error(), "SECRET") {
				t.Errorf("got %q, want %q", err, want)
			}
		}
	}
	if stats := r.sim.Stats(); stats.Dials+stats.Calls["quotes"] != 0 {
		t.Errorf("the venue saw %+v", stats)
	}
}

func FuzzTokenFile(f *testing.F) {
	f.Add("APP-100:" + jwt("access_token", start.AddDate(50, 0, 0)))
	dir := f.TempDir()
	file := filepath.Join(dir, "token")
	v, err := fyers.New(fyers.Settings{AppID: "APP-100", Plan: "standard", Broker: venue.Broker{TokenFile: config.Path(file)}}, venue.Env{DataDir: dir, Now: time.Now})
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if err := v.Credential().Err; err == nil && strings.Count(text, ".") != 2 || strings.Contains(fmt.Sprint(err), "SECRET") {
			t.Errorf("%q gave %v", text, err)
		}
	})
}
