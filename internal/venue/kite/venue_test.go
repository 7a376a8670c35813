package kite

import (
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/testkit/brokertest"
	"github.com/tickmux/tickmux/internal/venue/kite/kitesim"
	"github.com/tickmux/tickmux/internal/venue/simkit"
	"github.com/tickmux/tickmux/market"
)

const sbin market.Symbol = "NSE.SBIN-EQ"

// redirected returns the address that the login page sends a browser to.
func redirected(r *brokertest.Rig) string {
	browser := *r.Env.Client
	browser.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	response := must(browser.Get(newAPI(*r.Settings.(*Settings), r.Env).loginPage())) //nolint:bodyclose // It is, below.
	defer response.Body.Close()
	return response.Header.Get("Location")
}

func TestLogin(t *testing.T) {
	brokertest.Run(t, Driver, func(t *testing.T, r *brokertest.Rig) {
		settings := r.Settings.(*Settings)
		settings.RedirectURI = "https://example.com/" // so that the address is pasted
		paste := func(address string, force bool) error {
			printed, err := r.LogIn(strings.NewReader(address+"\n"), force)
			if strings.Contains(printed, r.Sim.Token()) || err == nil && !strings.Contains(printed, "06:00 IST on 24 Dec") {
				t.Errorf("it printed %s", printed)
			}
			return err
		}
		first, address := r.Sim.Token(), redirected(r)
		if err := paste(address, true); err != nil || r.TokenText() == first || r.TokenText() != r.Sim.Token() {
			t.Fatalf("by force: %v", err)
		}
		r.Sim.ExpireToken()
		expired := r.TokenText()
		for _, bad := range []string{address, kitesim.RedirectURI + "?status=cancelled", ""} {
			if err := paste(bad, false); err == nil || r.TokenText() != expired {
				t.Errorf("%q: %v", bad, err)
			}
		}
		if err := paste(redirected(r), false); err != nil || r.TokenText() == expired {
			t.Errorf("after expiry: %v", err)
		}
		_ = os.WriteFile(string(settings.SecretFile), []byte("wrong"), 0o600)
		if err := paste(redirected(r), true); err == nil {
			t.Error("a wrong secret was accepted")
		}
	})
}

func TestATokenIsExpectedToEndTheMorningAfterItWasSaved(t *testing.T) {
	brokertest.Run(t, Driver, func(t *testing.T, r *brokertest.Rig) {
		thisMorning := time.Now().Add(-5 * time.Hour)
		for age, want := range map[time.Duration]time.Time{0: thisMorning.AddDate(0, 0, 1), 6 * time.Hour: thisMorning, 24 * time.Hour: thisMorning} {
			if err := os.Chtimes(string(r.Broker.TokenFile), time.Time{}, time.Now().Add(-age)); err != nil {
				t.Fatal(err)
			}
			if got := r.Credential(); !got.Expires.Equal(want) || !got.Estimated || got.Err != nil {
				t.Errorf("saved %v ago: %+v", age, got)
			}
		}
	})
}

func TestATokenMayFollowItsKey(t *testing.T) {
	brokertest.Run(t, Driver, func(t *testing.T, r *brokertest.Rig) {
		r.WriteToken(kitesim.APIKey + ":" + r.Sim.Token())
		if _, err := r.MarketStatus(t.Context()); err != nil {
			t.Error(err)
		}
	})
}

func TestAListThatNeedsTheLoginGetsIt(t *testing.T) {
	brokertest.Run(t, Driver, func(t *testing.T, r *brokertest.Rig) {
		r.Mux.HandleFunc("GET /kite/instruments/NSE", func(w http.ResponseWriter, request *http.Request) {
			if request.Header.Get("Authorization") != "token "+kitesim.APIKey+":"+r.Sim.Token() {
				w.WriteHeader(http.StatusForbidden)
			}
			_, _ = io.WriteString(w, strings.Join(columns, ",")+"\n257,1,SBIN,,,0,EQ,NSE,NSE\n")
		})
		r.WriteToken("stale")
		if _, err := r.Lookup(t.Context(), sbin); err == nil || !strings.Contains(err.Error(), r.Credential().Remedy) {
			t.Errorf("with a stale token: %v", err)
		}
		r.WriteToken(r.Sim.Token())
		time.Sleep(time.Minute)
		r.MustLookUp(sbin)
	})
}

func TestAQuoteOfAnotherInstrumentIsNotTaken(t *testing.T) {
	brokertest.Run(t, Driver, func(t *testing.T, r *brokertest.Rig) {
		r.MustLookUp(sbin)
		r.Answer("GET /kite/quote", http.StatusOK, `{"status":"success","data":{"NSE:SBIN":{"instrument_token":9,"last_price":5}}}`)
		if u, err := r.PollFor(sbin); err == nil || len(u.Ticks) > 0 {
			t.Errorf("got %v, %v", u, err)
		}
	})
}

func TestOrdersAreNeverLoggedAndErrorsAre(t *testing.T) {
	brokertest.Run(t, Driver, func(t *testing.T, r *brokertest.Rig) {
		r.MustLookUp(sbin)
		s := r.Open()
		s.Want(brokertest.Held, sbin)
		s.Take()
		conn := r.Sim.Conns()[0]
		for _, text := range []string{`{"type":"order","data":{"order_id":"PRIVATE"}}`, `{"type":"app_code"}`, `{`, `{"type":"error","data":"TROUBLE ` + r.Sim.Token() + `"}`} {
			conn.Text([]byte(text))
		}
		conn.Binary([]byte{0, 5, 0})
		r.Exchange.Trade(sbin, market.Int(812), 1)
		ticks, logged := s.Take().Ticks, r.Logged()
		if len(ticks) != 1 || !strings.Contains(logged, "TROUBLE") || strings.Contains(logged, "PRIVATE") || strings.Contains(logged, r.Sim.Token()) {
			t.Errorf("%d ticks, and the log has %s", len(ticks), logged)
		}
	})
}

func TestTooManyConnectionsIsNoBadToken(t *testing.T) {
	brokertest.Run(t, Driver, func(t *testing.T, r *brokertest.Rig) {
		r.Sim.SetFaults(simkit.Faults{Manner: simkit.Explain})
		for range connections {
			r.Open().Want(0)
		}
		if err := r.Open().Err(); !errors.Is(err, feed.ErrRefused) || errors.Is(err, feed.ErrToken) {
			t.Errorf("got %v", err)
		}
	})
}
