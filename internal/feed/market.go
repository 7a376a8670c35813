package feed

import (
	"context"
	"iter"
	"log/slog"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickmux/tickmux/internal/feed/bars"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/feed/wake"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

const (
	// checkEvery is how often the credential, the calendar and the socket's
	// deadlines are looked at, unless the feed is idle and needs no login.
	checkEvery = time.Second

	// idleCheckEvery takes its place for a good login that nothing uses.
	idleCheckEvery = 5 * time.Second

	// suspendMin is how much time must go missing to count as a suspend.
	suspendMin = 10 * time.Second

	// briefSuspendMin counts as one only while no socket delivers. The estimate of the
	// venue's time is then behind by that much, and no stamp comes to correct it.
	briefSuspendMin = time.Second

	// exactGrace replaces a longer grace at a venue whose stamps are exact.
	exactGrace = 250 * time.Millisecond

	never = time.Duration(math.MaxInt64)
)

// Recording is what earlier runs published.
type Recording interface {
	// State returns where a symbol's series stand, or zero values.
	State(symbol market.Symbol) (series.Mark, series.Ends)

	// Feeder returns the venue that last fed a symbol, or "" if none of the market's did.
	Feeder(symbol market.Symbol) string

	// Read yields the entries with after < End <= until, oldest first.
	Read(ctx context.Context, symbol market.Symbol, tf market.Timeframe, after, until market.Time) iter.Seq2[series.Entry, error]

	// PowerCut returns about when the last run's machine went down under it, or 0 if it did not.
	PowerCut() market.Time

	// SetAsideAfter takes out all that is dated later than cutoff.
	SetAsideAfter(ctx context.Context, cutoff market.Time) error
}

// Options configure a Market. The zero value works.
type Options struct {
	Recording  Recording     // nil starts every symbol afresh
	Grace      time.Duration // how long a bar waits past its end for ticks
	LocalClock bool          // place ticks by arrival rather than by the venue's stamps
	Jitter     float64       // the share by which a wait after a failure varies at random
	Log        *slog.Logger
	Now        func() time.Time // the wall clock; time.Now if nil
}

// Market is the Source for the venues of one market. A symbol has one series,
// whichever of them feeds it.
//
// Whoever has news takes mu, applies it and publishes, so a tick reaches the
// Sink on the goroutine that read it. Run's own loop only tends the timers.
type Market struct {
	info     Info
	accounts []*account // in order of preference
	calendar *calendar.Calendar
	intake   intake
	opts     Options
	log      *slog.Logger
	started  time.Time
	wake     chan struct{}
	workers  sync.WaitGroup
	healer   healer

	// The Sink's owner calls Want and Stats, so these two never wait for mu.
	wantMu   sync.Mutex
	wants    []Interest // not yet applied, in order
	overview atomic.Pointer[[]Stats]

	mu            sync.Mutex
	sink          Sink // nil unless Run is running
	timer         *time.Timer
	wakeAt        time.Duration // when timer fires, as an Instant's Mono; never if it is stopped
	checkedAt     time.Time     // when the checks of every second were last made
	wall          time.Time     // the latest reading of the wall clock
	instant       bars.Instant  // the same, with the monotonic one
	builder       *bars.Builder
	tick          bars.Tick // the one that is being applied; a field, so that it is copied once
	held          map[market.Symbol]*holding
	sessions      sessions                     // of the held symbols
	listings      map[market.Symbol][]listing  // of the symbols that were looked up, by account
	pasts         map[market.Symbol]*bars.Past // of recorded symbols that were looked up and are not held yet
	latest        latest
	routing       routing
	watches       map[*calendar.Schedule]*hoursWatch
	overviewStale bool
}

// NewMarket returns the Source for a market's venues, given in order of preference.
// There is at least one, and they agree on Traits.Calendar and Traits.ByTrade.
func NewMarket(name string, venues []Venue, opts Options) *Market {
	traits := venues[0].Traits()
	if opts.Log == nil {
		opts.Log = slog.New(slog.DiscardHandler)
	}
	log := opts.Log.With("market", name)
	m := &Market{
		calendar: traits.Calendar, opts: opts, log: log, started: time.Now(),
		wake: make(chan struct{}, 1), wakeAt: never, healer: healer{turn: make(chan struct{}, 1)},
		held:     map[market.Symbol]*holding{},
		sessions: sessions{},
		listings: map[market.Symbol][]listing{},
		pasts:    map[market.Symbol]*bars.Past{},
		latest:   latest{ends: map[market.Symbol]*series.Ends{}},
		watches:  map[*calendar.Schedule]*hoursWatch{},
	}
	m.intake = byTotal{m}
	if traits.ByTrade {
		m.intake = byTrade{m}
		opts.Grace = min(opts.Grace, exactGrace)
	}
	m.builder = bars.New(bars.Options{
		Calendar: traits.Calendar, Grace: opts.Grace, LocalClock: opts.LocalClock, ByTrade: traits.ByTrade,
		Streams: len(venues), Progress: true,
		Warn: func(message string) { log.Warn(message) },
	})
	for i, venue := range venues {
		m.accounts = append(m.accounts, newAccount(m, i, venue))
	}
	m.info = pool(name, m.accounts)
	m.overview.Store(new(make([]Stats, len(venues))))
	return m
}

// pool describes the accounts as one Source.
func pool(name string, accounts []*account) Info {
	info := Info{Name: name, FreeBooks: true}
	unlimited := false
	for _, a := range accounts {
		info.Venues = append(info.Venues, a.traits.Name)
		info.Capacity += a.traits.Capacity
		info.FreeBooks = info.FreeBooks && a.traits.FreeBooks
		unlimited = unlimited || a.traits.Capacity == 0
		for _, exchange := range a.traits.Exchanges {
			if !slices.Contains(info.Exchanges, exchange) {
				info.Exchanges = append(info.Exchanges, exchange)
			}
		}
	}
	if unlimited {
		info.Capacity = 0
	}
	return info
}

// Info implements Source.
func (m *Market) Info() Info { return m.info }

// Calendar returns the market's trading hours.
func (m *Market) Calendar() *calendar.Calendar { return m.calendar }

// Run implements Source. It may be called once.
func (m *Market) Run(ctx context.Context, sink Sink) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	m.mu.Lock()
	m.sink = sink
	m.timer = timer
	m.mu.Unlock()
	var readAt time.Time
	for ctx.Err() == nil {
		var credentials []Credential
		if now := time.Now(); now.Sub(readAt) >= checkEvery {
			readAt = now
			credentials = m.readCredentials()
		}
		m.tend(ctx, credentials, readAt)
		select {
		case <-timer.C:
		case <-m.wake:
			readAt = time.Time{}
		case <-ctx.Done():
		}
	}
	m.workers.Wait()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.readClocks()
	m.applyWants()
	for _, h := range m.held {
		m.intake.abandonCatchUp(h)
	}
	m.builder.Close(m.instant)
	m.publish()
	m.sink = nil
}

// readCredentials may read files, so it is called without the lock.
func (m *Market) readCredentials() (credentials []Credential) {
	for _, a := range m.accounts {
		credentials = append(credentials, a.venue.Credential())
	}
	return credentials
}

// tend does whatever is due and sets the timer for the next time. The
// credentials were last read at readAt, and are nil unless that was just now.
func (m *Market) tend(ctx context.Context, credentials []Credential, readAt time.Time) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if ctx.Err() != nil {
		return // a connection that ended with ctx is no outage
	}
	now := m.readClocks()
	m.applyWants()
	for i, credential := range credentials {
		m.accounts[i].useCredential(credential)
	}
	m.reroute(now)
	if now.Sub(m.checkedAt) >= checkEvery {
		m.checkedAt = now
		m.check(ctx, now)
	}
	m.tendStatusCalls(ctx, now)
	for _, a := range m.accounts {
		a.tend(ctx, now)
	}
	m.reroute(now) // a socket may just have been given up
	m.builder.Advance(m.instant)
	m.report()
	m.publish()
	m.setTimer(now, readAt)
}

// check does what is due once a second.
func (m *Market) check(ctx context.Context, now time.Time) {
	m.watchHours(ctx)
	m.overviewStale = true
	if len(m.accounts) == 1 {
		return
	}
	m.leaveMute(now)
	for _, a := range m.accounts {
		m.relist(ctx, a, now)
	}
}

func (m *Market) setTimer(now, readAt time.Time) {
	m.timer.Stop()
	m.wakeAt = never
	for _, a := range m.accounts {
		switch {
		case len(m.held) > 0, a.socket.conn != nil, a.restProblem() != "":
			m.wakeBy(readAt.Sub(m.started) + checkEvery)
		case a.login.Remedy != "": // it has a login, which may lapse
			m.wakeBy(readAt.Sub(m.started) + idleCheckEvery)
		}
		for _, due := range a.deadlines() {
			if due.After(now) {
				m.wakeBy(due.Sub(m.started))
			}
		}
	}
	m.wakeForBars()
}

func (m *Market) wakeBy(mono time.Duration) {
	if mono < m.wakeAt {
		m.wakeAt = mono
		m.timer.Reset(mono - time.Since(m.started))
	}
}

func (m *Market) wakeForBars() {
	if wait, due := m.builder.Next(m.instant); due {
		// The builder counts whole milliseconds, so a shorter wait could spin.
		m.wakeBy(m.instant.Mono + max(wait, time.Millisecond))
	}
}

// readClocks comes first whenever mu is taken to apply news, so that nothing
// from after a suspend is mistaken for the next moment of an unbroken feed. In
// a suspend either monotonic time stands still or the timer is long overdue.
func (m *Market) readClocks() time.Time {
	now, before := time.Now(), m.instant
	m.wall = m.wallAt(now)
	m.instant = bars.Instant{Wall: market.TimeOf(m.wall), Mono: now.Sub(m.started)}
	if before.Wall == 0 {
		return now
	}
	uncounted := m.instant.Wall.Sub(before.Wall) - (m.instant.Mono - before.Mono)
	missing := max(uncounted, m.instant.Mono-m.wakeAt)
	switch {
	case missing >= suspendMin:
		m.log.Warn("the machine slept or its clock jumped", "for", missing.Round(time.Second))
		m.suspend()
		for _, a := range m.accounts {
			a.startOver()
		}
		m.wakeAt = never
	case uncounted >= briefSuspendMin && !m.isStreaming():
		m.suspend()
	}
	return now
}

// wallAt returns the wall clock's reading, given the machine's.
func (m *Market) wallAt(now time.Time) time.Time {
	if m.opts.Now != nil {
		return m.opts.Now()
	}
	return now
}

// suspend forgets the venue's time, and all that was delivered by it.
func (m *Market) suspend() {
	m.builder.Suspend(m.instant)
	for _, a := range m.accounts {
		m.forgetDeliveries(a)
		a.endPolls()
	}
	wake.Up(m.wake)
}

// isStreaming reports whether any socket has been delivering, so that its stamps keep the clock.
func (m *Market) isStreaming() bool {
	return slices.ContainsFunc(m.accounts, func(a *account) bool {
		return a.socket.conn != nil && !a.socket.conn.liveSince.IsZero() && len(a.subscriptions) > 0
	})
}
