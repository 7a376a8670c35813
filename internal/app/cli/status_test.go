package cli

import (
	"strings"
	"testing"

	"github.com/tickmux/tickmux/internal/serve/wire"
)

func TestStatusSpellsOutWhatNeedsAttention(t *testing.T) {
	var out strings.Builder
	err := printStatus(&out, wire.Stats{
		Venues: []wire.VenueStats{{
			Status: wire.Status{Venue: "fyers", State: "down"}, SetAside: 7, Warnings: []string{"the calendar lacks 2031"},
		}},
		Recorder: &wire.RecorderStats{Warning: "the disk is nearly full"},
	})
	for _, want := range []string{
		"fyers  down", "fyers: WARNING: the calendar lacks 2031", "fyers: 7 readings set aside", "recorder: WARNING: the disk is nearly full",
	} {
		if err != nil || !strings.Contains(out.String(), want) {
			t.Errorf("want %s in\n%s%v", want, &out, err)
		}
	}
}
