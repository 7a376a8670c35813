package feed

import (
	"slices"

	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

// demand is the symbols to poll whose markets are open.
type demand struct {
	active, lingering []*holding

	// until is the last close among the active ones or, with none, the lingering.
	until market.Time
}

func (a *account) demand() demand {
	closes := map[*calendar.Schedule]market.Time{}
	for schedule := range a.poller.sessions {
		if day := schedule.Day(a.market.instant.Wall); day.InSession(a.market.instant.Wall) {
			closes[schedule] = day.Close
		}
	}
	var d demand
	for _, h := range a.poller.symbols {
		switch end, open := closes[h.schedule]; {
		case !open || h.dropped:
		case h.lingering:
			d.lingering = append(d.lingering, h)
		default:
			d.active = append(d.active, h)
			d.until = max(d.until, end)
		}
	}
	if len(d.active) == 0 {
		d.until = a.poller.sessions.lastClose(a.market.instant.Wall)
	}
	return d
}

// round is one pass of polls over the demand.
type round struct {
	batches       [][]*holding // still to ask for
	onlyLingering bool
}

// nextBatch returns the next symbols to poll, or nil if there are none.
func (a *account) nextBatch(d demand) []*holding {
	p := &a.poller
	if p.round.onlyLingering && len(d.active) > 0 {
		p.round = round{}
	}
	unwanted := func(h *holding) bool {
		return a.poller.symbols[h.symbol] != h || h.dropped || !h.schedule.InSession(a.market.instant.Wall)
	}
	for len(p.round.batches) > 0 {
		batch := slices.DeleteFunc(p.round.batches[0], unwanted)
		p.round.batches = p.round.batches[1:]
		if len(batch) > 0 {
			return batch
		}
	}
	p.round = a.planRound(d)
	if len(p.round.batches) == 0 {
		return nil
	}
	first := p.round.batches[0]
	p.round.batches = p.round.batches[1:]
	return first
}

// planRound divides the demand into calls. While any symbol is active, lingering ones get only the
// places that are left over in its last call.
func (a *account) planRound(d demand) round {
	batchSize := a.traits.PollBatch
	slices.SortFunc(d.active, bySymbol)
	slices.SortFunc(d.lingering, bySymbol)
	places := len(d.lingering)
	if len(d.active) > 0 {
		places = min(places, (batchSize-len(d.active)%batchSize)%batchSize)
	}
	for _, h := range d.lingering[places:] {
		a.giveWay(h)
	}
	return round{
		batches:       slices.Collect(slices.Chunk(slices.Concat(d.active, d.lingering[:places]), batchSize)),
		onlyLingering: len(d.active) == 0,
	}
}

// giveWay ends a symbol's run of samples, so that what it trades before the next is
// a gap and not one giant bar.
func (a *account) giveWay(h *holding) {
	if a.poller.sampled[h] {
		delete(a.poller.sampled, h)
		a.market.lose(h)
	}
}
