package fyers_test

import (
	"bufio"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
	"github.com/tickmux/tickmux/internal/venue/login"
	"github.com/tickmux/tickmux/internal/venue/simkit"
)

// logIn runs the login with a person who opens any page that it prints, and pastes the
// address that this ends on.
func (r *rig) logIn(terminal login.Terminal) error {
	r.t.Setenv("TICKMUX_FYERS_SECRET", fyersim.Secret)
	r.settings.RedirectURI = "https://localhost/" // which the login does not listen on
	printed, screen := io.Pipe()
	defer screen.Close()
	pasted, keyboard := io.Pipe()
	go func() {
		defer keyboard.Close()
		page, err := bufio.NewReader(printed).ReadString('\n')
		if err != nil {
			return
		}
		browser := *r.env.Client
		browser.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
		response, err := browser.Get(strings.TrimSpace(page))
		if err != nil {
			r.t.Error(err)
			return
		}
		defer response.Body.Close()
		_, _ = io.WriteString(keyboard, response.Header.Get("Location"))
	}()
	terminal.In = pasted
	terminal.Out = screen
	terminal.Err = io.Discard
	return r.settings.LogIn(r.t.Context(), r.env, terminal)
}

func TestLoginKeepsATokenThatWillWorkAllDay(t *testing.T) {
	type outcome struct{ replaced, failed bool }
	kept, replaced := outcome{}, outcome{replaced: true}
	for name, c := range map[string]struct {
		before func(*rig)
		force  bool
		want   outcome
	}{
		"it works":           {before: func(*rig) {}, want: kept},
		"by force":           {before: func(*rig) {}, force: true, want: replaced},
		"it is refused":      {before: func(r *rig) { r.sim.ExpireToken() }, want: replaced},
		"it gives no prices": {before: func(r *rig) { r.sim.SetFaults(simkit.Faults{NoPlan: true}) }, want: replaced},
		"it is an auth code": {before: func(r *rig) { r.writeToken(jwt("auth_code", start.AddDate(0, 0, 1))) }, want: replaced},
		"it ends today":      {before: func(r *rig) { time.Sleep(time.Until(r.Credential().Expires) - time.Hour) }, want: replaced},
		"it cannot be tried": {before: func(r *rig) { r.sim.SetFaults(simkit.Faults{RESTDown: true}) }, want: outcome{failed: true}},
	} {
		inFakeTime(t, fyersim.Prime, func(t *testing.T, r *rig) {
			c.before(r)
			old := r.Credential().Version
			err := r.logIn(login.Terminal{Force: c.force, Browser: func(string) {}})
			if got := (outcome{replaced: r.Credential().Version != old, failed: err != nil}); got != c.want {
				t.Errorf("%s: got %+v (%v), want %+v", name, got, err, c.want)
			}
		})
	}
}

func TestWithNoBrowserALoginCanAlwaysBeCompleted(t *testing.T) {
	inFakeTime(t, fyersim.Prime, func(t *testing.T, r *rig) {
		old := r.Credential().Version
		if err := r.logIn(login.Terminal{}); err != nil || r.Credential().Version == old {
			t.Errorf("the token was not replaced: %v", err)
		}
	})
}
