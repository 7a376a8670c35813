package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/india/daily"
	"github.com/tickmux/tickmux/internal/india/instrument"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/internal/venue/drivers"
	"github.com/tickmux/tickmux/internal/venue/login"
	"github.com/tickmux/tickmux/market"
)

// callPatience bounds the one call to a venue, which may wait for its quota.
const callPatience = 20 * time.Second

// marketExam is the checks of one market.
type marketExam struct {
	drivers.OpenMarket
	recorded []market.Symbol   // its part of `record`
	running  []wire.VenueStats // of the gateway, if one runs
	now      time.Time
}

func (m *marketExam) run(ctx context.Context) (findings []Finding) {
	record := m.checkRecord(ctx) // first, since a look-up teaches the calendar a symbol's hours
	for _, v := range m.Venues {
		findings = append(findings, m.checkVenue(ctx, v))
	}
	return append(findings, m.checkHours(), record)
}

// checkMasters fails on an old copy too, which lacks the day's new contracts.
func (m *marketExam) checkMasters(ctx context.Context) Finding {
	const check = "masters"
	in, err := m.Masters.Catalog.Find(ctx, m.Sample)
	if err != nil {
		return finding(Fail, check, "%v; check the network", err)
	}
	fetched := in.Fetched.In(calendar.IST()).Format(login.TimeLayout)
	if daily.EndOfDay(in.Fetched).Before(m.now) {
		return finding(Fail, check, "today's cannot be fetched, and the copy is from %s: check the network", fetched)
	}
	return finding(Pass, check, "fetched at %s", fetched)
}

func (m *marketExam) calendar() *calendar.Calendar { return m.Venues[0].Traits().Calendar }

// schedules returns those of the sample and the recorded symbols.
func (m *marketExam) schedules() map[*calendar.Schedule]bool {
	schedules := map[*calendar.Schedule]bool{m.calendar().For(m.Sample): true}
	for _, symbol := range m.recorded {
		schedules[m.calendar().For(symbol)] = true
	}
	return schedules
}

// lastClose returns when the last of today's sessions ends, if any is still to end.
// A market that never closes has no time that a token could be sure to outlast.
func (m *marketExam) lastClose() time.Time {
	last := m.now
	for schedule := range m.schedules() {
		day := schedule.Day(market.TimeOf(m.now))
		if !day.Closed && day.Close != day.End && day.Close.UTC().After(last) {
			last = day.Close.UTC()
		}
	}
	return last
}

func (m *marketExam) checkVenue(ctx context.Context, v feed.Venue) Finding {
	check := v.Traits().Name
	credential := v.Credential()
	expires := credential.Expires.In(calendar.IST()).Format(login.TimeLayout)
	switch {
	case credential.Err != nil:
		return finding(Fail, check, "%v: %s", credential.Err, credential.Remedy)
	case !credential.Expires.IsZero() && credential.Expires.Before(m.lastClose()):
		return finding(Fail, check, "the login expires at %s, before the close: %s", expires, credential.Remedy)
	}

	// A broker may allow one price a second, and a gateway that polls it takes them all.
	for _, running := range m.running {
		if running.Venue == check && feed.State(running.State) == feed.Degraded {
			return finding(Fail, check, "its socket fails, so the gateway is polling it: %s", running.Detail)
		}
	}
	err := m.call(ctx, v)
	switch {
	case errors.Is(err, feed.ErrToken):
		return finding(Fail, check, "the token was refused: %s", credential.Remedy)
	case err != nil:
		return finding(Fail, check, "cannot get a price: %v; check the network, and its table in the settings", err)
	case credential.Remedy == "":
		return finding(Pass, check, "answers, and needs no login")
	case credential.Expires.IsZero():
		return finding(Pass, check, "logged in; the token does not say until when")
	default:
		return finding(Pass, check, "logged in until %s", expires)
	}
}

// call asks for one price, since only the venue knows whether a token was revoked.
func (m *marketExam) call(ctx context.Context, v feed.Venue) error {
	_, err := v.Lookup(ctx, m.Sample)
	poller, polls := v.(feed.Poller)
	if err != nil || !polls {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callPatience)
	defer cancel()
	return poller.Poll(ctx, []feed.Cursor{{Symbol: m.Sample, Since: market.TimeOf(m.now)}}, &feed.Update{})
}

func (m *marketExam) checkHours() Finding {
	now := market.TimeOf(m.now)
	today := map[string]bool{}
	for schedule := range m.schedules() {
		if schedule.Market() == (calendar.Market{}) {
			today[m.Name+" is always open"] = true
		} else {
			today[fmt.Sprintf("%s %s today", schedule.Market(), schedule.Hours(now))] = true
		}
	}
	text := strings.Join(slices.Sorted(maps.Keys(today)), "; ")
	if !m.calendar().Covers(now) {
		return finding(Warn, "hours", "%s, but only this year's fixed-date holidays are known: list the others in calendar_file", text)
	}
	return finding(Pass, "hours", "%s", text)
}

func (m *marketExam) checkRecord(ctx context.Context) Finding {
	const check = "record"
	source := feed.NewMarket(m.Name, m.Venues, feed.Options{Now: func() time.Time { return m.now }})
	capacity := source.Info().Capacity
	if capacity > 0 && len(m.recorded) > capacity {
		return finding(Fail, check, "%d symbols, and capacity for %d: record fewer, or add a broker or a larger plan", len(m.recorded), capacity)
	}
	var refused int
	var first error
	for _, symbol := range m.recorded {
		if err := m.lookUp(ctx, source, symbol); err != nil {
			refused++
			first = cmp.Or(first, err)
		}
	}
	switch {
	case refused > 0:
		return finding(Fail, check, "%d of %d symbols cannot be held, so correct `record`. The first: %v", refused, len(m.recorded), first)
	case capacity > 0:
		return finding(Pass, check, "takes %d of a capacity of %d symbols in %s", len(m.recorded), capacity, m.Name)
	default:
		return finding(Pass, check, "takes %d symbols in %s, which has no limit", len(m.recorded), m.Name)
	}
}

// lookUp takes a rolling symbol for its present contract.
func (m *marketExam) lookUp(ctx context.Context, source feed.Source, symbol market.Symbol) error {
	if rolling, ok := instrument.ParseRolling(symbol); ok && m.Masters != nil {
		futures, err := m.Masters.Derivatives(ctx, rolling.Family, instrument.Future)
		if err != nil {
			return err
		}
		contract, _, err := rolling.At(futures, market.TimeOf(m.now))
		if err != nil {
			return err
		}
		symbol = contract.Symbol
	}
	_, err := source.Lookup(ctx, symbol)
	return err
}
