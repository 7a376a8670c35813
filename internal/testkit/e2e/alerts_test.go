package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/app/sim"
	"github.com/tickmux/tickmux/internal/testkit/acme"
	"github.com/tickmux/tickmux/internal/venue/fyers"
	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
)

// phone keeps the alerts that are posted to it.
type phone struct{ output }

func (p *phone) ServeHTTP(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(p, r.Body) }

func (p *phone) connect(b *bubble, c *config.Config) {
	b.host("phone:80", p)
	c.Alerts.URL = "http://phone/"
}

func TestAForgottenLoginReachesThePhoneBeforeTheOpen(t *testing.T) {
	var alerts phone
	var tokenFile string
	inBubbleWith(t, "2026-12-23 05:00:00", fyersim.Prime, func(b *bubble, c *config.Config) {
		alerts.connect(b, c)
		tokenFile = string(c.Venues["fyers"].(*fyers.Settings).TokenFile)
		check(b.t, os.Remove(tokenFile))
	}, func(b *bubble) {
		b.sleepUntil("2026-12-23 07:00:00")
		expectNoText(b.t, "the phone at night", alerts.String(), "login")
		b.sleepUntil("2026-12-23 07:30:00")
		expectText(b.t, "the phone, with no strategy running yet", alerts.String(), "tickmux login fyers")
		expectNoText(b.t, "the phone", alerts.String(), "Over")

		check(b.t, os.WriteFile(tokenFile, []byte(b.NewToken()), 0o600))
		time.Sleep(time.Minute)
		expectText(b.t, "the phone after the login", alerts.String(), "Over: fyers")
	})
}

func TestAFailoverReachesThePhone(t *testing.T) {
	var alerts phone
	inBubbleWith(t, "2026-12-23 10:00:00", fyersim.Prime, func(b *bubble, c *config.Config) {
		alerts.connect(b, c)
		b.host("acme:80", acme.NewServer(b.Venue))
		c.Venues["acme"] = &acme.Settings{FeedURL: "http://acme", MaxSymbols: 10}
	}, func(b *bubble) {
		b.stream(b.client(), secondsOf(sbin))
		b.tradeFor(30, "800", sbin)
		expectNoText(b.t, "the phone while all is well", alerts.String(), "text")
		b.Drop()
		b.tradeFor(60, "800", sbin)
		expectText(b.t, "the phone", alerts.String(), "fyers failed over")
		expectText(b.t, "the phone, once FYERS is back", alerts.String(), "Over: fyers")
	})
}

func TestAlertsTestSendsOneAndKeepsTheAddressSecret(t *testing.T) {
	t.Parallel()
	var alerts phone
	endpoint := httptest.NewServer(&alerts)
	m := newMachine(t, startVenues(t, sim.Options{}))
	m.expectFailure("set alerts.url", "alerts", "test")

	m = m.with("TICKMUX_ALERTS_URL=" + endpoint.URL + "/hush")
	m.run("alerts", "test")
	expectText(t, "the phone", alerts.String(), `(simulated): This is a test`)

	endpoint.Close()
	failed := m.start("alerts", "test")
	if failed.wait() == nil {
		t.Error("a dead endpoint passed")
	}
	expectNoText(t, "the error", failed.stderr.String(), "hush")
}

func TestDoctorFailsUntilTheLogin(t *testing.T) {
	t.Parallel()
	venues := startVenues(t, sim.Options{})
	m := newMachine(t, venues)
	expectText(t, "a ready machine", m.run("doctor"), "logged in until")
	venues.Fyers.ExpireToken()
	m.expectFailure("not ready", "doctor")
}
