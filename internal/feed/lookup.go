package feed

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed/route"
	"github.com/tickmux/tickmux/internal/feed/wake"
	"github.com/tickmux/tickmux/market"
)

const (
	// Where there are several venues, one that is slow to answer a look-up is passed
	// over after this long: the first while no venue has the symbol, the second once one has.
	feederLookupWait  = 10 * time.Second
	standbyLookupWait = 2 * time.Second

	// A venue that did not answer is asked again in the background. A pass ends at
	// this many failures, and the next follows after relistWait.
	relistFailuresMax = 3
	relistWait        = 30 * time.Second

	allChannels = Bars | Quotes | Ticks | Trades | Books
)

// listing is what one account has said of a symbol.
type listing struct {
	answered bool
	channels Channels // none if it does not serve the symbol
}

// lookups is the health of an account's look-ups of symbols.
type lookups struct {
	failing   bool // the last look-up got no answer, so no client waits for the next
	relisting bool
	relistAt  time.Time
}

// servedBy returns the accounts that have all that is wanted of the symbol or, if
// none has, those that have its bars.
func (h *holding) servedBy() route.Set { return cmp.Or(h.offering(h.channels), h.offering(Bars)) }

func (h *holding) offering(channels Channels) (accounts route.Set) {
	for i, l := range h.listings {
		if l.channels&channels == channels {
			accounts = accounts.With(i)
		}
	}
	return accounts
}

// isListed reports whether every account has said if it serves the symbol.
func (h *holding) isListed() bool {
	return !slices.ContainsFunc(h.listings, func(l listing) bool { return !l.answered })
}

// list asks every account for a symbol, and returns it with all the channels that any has.
func (m *Market) list(ctx context.Context, symbol market.Symbol) (found Instrument, err error) {
	var passedOver []*account
	for _, a := range m.accounts {
		wait := feederLookupWait
		if found.Channels != 0 {
			wait = standbyLookupWait
		}
		if len(m.accounts) == 1 || m.isCatalogueFailing(a) {
			passedOver = append(passedOver, a)
			continue
		}
		limited, cancel := context.WithTimeout(ctx, wait)
		instrument, refusal := m.ask(limited, a, symbol)
		cancel()
		switch {
		case refusal == nil:
			instrument.Channels |= found.Channels
			instrument.Description = cmp.Or(found.Description, instrument.Description)
			found = instrument
		case isFinal(refusal):
			err = cmp.Or(err, refusal)
		default:
			passedOver = append(passedOver, a)
		}
	}
	for _, a := range passedOver {
		if found.Channels != 0 {
			break
		}
		instrument, refusal := m.ask(ctx, a, symbol)
		found = instrument
		if err == nil || !isFinal(refusal) { // the symbol may exist, so it is worth retrying
			err = refusal
		}
	}
	if found.Channels == 0 {
		m.forgetListing(symbol)
		return Instrument{}, err
	}
	return found, nil
}

// forgetListing keeps the names that clients mistype from piling up.
func (m *Market) forgetListing(symbol market.Symbol) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.held[symbol] == nil {
		delete(m.listings, symbol)
	}
}

func (m *Market) isCatalogueFailing(a *account) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return a.lookups.failing
}

// isFinal reports whether an error says that the venue does not serve a symbol.
func isFinal(err error) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	return ok && (refusal.Code == Unknown || refusal.Code == Unsupported)
}

// ask looks a symbol up at one account, and keeps the answer.
func (m *Market) ask(ctx context.Context, a *account, symbol market.Symbol) (Instrument, error) {
	instrument, err := a.venue.Lookup(ctx, symbol)
	if errors.Is(ctx.Err(), context.Canceled) && err != nil {
		return Instrument{}, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	a.lookups.failing = err != nil && !isFinal(err)
	if a.lookups.failing {
		return Instrument{}, err
	}
	if m.listings[symbol] == nil {
		m.listings[symbol] = make([]listing, len(m.accounts))
	}
	known := &m.listings[symbol][a.index]
	switch {
	case m.held[symbol] == nil:
	case known.answered: // only the socket can take a symbol from its holders
		return instrument, err
	default:
		m.routing.stale = true
		wake.Up(m.wake)
	}
	*known = listing{answered: true, channels: instrument.Channels}
	return instrument, err
}

// relist asks an account again for the held symbols that it has not answered for.
func (m *Market) relist(ctx context.Context, a *account, now time.Time) {
	if a.lookups.relisting || now.Before(a.lookups.relistAt) {
		return
	}
	var symbols []market.Symbol
	for symbol, h := range m.held { // in random order, so that a few bad ones cannot block the rest
		if !h.listings[a.index].answered {
			symbols = append(symbols, symbol)
		}
	}
	if len(symbols) == 0 {
		return
	}
	a.lookups.relisting = true
	m.workers.Go(func() {
		var failures []error
		for i := 0; i < len(symbols) && len(failures) < relistFailuresMax; i++ {
			if _, err := m.ask(ctx, a, symbols[i]); err != nil && !isFinal(err) {
				failures = append(failures, err)
			}
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		a.lookups.relisting = false
		if len(failures) > 0 && ctx.Err() == nil {
			a.lookups.relistAt = time.Now().Add(relistWait)
			a.log.Warn("cannot look symbols up, so the other venues serve them alone", "err", failures[0])
		}
	})
}

// refused takes in a venue's word that it cannot serve channels of a symbol. The
// symbol is dropped only if no other account has them.
func (m *Market) refused(a *account, loss Loss) {
	h := m.held[loss.Symbol]
	if h == nil {
		return
	}
	lost := cmp.Or(loss.Channels, allChannels)
	others := h.offering(h.channels&lost|Bars) &^ route.Set(0).With(a.index)
	if others == 0 {
		m.drop(h, loss)
		return
	}
	a.log.Info("the venue refuses a symbol, which others serve", "symbol", h.symbol, "why", loss.Why.Reason)
	h.listings[a.index] = listing{answered: isFinal(&loss.Why), channels: h.listings[a.index].channels &^ lost}
	a.lookups.relistAt = time.Now().Add(relistWait)
	m.routing.stale = true
	wake.Up(m.wake)
}
