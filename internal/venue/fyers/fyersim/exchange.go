package fyersim

import (
	"time"

	"github.com/tickmux/tickmux/internal/venue/simkit"
	"github.com/tickmux/tickmux/market"
)

// Now implements simkit.Exchange with the venue's own clock.
func (v *Venue) Now() time.Time { return v.opts.Now() }

// Listings implements simkit.Exchange.
func (v *Venue) Listings() (listings []simkit.Listing) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, in := range v.listed {
		listings = append(listings, simkit.Listing{
			Symbol: in.Symbol, Description: in.Description, Segment: in.segment.master, Token: in.Token, Index: in.index,
			Lot: in.Lot, Tick: in.decimal(in.tick()), Root: in.root, Expiry: in.expiry, Strike: in.strike, Option: in.option,
		})
	}
	return listings
}

// State implements simkit.Exchange.
func (v *Venue) State(symbol market.Symbol) simkit.State {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.mustFind(symbol).wholeState()
}

func (in *instrument) wholeState() simkit.State {
	s := simkit.State{
		Quote: in.quoted(), TradeTime: market.Time(in.state[tradeTime]) * 1000,
		LastSize: int64(in.state[lastSize]),
	}
	for i := range levels {
		s.Bids[i] = market.Level{Price: in.decimal(in.state[bidPrices+i]), Size: market.Int(int64(in.state[bidSizes+i]))}
		s.Asks[i] = market.Level{Price: in.decimal(in.state[askPrices+i]), Size: market.Int(int64(in.state[askSizes+i]))}
	}
	return s
}

// Watch implements simkit.Exchange.
func (v *Venue) Watch(changed func(*simkit.State)) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.watchers = append(v.watchers, changed)
}

// Attach implements simkit.Exchange.
func (v *Venue) Attach(feed *simkit.Feed) {
	v.mu.Lock()
	defer v.mu.Unlock()
	feed.Moving = &v.mu
	v.feeds = append(v.feeds, feed)
}

func (v *Venue) attached() []*simkit.Feed {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.feeds
}

func (v *Venue) tellWatchers(in *instrument) {
	if len(v.watchers) == 0 {
		return
	}
	v.watched = in.wholeState()
	for _, changed := range v.watchers {
		changed(&v.watched)
	}
}

// Candles implements simkit.Exchange.
func (v *Venue) Candles(symbol market.Symbol, length time.Duration, from, to market.Time) (bars []market.Bar) {
	v.mu.Lock()
	in := v.mustFind(symbol)
	v.mu.Unlock()
	var shift int64 // FYERS stamps a day at midnight UTC
	if length == day {
		shift = istOffset
	}
	s := span{length: int64(length / time.Second), from: int64(from+999)/1000 + shift, to: int64(to-1)/1000 + shift}
	for _, c := range v.candlesOf(in, s) {
		start := market.Time(c.start-shift) * 1000
		bar := market.Bar{
			Symbol: symbol, Start: start, End: start.Add(length), Volume: market.Int(c.volume),
			Open: in.decimal(c.open), High: in.decimal(c.high), Low: in.decimal(c.low), Close: in.decimal(c.close),
		}
		if in.derivative {
			bar.OpenInterest = market.Some(market.Int(int64(c.openInterest)))
		}
		bars = append(bars, bar)
	}
	return bars
}
