package gemini

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tickmux/tickmux/gemini/geminitest"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/market"
)

func (r *rig) lookup(name string) string {
	in, err := r.venue.Lookup(r.t.Context(), market.Symbol("GEMINI."+name))
	if why, ok := errors.AsType[*feed.Refusal](err); ok {
		return fmt.Sprint(why.Code, ": ", why.Reason)
	} else if err != nil {
		return "unavailable"
	}
	return in.Description
}

func TestLookup(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		var wg sync.WaitGroup
		for name, want := range map[string]string{
			"BTCUSD":           "spot",
			"BTCGUSDPERP":      "perpetual",
			"GEMI-DEMO-UP":     "prediction contract",
			"GEMI-DEMO-DOWN":   "unknown: Gemini does not list GEMI-DEMO-DOWN",
			"GEMI-DEMO-UP?A=B": "unknown: Gemini does not list GEMI-DEMO-UP?A=B",
			"BTCUSDT":          "unknown: Gemini does not list BTCUSDT; did you mean GEMINI.BTCUSD?",
			"BTC/EUR":          "unknown: Gemini does not list BTC/EUR; did you mean GEMINI.BTCEUR?",
			"ETH":              "unknown: Gemini does not list ETH; did you mean GEMINI.ETHUSD?",
			"DOGEJPY":          "unknown: Gemini does not list DOGEJPY",
		} {
			wg.Go(func() { equal(t, name, r.lookup(name), want) })
		}
		wg.Wait()
		equal(t, "lists fetched", r.calls("/v1/symbols"), 1)
		equal(t, "dials", r.Dials(), 0)

		r.answer(200, `["btcusd","dogejpy","bad\"name"]`)
		time.Sleep(listFresh)
		equal(t, "newly listed", r.lookup("DOGEJPY"), "spot")
	})
}

func TestSavedListServesWhileRESTIsDown(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.SetFaults(geminitest.Faults{RESTStatus: 502})
		equal(t, "with no list", r.lookup("BTCUSD")+" "+r.lookup("ETHUSD"), "unavailable unavailable")
		equal(t, "calls", r.calls("/"), 1)
		r.SetFaults(geminitest.Faults{})
		time.Sleep(listRetry)
		equal(t, "once it is back", r.lookup("BTCUSD"), "spot")

		r.SetFaults(geminitest.Faults{RESTStatus: 502})
		r.restart()
		equal(t, "saved", r.lookup("ETHUSD"), "spot")
		equal(t, "perhaps new", r.lookup("DOGEJPY"), "unavailable")
	})
}

func TestSearch(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		for query, want := range map[string]string{
			"btc":           "BTCUSD BTCEUR BTCGUSDPERP",
			"gemini.btcusd": "BTCUSD",
			"BTC/USD":       "BTCUSD BTCGUSDPERP",
			"btc perpetual": "BTCGUSDPERP",
			"aave":          "AAVEBTC",
			"NSE:SBIN-EQ":   "",
		} {
			found, err := r.venue.Search(t.Context(), query, 3)
			must(t, err)
			var names []string
			for _, in := range found {
				names = append(names, in.Symbol.Name())
			}
			equal(t, query, strings.Join(names, " "), want)
		}
	})
}
