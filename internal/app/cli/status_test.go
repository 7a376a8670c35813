package cli

import (
	"strings"
	"testing"

	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

func TestStatusSpellsOutWhatNeedsAttention(t *testing.T) {
	var out strings.Builder
	err := printStatus(&out, wire.Stats{
		Venues: []wire.VenueStats{{
			Status: wire.Status{Venue: "fyers", State: "down"}, SetAside: 7, Warnings: []string{"the calendar lacks 2031"},
			Market: "india", Failovers: 2, Standby: []market.Symbol{"NSE.TCS-EQ"},
		}, {
			Status: wire.Status{Venue: "kite", State: "live"}, Market: "india", Symbols: []market.Symbol{"NSE.SBIN-EQ"}, LoginDue: "log in again",
		}},
		Clients:  []wire.ClientStats{{Name: "momentum", Unread: 900, Behind: "is falling behind"}},
		Recorder: &wire.RecorderStats{Warning: "the disk is nearly full"},
	})
	for _, want := range []string{
		"fyers  down", "fyers: WARNING: the calendar lacks 2031", "fyers: 7 readings set aside", "recorder: WARNING: the disk is nearly full",
		"kite: feeds NSE.SBIN-EQ", "fyers: stands by for NSE.TCS-EQ", "fyers: 2 symbols have failed over", "kite: WARNING: log in again",
		"WARNING: momentum is falling behind", "900 in its library",
	} {
		if err != nil || !strings.Contains(out.String(), want) {
			t.Errorf("want %s in\n%s%v", want, &out, err)
		}
	}
}
