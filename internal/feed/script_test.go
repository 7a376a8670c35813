package feed_test

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/venue/quota"
	"github.com/tickmux/tickmux/market"
)

// script is a Venue that does what a test tells it to.
type script struct {
	traits feed.Traits
	start  time.Time

	mu sync.Mutex
	faults
	slept    time.Duration // how far the wall clock is ahead of the monotonic one
	totals   map[market.Symbol]int64
	tradedAt map[market.Symbol]market.Time
	trades   []feed.Trade
	socket   *scriptSocket
	dials    []time.Duration // since start
	polls    []scriptPoll
	candles  int
}

type faults struct {
	credential  feed.Credential
	dialErr     error
	mute        bool
	pollErr     error
	latency     time.Duration // of a poll's reply
	badEntry    market.Symbol
	badCall     market.Symbol
	unlisted    market.Symbol
	lookupErr   error
	priceOffset int64
	unit        int64 // what it multiplies totals by, unless 0
	noStamps    bool  // it has only last-trade times
	newestPage  bool  // a full page has the newest trades, not the oldest
}

type scriptSocket struct {
	deliver    func(*feed.Update)
	dropped    chan struct{}
	stalled    bool
	subscribed map[market.Symbol]bool
	told       [][]feed.Interest
}

type scriptPoll struct {
	at      time.Time
	cursors []feed.Cursor
}

const scriptPage = 3 // trades

func newScript(t testing.TB, limits quota.Limits) *script {
	s := &script{start: time.Now(), totals: map[market.Symbol]int64{}, tradedAt: map[market.Symbol]market.Time{}}
	budget, err := quota.Open(quota.Options{Limits: limits, Now: s.now})
	if err != nil {
		t.Fatal(err)
	}
	s.traits = feed.Traits{Info: feed.Info{Name: "script"}, Calendar: calendar.Default(), Budget: budget, PollBatch: 50}
	s.credential = feed.Credential{Version: "1", Remedy: "log in"}
	return s
}

// with changes or reads the script once everything else has come to rest.
func (s *script) with(f func()) {
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

func (s *script) now() time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Now().Add(s.slept)
}

func (s *script) stamp() market.Time { return market.TimeOf(time.Now().Add(s.slept)) }

func (s *script) Traits() feed.Traits { return s.traits }

func (s *script) Lookup(_ context.Context, symbol market.Symbol) (feed.Instrument, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.lookupErr != nil:
		return feed.Instrument{}, s.lookupErr
	case symbol == s.unlisted:
		return feed.Instrument{}, &feed.Refusal{Code: feed.Unknown, Reason: "not listed"}
	}
	return feed.Instrument{Symbol: symbol, Channels: everything}, nil
}

func (s *script) Search(ctx context.Context, _ string, _ int) (found []feed.Instrument, err error) {
	for _, symbol := range []market.Symbol{symA, symB} {
		if instrument, err := s.Lookup(ctx, symbol); err == nil {
			found = append(found, instrument)
		}
	}
	return found, nil
}

func (s *script) Credential() feed.Credential {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.credential
}

func (s *script) Stream(ctx context.Context, changes <-chan []feed.Interest, deliver func(*feed.Update)) error {
	socket := &scriptSocket{deliver: deliver, dropped: make(chan struct{}), subscribed: map[market.Symbol]bool{}}
	s.mu.Lock()
	s.dials = append(s.dials, time.Since(s.start))
	err := s.dialErr
	s.socket = socket
	socket.stalled = s.mute
	s.mu.Unlock()
	for err == nil {
		select {
		case difference := <-changes:
			deliver(s.subscribe(socket, difference))
		case <-socket.dropped:
			err = io.EOF
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.socket = nil
	return err
}

func (s *script) subscribe(socket *scriptSocket, difference []feed.Interest) *feed.Update {
	s.mu.Lock()
	defer s.mu.Unlock()
	socket.told = append(socket.told, difference)
	var u feed.Update
	for _, want := range difference {
		if want.Channels == 0 {
			delete(socket.subscribed, want.Symbol)
			continue
		}
		socket.subscribed[want.Symbol] = true
		if !socket.stalled {
			tick := s.tick(want.Symbol)
			tick.Snapshot = true
			u.Ticks = append(u.Ticks, tick)
		}
	}
	return &u
}

func (s *script) tick(symbol market.Symbol) feed.Tick {
	if s.traits.ByTrade {
		return feed.Tick{Quote: market.Quote{Symbol: symbol}}
	}
	total := s.totals[symbol]
	tick := feed.Tick{Quote: market.Quote{
		Symbol: symbol, Time: s.stamp(), Last: market.Some(market.Int(100 + total%7 + s.priceOffset)), Volume: market.Some(market.Int(total)),
	}}
	if s.unit != 0 {
		tick.Volume = market.Some(market.Int(total * s.unit))
	}
	if s.noStamps {
		tick.Time = 0
		tick.TradeTime = s.tradedAt[symbol]
	}
	return tick
}

func (s *script) Poll(ctx context.Context, cursors []feed.Cursor, u *feed.Update) error {
	return s.traits.Budget.Do(ctx, func() error {
		s.mu.Lock()
		defer time.Sleep(s.latency)
		defer s.mu.Unlock()
		s.polls = append(s.polls, scriptPoll{time.Now(), cursors})
		if s.pollErr != nil {
			return s.pollErr
		}
		for _, c := range cursors {
			switch {
			case c.Symbol == s.badCall:
				return fmt.Errorf("%w: code -300", feed.ErrBadBatch)
			case c.Symbol == s.badEntry:
				u.Losses = append(u.Losses, feed.Loss{Symbol: c.Symbol, Why: feed.Refusal{Code: feed.Unknown, Reason: "no such symbol"}})
			case s.traits.ByTrade:
				s.pollTrades(c, u)
			default:
				tick := s.tick(c.Symbol)
				tick.Time = 0
				u.Ticks = append(u.Ticks, tick)
			}
		}
		return nil
	})
}

func (s *script) pollTrades(c feed.Cursor, u *feed.Update) {
	for _, trade := range s.trades {
		if trade.Symbol == c.Symbol && trade.Number > c.TradeID && (c.TradeID != 0 || trade.Time > c.Since) {
			u.Trades = append(u.Trades, trade)
		}
	}
	if extra := len(u.Trades) - scriptPage; extra > 0 && s.newestPage {
		u.Trades = u.Trades[extra:]
		u.Skipped = true
	} else if extra >= 0 {
		u.Trades = u.Trades[:scriptPage]
		u.More = true
	}
}

// Candles has only minutes, the one that is forming included.
func (s *script) Candles(_ context.Context, symbol market.Symbol, tf market.Timeframe, from, to market.Time) (candles []market.Bar, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.candles++
	if s.pollErr != nil {
		return nil, s.pollErr
	}
	if tf != market.Minute1 {
		return nil, feed.ErrNoCandles
	}
	for ; from < min(to, s.stamp()); from = from.Add(time.Minute) {
		candles = append(candles, market.Bar{Symbol: symbol, Timeframe: tf, Start: from, End: from.Add(time.Minute)})
	}
	return candles, nil
}

// trade trades 10 of a symbol, and streams that if the socket works.
func (s *script) trade(symbol market.Symbol) {
	var u feed.Update
	s.with(func() {
		s.totals[symbol] += 10
		s.tradedAt[symbol] = s.stamp()
		if !s.traits.ByTrade {
			u.Ticks = []feed.Tick{s.tick(symbol)}
			return
		}
		id := len(s.trades) + 1
		u.Trades = []feed.Trade{{Number: uint64(id), Trade: market.Trade{
			Symbol: symbol, Time: s.stamp(), ID: fmt.Sprint(id), Price: market.Int(100), Size: market.Int(10),
		}}}
		s.trades = append(s.trades, u.Trades...)
	})
	s.stream(symbol, &u)
}

func (s *script) stream(symbol market.Symbol, u *feed.Update) {
	deliver := func(*feed.Update) {}
	s.with(func() {
		if s.socket != nil && !s.socket.stalled && s.socket.subscribed[symbol] {
			deliver = s.socket.deliver
		}
	})
	deliver(u)
}

// tradeFor trades each symbol once a second.
func (s *script) tradeFor(span time.Duration, symbols ...market.Symbol) {
	for range span / time.Second {
		time.Sleep(time.Second)
		for _, symbol := range symbols {
			s.trade(symbol)
		}
	}
}

// drop ends the connection. Later dials fail with err, unless that is nil.
func (s *script) drop(err error) {
	s.with(func() {
		s.dialErr = err
		if s.socket != nil {
			close(s.socket.dropped)
		}
	})
	synctest.Wait()
}

func (s *script) subscribed() (symbols []market.Symbol) {
	s.with(func() {
		if s.socket != nil {
			symbols = slices.Sorted(maps.Keys(s.socket.subscribed))
		}
	})
	return symbols
}

func (s *script) dialledAt() (seconds []int) {
	s.with(func() {
		for _, at := range s.dials {
			seconds = append(seconds, int(at.Seconds()))
		}
	})
	return seconds
}

func (s *script) polled() (polls []scriptPoll) {
	s.with(func() { polls = s.polls })
	return polls
}
