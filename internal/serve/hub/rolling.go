package hub

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/instrument"
	"github.com/tickmux/tickmux/internal/india/rolling"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

// rollLead is how long before a roll the next contract is held, so that a roll within
// a session, as currencies have, loses none of its bars.
const rollLead = time.Minute

// roller feeds a rolling symbol. The source knows nothing of that: it is asked for the
// present contract, whose data the roller passes on under the rolling name.
type roller struct {
	basket  *basket
	symbol  *symbol
	series  rolling.Series
	present instrument.Stretch
	first   *candidate // the contract that was looked up with it, until that is held

	// early is entries of the next contract that came before the last of the present one.
	early []series.Entry
}

// rollingSeries asks the catalog what a rolling symbol means.
func (v *upstream) rollingSeries(ctx context.Context, name market.Symbol) (rolling.Series, error) {
	stretches, err := v.Catalog.Stretches(ctx, name)
	return rolling.Series{Symbol: name, Stretches: stretches, Hours: v.Hours(name)}, err
}

// stretchesFrom returns the present stretch and those to come. The last one stays
// the present until the contract that follows it is listed.
func stretchesFrom(s rolling.Series, now market.Time) []instrument.Stretch {
	if ahead := s.From(now); len(ahead) > 0 {
		return ahead
	}
	return s.Stretches[len(s.Stretches)-1:]
}

// lookUpRolling looks up the symbol's present contract. A recording may have only a later one.
func (c *candidate) lookUpRolling(ctx context.Context, now market.Time) {
	spliced, err := c.upstream.rollingSeries(ctx, c.name)
	if err != nil {
		c.refusal = asRefusal(err)
		return
	}
	c.series = spliced
	c.present = stretchesFrom(spliced, now)[0]
	for _, stretch := range stretchesFrom(spliced, now) {
		c.contract = &candidate{sent: c.sent, name: stretch.Contract, upstream: c.upstream}
		c.contract.lookUp(ctx, now)
		if c.contract.refusal == nil || !c.upstream.replayed {
			break
		}
	}
	c.found = c.contract.found
	c.refusal = c.contract.refusal
}

// newRolling returns the symbol of a candidate that has been looked up, in the
// state of its contract.
func (h *Hub) newRolling(c *candidate) *symbol {
	contract := h.symbolOf(c.contract)
	s := &symbol{name: c.name, upstream: c.upstream, offered: contract.offered, wanted: feed.Interest{Symbol: c.name}, hours: contract.hours}
	r := &roller{symbol: s, series: c.series, present: c.present, first: c.contract}
	r.basket = h.newBasket(c.upstream, r)
	s.roller = r
	for tf := range series.Timeframes {
		r.takeState(contract, tf)
	}
	return s
}

// takeState has one of the symbol's series stand where its contract's does.
func (r *roller) takeState(contract *symbol, tf market.Timeframe) {
	s := r.symbol
	if end := contract.ends[tf]; end != 0 {
		s.ends[tf] = max(end, r.present.From)
	}
	s.lastBars[tf] = nil
	if last := contract.lastBars[tf]; last != nil {
		if bar, ok := r.series.Adopt(*last); ok {
			s.lastBars[tf] = &bar
		}
	}
}

// rollers yields those that hold s as a contract.
func (s *symbol) rollers() iter.Seq[*roller] {
	return func(yield func(*roller) bool) {
		for _, b := range s.baskets {
			if r, ok := b.user.(*roller); ok && !yield(r) {
				return
			}
		}
	}
}

// passEntries gives the rolling symbols their contracts' entries. symbols[i] is that of entries[i], or nil.
func passEntries(symbols []*symbol, entries []series.Entry) {
	for i, s := range symbols {
		if s == nil {
			continue
		}
		for r := range s.rollers() {
			r.passEntry(&entries[i])
		}
	}
}

// fed returns the symbol that the source is asked for on account of s, or nil if it is not held.
func (s *symbol) fed() *symbol {
	if s.roller == nil {
		return s
	}
	return s.upstream.symbols[s.roller.present.Contract]
}

// fed is that of the candidate's symbol.
func (c *candidate) fed() *symbol {
	if s := c.upstream.symbols[c.name]; s != nil {
		return s.fed()
	}
	return c.upstream.symbols[c.present.Contract]
}

// settle holds what the rolling symbol's holders need of its contract.
func (r *roller) settle(wanted feed.Interest) {
	h := r.basket.hub
	r.basket.interest = wanted
	if wanted.Channels == 0 {
		h.rollers = slices.DeleteFunc(h.rollers, func(other *roller) bool { return other == r })
		r.basket.want(nil, 0)
		return
	}
	if r.first != nil {
		h.rollers = append(h.rollers, r)
		r.basket.add(h.symbolOf(r.first))
		r.first = nil
		r.basket.want(r.contracts(), 0)
	}
	for _, contract := range r.basket.held {
		contract.settle()
	}
	if contract := r.symbol.fed(); contract != nil && wanted.Channels&feed.Books != 0 && contract.book.Symbol != "" {
		r.symbol.book = contract.book
		r.symbol.book.Symbol = r.symbol.name
	}
}

// contracts returns those to hold. A replay holds the later ones too, so that what it
// plays never changes between requests.
func (r *roller) contracts() (names []market.Symbol) {
	names = append(names, r.present.Contract)
	for _, later := range r.series.From(r.present.To) {
		if r.symbol.upstream.replayed || later.From.Sub(r.basket.hub.now()) <= rollLead {
			names = append(names, later.Contract)
		}
	}
	return names
}

func (r *roller) added(contract *symbol) {
	if contract.name != r.present.Contract {
		return
	}
	for _, a := range contract.absences {
		r.noteAbsence(a)
	}
	if contract.quote.Symbol != "" {
		r.quoted(contract)
	}
	if contract.book.Symbol != "" {
		r.passBook(&contract.book)
	}
}

func (r *roller) quoted(contract *symbol) {
	if contract.name == r.present.Contract {
		q := contract.quote
		q.Symbol = r.symbol.name
		r.basket.hub.routeQuote(r.symbol, &q, r.basket.hub.now())
	}
}

func (r *roller) refused(contract market.Symbol, lost feed.Channels, why feed.Refusal) {
	h := r.basket.hub
	expired := h.now() >= r.present.To
	if contract == r.present.Contract && !expired && !r.symbol.upstream.replayed {
		h.drop(r.symbol.upstream, r.symbol.name, lost, why)
	}
}

func (r *roller) passBook(book *market.Book) {
	if book.Symbol == r.present.Contract && r.symbol.wanted.Channels&feed.Books != 0 {
		own := *book
		own.Symbol = r.symbol.name
		r.basket.hub.routeBook(r.symbol, &own)
	}
}

func (r *roller) passEntry(e *series.Entry) {
	own, ok := r.series.Adopt(*e)
	end := r.symbol.ends[e.Timeframe]
	if !ok || own.End <= end {
		return
	}
	if own.End > r.present.To {
		r.early = append(r.early, *e)
		return
	}
	h := r.basket.hub
	if gap, needed := r.series.Bridge(end, &own); needed {
		h.noteEntry(r.symbol, &gap)
		h.sendEntry(r.symbol, &gap)
	}
	h.noteEntry(r.symbol, &own)
	h.sendEntry(r.symbol, &own)
}

func (r *roller) noteAbsence(a series.Absence) {
	if own, ok := r.series.AdoptAbsence(a); ok {
		r.symbol.noteAbsence(own)
	}
}

// progress is that of the present contract. While none is held, the symbol is absent.
func (r *roller) progress() (horizon, complete market.Time) {
	if contract := r.basket.held[r.present.Contract]; contract != nil {
		return contract.progress()
	}
	return r.symbol.upstream.horizon, r.symbol.upstream.horizon
}

// advance rolls once the present contract's last bar has gone out.
func (r *roller) advance() {
	horizon, complete := r.progress()
	r.rollThrough(complete)
	if !r.symbol.upstream.replayed {
		r.basket.want(r.contracts(), 0)
	}
	switch {
	case complete > r.present.To: // the next contract is not listed yet
		r.symbol.noteAbsence(series.Absence{Symbol: r.symbol.name, From: r.present.To, Until: complete})
	case r.basket.held[r.present.Contract] == nil:
		r.symbol.noteAbsence(series.Absence{Symbol: r.symbol.name, From: r.present.From, Until: horizon})
	}
}

// rollThrough makes every roll that is due by t, and whose next contract is known.
func (r *roller) rollThrough(t market.Time) {
	for r.present.To <= t {
		later := r.series.From(r.present.To)
		if len(later) == 0 {
			return
		}
		r.announce(rollBetween(r.symbol.name, r.present, later[0]))
		r.present = later[0]
		r.symbol.quote = market.Quote{}
		r.symbol.book = market.Book{}
		if contract := r.basket.held[r.present.Contract]; contract != nil {
			r.added(contract)
		}
		delete(r.basket.unserved, r.present.Contract) // there may be room for it now
		early := r.early
		r.early = nil
		for i := range early {
			r.passEntry(&early[i])
		}
	}
}

// latestRoll returns the roll to the present contract, if the one before it is known.
func (r *roller) latestRoll() (roll wire.Roll, known bool) {
	stretches := r.series.From(r.present.From - 1)
	if len(stretches) == 0 || stretches[0].To != r.present.From {
		return wire.Roll{}, false
	}
	return rollBetween(r.symbol.name, stretches[0], r.present), true
}

func rollBetween(name market.Symbol, earlier, later instrument.Stretch) wire.Roll {
	return wire.Roll{Symbol: name, At: earlier.To, From: earlier.Contract, To: later.Contract}
}

// announce tells the symbol's holders, but for those whose past will have the roll in it.
func (r *roller) announce(roll wire.Roll) {
	h := r.basket.hub
	frame := h.batch.Grow(append(h.batch.Bytes, wire.Frame(roll)...))
	for c := range h.clients() {
		catchingUp := func(j *seam) bool { return j.client == c && j.track != nil }
		if c.holds(r.symbol) && !slices.ContainsFunc(r.symbol.seams, catchingUp) {
			h.give(c, frame)
		}
	}
}

// relist learns of contracts that have been listed since, and of an expiry that has moved.
func (r *roller) relist(ctx context.Context) {
	spliced, err := r.symbol.upstream.rollingSeries(ctx, r.symbol.name)
	if err != nil {
		return // what is known serves until the next time
	}
	r.basket.hub.locked(func() {
		r.series = spliced
		for _, stretch := range spliced.Stretches {
			if stretch.Contract == r.present.Contract {
				r.present = stretch
			}
		}
	})
}
