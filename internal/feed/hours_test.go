package feed_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
	"github.com/tickmux/tickmux/internal/venue/quota"
	"github.com/tickmux/tickmux/internal/venue/simkit"
	"github.com/tickmux/tickmux/market"
)

const (
	share  market.Symbol = "NSE.SBIN-EQ"
	future market.Symbol = "NSE.NIFTY27JANFUT"
	crude  market.Symbol = "MCX.CRUDEOIL27JANFUT"
)

func saturday(hour, minute int) time.Time { return wednesday(hour, minute).AddDate(0, 0, 3) }

func between(fromHour, fromMinute, toHour, toMinute time.Duration) fyersim.Hours {
	return fyersim.Hours{Open: fromHour*time.Hour + fromMinute*time.Minute, Close: toHour*time.Hour + toMinute*time.Minute}
}

// atFyers runs a test in fake time from start, on the Standard plan.
func atFyers(t *testing.T, start time.Time, test func(*testing.T, *fyersRig, *rig)) {
	synctest.Test(t, func(t *testing.T) {
		sleepUntil(start)
		f := newFyers(t, fyersim.Standard, fyersim.Sample(start)...)
		test(t, f, run(t, f.Venue, time.Now))
	})
}

func (f *fyersRig) restart(t *testing.T, r *rig) {
	r.stop()
	f.reopen(t)
	r.start(time.Now, f.Venue)
}

func (f *fyersRig) tradeUntil(end time.Time, symbol market.Symbol) {
	for time.Now().Before(end) {
		f.sim.Trade(symbol, market.Int(800), 10)
		time.Sleep(min(5*time.Second, time.Until(end)))
	}
}

func (f *fyersRig) calls(name string) int { return f.sim.Stats().Calls[name] }

func (r *rig) hoursOn(day time.Time, symbol market.Symbol) string {
	synctest.Wait()
	return r.Calendar().For(symbol).Hours(market.TimeOf(day)).String()
}

func TestAnOrdinaryDayCostsOneStatusCall(t *testing.T) {
	atFyers(t, wednesday(9, 10), func(t *testing.T, f *fyersRig, r *rig) {
		r.want(held, share, future)
		sleepUntil(wednesday(10, 0))
		equal(t, "status calls", f.calls("marketStatus"), 1)
		equal(t, "hours", r.hoursOn(time.Now(), share), "09:15-15:30")
	})
}

func TestAnUnlistedHolidayIsLearntAndKept(t *testing.T) {
	atFyers(t, wednesday(9, 10), func(t *testing.T, f *fyersRig, r *rig) {
		f.sim.SetDay(time.Now())
		r.want(held, share, crude)
		sleepUntil(wednesday(10, 10))
		equal(t, "dials", f.sim.Stats().Dials, 1)
		equal(t, "calls: two for each market, and one a quarter hour", f.calls("marketStatus") <= 8, true)
		f.restart(t, r)
		equal(t, "the share", r.hoursOn(time.Now(), share), "closed")
		equal(t, "the commodity", r.hoursOn(time.Now(), crude), "17:00-23:55")
		equal(t, "tomorrow", r.hoursOn(time.Now().AddDate(0, 0, 1), share), "09:15-15:30")
	})
}

func TestTwoSessionsOnAShutDayAreLearnt(t *testing.T) {
	atFyers(t, saturday(9, 10), func(t *testing.T, f *fyersRig, r *rig) {
		f.sim.SetDay(time.Now(), between(9, 15, 9, 25), between(9, 45, 9, 50))
		r.want(held, share)
		sleepUntil(saturday(9, 15).Add(5 * time.Second))
		f.tradeUntil(saturday(9, 25), share)
		sleepUntil(saturday(9, 45).Add(5 * time.Second))
		f.tradeUntil(saturday(9, 50), share)
		sleepUntil(saturday(10, 5))
		equal(t, "hours", r.hoursOn(time.Now(), share), "09:15-09:25, 09:45-09:50")
		traded := 0
		for _, e := range r.tape.series(share, market.Minute1) {
			if !e.Volume.IsZero() && !e.IsGap() && !e.Flags.Has(market.OffSession) {
				traded++
			}
		}
		equal(t, "minutes traded in session", traded, 15)
	})
}

func TestTradesOutweighAStatusThatIsWrong(t *testing.T) {
	atFyers(t, wednesday(10, 0), func(t *testing.T, f *fyersRig, r *rig) {
		f.sim.SetFaults(simkit.Faults{Status: "CLOSED"})
		r.want(held, share)
		time.Sleep(time.Minute)
		equal(t, "with no trade", r.hoursOn(time.Now(), share), "closed")
		f.tradeUntil(wednesday(10, 2), share)
		sleepUntil(wednesday(10, 20))
		equal(t, "after trades", r.hoursOn(time.Now(), share), "09:15-15:30")
		equal(t, "status calls", f.calls("marketStatus"), 2)
	})
}

func TestAStatusOfNoUseLeavesTheCalendarAndIsSeldomAsked(t *testing.T) {
	for _, faults := range []simkit.Faults{{NoStatus: true}, {Status: "HALTED"}, {Status: "PREOPEN"}} {
		atFyers(t, wednesday(10, 0), func(t *testing.T, f *fyersRig, r *rig) {
			f.sim.SetFaults(faults)
			r.want(held, share)
			time.Sleep(30 * time.Minute)
			equal(t, "hours", r.hoursOn(time.Now(), share), "09:15-15:30")
			if calls := f.calls("marketStatus"); calls < 2 || calls > 15 {
				t.Errorf("%+v: %d calls", faults, calls)
			}
		})
	}
}

func TestTheMastersHoursAreFollowedFromDayToDay(t *testing.T) {
	atFyers(t, wednesday(8, 0), func(t *testing.T, f *fyersRig, r *rig) {
		f.sim.SetUsualHours("NSE_FO", between(9, 15, 15, 45))
		r.want(held, future, share)
		equal(t, "at the look-up", r.hoursOn(time.Now(), future), "09:15-15:45")
		f.sim.SetUsualHours("NSE_FO", between(9, 15, 15, 50))
		sleepUntil(wednesday(9, 0))
		equal(t, "once the day's master is out", r.hoursOn(time.Now(), future), "09:15-15:50")
		equal(t, "another segment", r.hoursOn(time.Now(), share), "09:15-15:30")
		equal(t, "calls", f.calls("marketStatus"), 0)
	})
}

func TestACommodityOfNSEIsKnownByItsMaster(t *testing.T) {
	atFyers(t, wednesday(8, 0), func(t *testing.T, f *fyersRig, r *rig) {
		const platinum = "NSE.PLATINUM27JANFUT"
		f.sim.List(fyersim.Instrument{Symbol: platinum})
		r.want(held, platinum)
		equal(t, "hours", r.hoursOn(time.Now(), platinum), "09:00-23:55")
	})
}

func TestTheCalendarFileWinsAndCostsNoCall(t *testing.T) {
	for text, want := range map[string]string{"always_open = true": "00:00-24:00", "[cash.days]\n2026-12-23 = '09:30-14:00'": "09:30-14:00"} {
		atFyers(t, wednesday(10, 0), func(t *testing.T, f *fyersRig, r *rig) {
			file := filepath.Join(t.TempDir(), "calendar.toml")
			equal(t, "writing", os.WriteFile(file, []byte(text), 0o600), nil)
			f.settings.CalendarFile = config.Path(file)
			f.restart(t, r)
			f.sim.SetDay(time.Now())
			r.want(held, share)
			time.Sleep(time.Minute)
			equal(t, "hours", r.hoursOn(time.Now(), share), want)
			equal(t, "calls", f.calls("marketStatus"), 0)
		})
	}
}

func TestAYearThatIsNotCoveredIsAWarning(t *testing.T) {
	scriptedAt(t, time.Date(2026, time.December, 31, 23, 59, 0, 0, calendar.IST()), quota.Limits{}, func(t *testing.T, _ *script, r *rig) {
		equalLists(t, "in 2026", r.Stats()[0].Warnings)
		time.Sleep(time.Minute)
		if warnings := r.Stats()[0].Warnings; len(warnings) != 1 || !strings.Contains(warnings[0], "2027") {
			t.Errorf("in 2027: %q", warnings)
		}
	})
}

func TestARefusedTokenNeedsALoginBeforeTheOpen(t *testing.T) {
	for _, faults := range []simkit.Faults{{Manner: simkit.Explain}, {Manner: simkit.HangUp}, {Manner: simkit.Ignore}, {RESTDown: true}} {
		atFyers(t, wednesday(7, 0), func(t *testing.T, f *fyersRig, r *rig) {
			r.want(held, share)
			f.sim.SetFaults(faults)
			f.sim.ExpireToken()
			f.sim.Drop()
			time.Sleep(time.Minute)
			r.expect(feed.LoginNeeded, "tickmux login fyers")
			f.logIn(t)
			time.Sleep(2 * time.Second)
			r.expect(feed.Live, "")
		})
	}
}

func TestWithSocketAndRESTAwayTheFeedIsDownAtAnyHour(t *testing.T) {
	for _, start := range []time.Time{wednesday(7, 0), wednesday(10, 0)} {
		atFyers(t, start, func(t *testing.T, f *fyersRig, r *rig) {
			r.want(held, share)
			f.sim.SetFaults(simkit.Faults{Refuse: true, RESTDown: true})
			f.sim.Drop()
			time.Sleep(10 * time.Minute)
			equalLists(t, "states", r.states(), feed.Connecting, feed.Live, feed.Connecting, feed.Degraded, feed.Down)
			equal(t, "few calls", f.calls("quotes")+f.calls("marketStatus") < 30, true)
			f.sim.SetFaults(simkit.Faults{Refuse: true})
			time.Sleep(10 * time.Minute)
			r.expect(feed.Degraded, "")
		})
	}
}

func TestAFirewallsPageIsNoBadTokenAndIsLeftAlone(t *testing.T) {
	atFyers(t, wednesday(10, 0), func(t *testing.T, f *fyersRig, r *rig) {
		r.want(held, share)
		f.sim.SetFaults(simkit.Faults{Refuse: true, Firewall: true})
		f.sim.Drop()
		time.Sleep(10 * time.Minute)
		r.expect(feed.Down, "firewall")
		equal(t, "polls: at most one before each pause, of 1, 4 and 16 minutes", f.calls("quotes") <= 3, true)
		equal(t, "paused", f.Traits().Budget.Paused() > 10*time.Minute, true)
	})
}
