package dhan

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/testkit/brokertest"
	"github.com/tickmux/tickmux/internal/venue/dhan/dhansim"
	"github.com/tickmux/tickmux/internal/venue/login"
	"github.com/tickmux/tickmux/internal/venue/simkit"
	"github.com/tickmux/tickmux/market"
)

const sbin market.Symbol = "NSE.SBIN-EQ"

// logIn fails the test if a secret is shown, or the token file is not as the outcome says.
func logIn(t *testing.T, r *brokertest.Rig, pasted string, force bool) error {
	t.Helper()
	before := r.TokenText()
	printed, err := r.LogIn(strings.NewReader(pasted), force)
	for _, secret := range []string{r.Sim.Token(), dhansim.PIN, dhansim.TOTPKey} {
		if strings.Contains(fmt.Sprint(printed, err), secret) {
			t.Errorf("it printed %s, %v", printed, err)
		}
	}
	if after := r.TokenText(); (err == nil) != (after != before && after == r.Sim.Token()) {
		t.Errorf("the token file does not agree with %v", err)
	}
	return err
}

func TestUnattendedLogin(t *testing.T) {
	brokertest.Run(t, Driver, func(t *testing.T, r *brokertest.Rig) {
		settings := r.Settings.(*Settings)
		for _, c := range []struct {
			pin, key string
			works    bool
		}{
			{dhansim.PIN, "simu late dtot pkey\r\n", true},
			{"135791", dhansim.TOTPKey, false},
			{"1234", dhansim.TOTPKey, false},
			{dhansim.PIN, "AAAAAAAAAAAAAAAA", false},
			{dhansim.PIN, "234567", false},
			{dhansim.PIN, "", false},
		} {
			time.Sleep(2 * time.Minute)
			r.Sim.ExpireToken()
			_ = os.WriteFile(string(settings.PINFile), []byte(c.pin), 0o600)
			_ = os.WriteFile(string(settings.TOTPFile), []byte(c.key), 0o600)
			if err := logIn(t, r, "", false); (err == nil) != c.works {
				t.Errorf("%v: %v", c, err)
			}
		}
	})
}

func TestAFailedLoginDoesNotShowItsURL(t *testing.T) {
	brokertest.Run(t, Driver, func(t *testing.T, r *brokertest.Rig) {
		r.Broker.APIURL = "http://nowhere"
		if err := logIn(t, r, "", true); err == nil {
			t.Error("it logged in")
		}
	})
}

func TestWithoutTOTPATokenIsRenewedOrPasted(t *testing.T) {
	brokertest.Run(t, Driver, func(t *testing.T, r *brokertest.Rig) {
		settings := r.Settings.(*Settings)
		settings.PINFile = ""
		settings.TOTPFile = ""
		if err := logIn(t, r, "", true); err != nil {
			t.Errorf("renewing: %v", err)
		}
		fresh := r.Sim.NewToken()
		for _, bad := range []string{"", "not a token", fresh[:len(fresh)-1]} {
			if err := logIn(t, r, bad, false); err == nil {
				t.Errorf("%q was taken", bad)
			}
		}
		if err := logIn(t, r, "\n '"+fresh+"'\r\n", false); err != nil {
			t.Errorf("pasting: %v", err)
		}
	})
}

func TestATokenSaysWhoseItIsAndWhenItExpires(t *testing.T) {
	brokertest.Run(t, Driver, func(t *testing.T, r *brokertest.Rig) {
		settings := r.Settings.(*Settings)
		time.Sleep(time.Until(r.Credential().Expires))
		if _, err := r.MarketStatus(t.Context()); !errors.Is(err, feed.ErrToken) || len(r.Sim.Stats().Calls) > 0 {
			t.Errorf("at its expiry: %v", err)
		}
		r.WriteToken(r.Sim.NewToken())
		settings.ClientID = "2"
		r.Reopen()
		if err := r.Credential().Err; !errors.Is(err, login.ErrOtherAccount) {
			t.Errorf("for another account: %v", err)
		}
		if err := logIn(t, r, "", false); !errors.Is(err, login.ErrOtherAccount) {
			t.Errorf("logging in over another account's: %v", err)
		}
	})
}

func TestAnEvictedGatewayDoesNotEvictInTurn(t *testing.T) {
	brokertest.Run(t, Driver, func(t *testing.T, r *brokertest.Rig) {
		oldest := r.Open()
		oldest.Want(0)
		for range connections {
			r.Open().Want(0)
		}
		if err := oldest.Err(); !errors.Is(err, feed.ErrRefused) {
			t.Errorf("the oldest connection: %v", err)
		}
		if err := r.Open().Err(); !errors.Is(err, feed.ErrRefused) || r.Sim.Stats().Dials != connections+1 {
			t.Errorf("the next: %v, after %d dials", err, r.Sim.Stats().Dials)
		}
		time.Sleep(cooldown)
		if err := r.Open().Err(); err != nil {
			t.Errorf("later: %v", err)
		}
	})
}

func TestMCXsTimesMayBeShiftedOrNot(t *testing.T) {
	const crude = "MCX.CRUDEOIL27JANFUT"
	for _, unshift := range []time.Duration{0, zoneSeconds * time.Second} {
		brokertest.Run(t, Driver, func(t *testing.T, r *brokertest.Rig) {
			r.MustLookUp(crude)
			r.Sim.SetFaults(simkit.Faults{Distort: func(s *simkit.State) { s.TradeTime = s.TradeTime.Add(-unshift) }})
			s := r.Open()
			s.Want(brokertest.Held, crude)
			s.Take()
			traded := market.TimeOf(time.Now())
			r.Exchange.Trade(crude, market.Int(5480), 1)
			time.Sleep(time.Minute)
			r.Exchange.PushBook(market.Book{Symbol: crude})
			if ticks := s.Take().Ticks; len(ticks) != 2 || ticks[0].TradeTime != traded || ticks[1].TradeTime != traded {
				t.Errorf("got %v, want both at %v", ticks, traded)
			}
		})
	}
}

func TestFloatNoiseAndBlanksInAQuote(t *testing.T) {
	brokertest.Run(t, Driver, func(t *testing.T, r *brokertest.Rig) {
		r.MustLookUp(sbin, "NSE.RELIANCE-EQ")
		r.Answer("POST /dhan/v2/marketfeed/quote", http.StatusOK, `{"status":"success","data":{"NSE_EQ":{
			"1":{"last_price":25974.900390625,"volume":1.5E3,"last_trade_time":"23/12/2026 10:00:00"},
			"2":{"last_price":0,"volume":0,"last_trade_time":""}}}}`)
		u, err := r.PollFor(sbin, "NSE.RELIANCE-EQ")
		want := feed.Tick{Quote: market.Quote{Symbol: sbin, Last: some("25974.9"), Volume: some("1500")}, TradeTime: stamp}
		if err != nil || u.Ticks[0] != want || u.Ticks[1].Quote != (market.Quote{Symbol: "NSE.RELIANCE-EQ"}) {
			t.Errorf("got %v, %v", u, err)
		}
	})
}

func TestASumOfCandlesIsNeverMadeOfBadOrUnpublishedParts(t *testing.T) {
	brokertest.Run(t, Driver, func(t *testing.T, r *brokertest.Rig) {
		r.MustLookUp(sbin)
		now := time.Now()
		var stamps []string
		for _, minutesAgo := range []int{9, 7, 6, 5, 4, 3, 2} { // one quiet minute, and the last is late
			stamps = append(stamps, fmt.Sprint(now.Unix()-int64(60*minutesAgo)))
		}
		r.Answer("POST /dhan/v2/charts/intraday", http.StatusOK, `{"timestamp":[`+strings.Join(stamps, ",")+`],
			"open":[5,6,5,null,5,5,5],"high":[7,8,5,5,5,5,5],"low":[4,6,5,5,5,5,5],"close":[6,7,5,5,5,5,5],"volume":[1,2,1,1,1,1,1]}`)
		bars, err := r.Candles(t.Context(), sbin, market.Minute3, market.TimeOf(now.Add(-time.Hour)), market.TimeOf(now))
		if err != nil || len(bars) != 2 {
			t.Fatalf("got %v, %v", bars, err)
		}
		if sum := bars[0]; fmt.Sprint(sum.Open, sum.High, sum.Low, sum.Close, sum.Volume) != "5 8 4 7 3" || feed.Possible(bars[1]) {
			t.Errorf("got %v", bars)
		}
	})
}

func TestCandlesThatAreMissingOrAskew(t *testing.T) {
	for body, fails := range map[string]bool{
		`{"errorType":"Data_Error","errorCode":"DH-907","errorMessage":"No data"}`: false,
		`{"open":[],"timestamp":[]}`:       false,
		`{"open":[1,2],"timestamp":[1E9]}`: true,
		`<html>`:                           true,
	} {
		brokertest.Run(t, Driver, func(t *testing.T, r *brokertest.Rig) {
			r.MustLookUp(sbin)
			r.Answer("POST /dhan/v2/charts/historical", http.StatusOK, body)
			if bars, err := r.Candles(t.Context(), sbin, market.Day1, 0, market.TimeOf(time.Now())); len(bars) > 0 || (err != nil) != fails {
				t.Errorf("%s: got %v, %v", body, bars, err)
			}
		})
	}
}
