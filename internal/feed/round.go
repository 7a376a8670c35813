package feed

import (
	"cmp"
	"slices"

	"github.com/tickmux/tickmux/internal/feed/bars"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

// demand is the held symbols whose markets are open.
type demand struct {
	active, lingering []*holding

	// until is the last close among the active ones or, with none, the lingering.
	until market.Time
}

func (r *Market) demand() demand {
	closes := map[*calendar.Schedule]market.Time{}
	for schedule := range r.schedules {
		if day := schedule.Day(r.instant.Wall); day.InSession(r.instant.Wall) {
			closes[schedule] = day.Close
		}
	}
	var d demand
	for _, h := range r.held {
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
		d.until = r.sessionEnd()
	}
	return d
}

// round is one pass of polls over the demand.
type round struct {
	batches       [][]*holding // still to ask for
	onlyLingering bool
}

// nextBatch returns the next symbols to poll, or nil if there are none.
func (r *Market) nextBatch(d demand) []*holding {
	p := &r.poller
	if p.round.onlyLingering && len(d.active) > 0 {
		p.round = round{}
	}
	unwanted := func(h *holding) bool {
		return r.held[h.symbol] != h || h.dropped || !h.schedule.InSession(r.instant.Wall)
	}
	for len(p.round.batches) > 0 {
		batch := slices.DeleteFunc(p.round.batches[0], unwanted)
		p.round.batches = p.round.batches[1:]
		if len(batch) > 0 {
			return batch
		}
	}
	p.round = r.planRound(d)
	if len(p.round.batches) == 0 {
		return nil
	}
	first := p.round.batches[0]
	p.round.batches = p.round.batches[1:]
	return first
}

// planRound divides the demand into calls. While any symbol is active, lingering ones get only the
// places that are left over in its last call.
func (r *Market) planRound(d demand) round {
	batchSize := r.traits.PollBatch
	bySymbol := func(a, b *holding) int { return cmp.Compare(a.symbol, b.symbol) }
	slices.SortFunc(d.active, bySymbol)
	slices.SortFunc(d.lingering, bySymbol)
	places := len(d.lingering)
	if len(d.active) > 0 {
		places = min(places, (batchSize-len(d.active)%batchSize)%batchSize)
	}
	for _, h := range d.lingering[places:] {
		r.giveWay(h)
	}
	return round{
		batches:       slices.Collect(slices.Chunk(slices.Concat(d.active, d.lingering[:places]), batchSize)),
		onlyLingering: len(d.active) == 0,
	}
}

// giveWay ends a symbol's run of samples, so that what it trades before the next is
// a gap and not one giant bar.
func (r *Market) giveWay(h *holding) {
	if r.poller.sampled[h.symbol] {
		delete(r.poller.sampled, h.symbol)
		r.builder.Release(r.instant, h.symbol)
		r.builder.Add(h.symbol, bars.Past{})
	}
}
