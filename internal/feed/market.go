package feed

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tickmux/tickmux/internal/feed/bars"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

const (
	// checkEvery is how often the credential, the calendar and the socket's
	// deadlines are looked at, unless the feed is idle and needs no login.
	checkEvery = time.Second

	// sleepMin is how much time must go missing to count as a suspend.
	sleepMin = 10 * time.Second

	// napMin is the same for the venue's clock alone, while no stream corrects it.
	napMin = time.Second

	// exactGrace replaces a longer grace at a venue whose stamps are exact.
	exactGrace = 250 * time.Millisecond
)

// Recording is what earlier runs published.
type Recording interface {
	// State returns where a symbol's series stand, or zero values.
	State(symbol market.Symbol) (series.Mark, series.Ends)

	// Read yields the entries with after < End <= until, oldest first.
	Read(ctx context.Context, symbol market.Symbol, tf market.Timeframe, after, until market.Time) iter.Seq2[series.Entry, error]

	// SetAsideAfter takes out all that is dated later than cutoff.
	SetAsideAfter(ctx context.Context, cutoff market.Time) error
}

// Options configure a Market. The zero value works.
type Options struct {
	Recording  Recording     // nil starts every symbol afresh
	Grace      time.Duration // how long a bar waits past its end for ticks
	LocalClock bool          // place ticks by arrival rather than by the venue's stamps
	Log        *slog.Logger
	Now        func() time.Time // the wall clock; time.Now if nil
}

// Market is the Source for a Venue. It keeps the socket up, polls while that
// fails, and builds bars from whichever is delivering.
//
// Whoever has news takes mu, applies it and publishes, so a tick reaches the
// Sink on the goroutine that read it. Run's own loop only tends the timers.
type Market struct {
	name    string
	venue   Venue
	traits  Traits
	opts    Options
	log     *slog.Logger
	started time.Time
	wake    chan struct{}
	workers sync.WaitGroup
	healer  healer

	// The Sink's owner calls Want and Stats, so these two never wait for mu.
	wantMu sync.Mutex
	wants  []Interest // not yet applied, in order
	counts struct{ ticks, late, setAside, reconnects, lastTick atomic.Uint64 }

	mu        sync.Mutex
	sink      Sink // nil unless Run is running
	timer     *time.Timer
	wakeAt    time.Time    // when timer fires; zero if it is stopped
	wall      time.Time    // the latest reading of the wall clock
	instant   bars.Instant // the same, with the monotonic one
	builder   *bars.Builder
	batch     Batch
	held      map[market.Symbol]*holding
	pasts     map[market.Symbol]*bars.Past // of recorded symbols that were looked up and are not held yet
	schedules map[*calendar.Schedule]int   // how many held symbols follow each
	latest    latest
	login     login
	socket    socket
	poller    poller
	hours     hoursWatch
	status    Status
}

// NewMarket returns the Source for a market's venues, given in order of preference.
func NewMarket(name string, venues []Venue, opts Options) *Market {
	venue := venues[0]
	traits := venue.Traits()
	if opts.Now == nil {
		opts.Now = time.Now
	}
	if traits.ByTrade {
		opts.Grace = min(opts.Grace, exactGrace)
	}
	log := cmp.Or(opts.Log, slog.New(slog.DiscardHandler)).With("venue", traits.Name)
	return &Market{
		name:  name,
		venue: venue, traits: traits, opts: opts, log: log, started: time.Now(),
		wake: make(chan struct{}, 1), healer: healer{turn: make(chan struct{}, 1)},
		builder: bars.New(bars.Options{
			Calendar: traits.Calendar, Grace: opts.Grace, LocalClock: opts.LocalClock, ByTrade: traits.ByTrade,
			Progress: true,
			Warn:     func(message string) { log.Warn(message) },
		}),
		held:      map[market.Symbol]*holding{},
		pasts:     map[market.Symbol]*bars.Past{},
		schedules: map[*calendar.Schedule]int{},
		latest:    latest{ends: map[market.Symbol]*series.Ends{}},
		poller:    poller{sampled: map[market.Symbol]bool{}},
		hours:     hoursWatch{markets: map[*calendar.Schedule]*marketWatch{}},
		status:    Status{State: Idle},
	}
}

// Info implements Source.
func (r *Market) Info() Info {
	info := r.traits.Info
	info.Venues = []string{info.Name}
	info.Name = r.name
	return info
}

// Calendar returns the venue's trading hours.
func (r *Market) Calendar() *calendar.Calendar { return r.traits.Calendar }

// Search implements Source.
func (r *Market) Search(ctx context.Context, query string, limit int) ([]Instrument, error) {
	return r.venue.Search(ctx, query, limit)
}

// Stats implements Source.
func (r *Market) Stats() []Stats {
	stats := Stats{
		Venue: r.traits.Name,
		Ticks: r.counts.ticks.Load(), LateTicks: r.counts.late.Load(), SetAside: r.counts.setAside.Load(),
		Reconnects: r.counts.reconnects.Load(), LastTick: market.Time(r.counts.lastTick.Load()),
	}
	limits, left := r.traits.Budget.Limits(), r.traits.Budget.Left()
	for _, q := range []Quota{
		{Per: "second", Limit: limits.PerSecond, Left: left.PerSecond},
		{Per: "minute", Limit: limits.PerMinute, Left: left.PerMinute},
		{Per: "day", Limit: limits.PerDay, Left: left.PerDay},
	} {
		if q.Limit > 0 {
			stats.Quota = append(stats.Quota, q)
		}
	}
	if now := r.opts.Now(); !r.traits.Calendar.Covers(market.TimeOf(now)) {
		stats.Warnings = append(stats.Warnings, fmt.Sprintf(
			"the calendar has only the fixed-date holidays of %d: list the others in %s.calendar_file", now.In(calendar.IST()).Year(), r.traits.Name))
	}
	return []Stats{stats}
}

// Run implements Source. It may be called once.
func (r *Market) Run(ctx context.Context, sink Sink) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	r.mu.Lock()
	r.sink = sink
	r.timer = timer
	r.mu.Unlock()
	for ctx.Err() == nil {
		r.tend(ctx, r.venue.Credential())
		select {
		case <-timer.C:
		case <-r.wake:
		case <-ctx.Done():
		}
	}
	r.workers.Wait()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.readClocks()
	r.applyWants()
	for _, h := range r.held {
		r.abandonCatchUp(h)
	}
	r.builder.Close(r.instant)
	r.publish()
	r.sink = nil
}

// tend does whatever is due and sets the timer for the next time.
func (r *Market) tend(ctx context.Context, credential Credential) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if ctx.Err() != nil {
		return // a connection that ended with ctx is no outage
	}
	now := r.readClocks()
	r.applyWants()
	r.useCredential(credential)
	r.tendHours(ctx, now)
	r.tendSocket(ctx, now)
	r.tendPoller(ctx, now)
	r.builder.Advance(r.instant)
	r.report()
	r.publish()

	r.timer.Stop()
	r.wakeAt = time.Time{}
	if len(r.held) > 0 || r.socket.conn != nil || r.login.Remedy != "" {
		r.wakeBy(now.Add(checkEvery))
	}
	for _, due := range []time.Time{r.socket.redialAt, r.poller.nextAt, r.poller.retry.at} {
		if due.After(now) {
			r.wakeBy(due)
		}
	}
	r.wakeForBars(now)
}

func (r *Market) wakeBy(t time.Time) {
	if r.wakeAt.IsZero() || t.Before(r.wakeAt) {
		r.wakeAt = t
		r.timer.Reset(time.Until(t))
	}
}

func (r *Market) wakeForBars(now time.Time) {
	if wait, due := r.builder.Next(r.instant); due {
		// The builder counts whole milliseconds, so a shorter wait could spin.
		r.wakeBy(now.Add(max(wait, time.Millisecond)))
	}
}

// readClocks comes first whenever mu is taken to apply news, so that nothing
// from after a suspend is mistaken for the next moment of an unbroken feed. In
// a suspend either monotonic time stands still or the timer is long overdue.
func (r *Market) readClocks() time.Time {
	now, before := time.Now(), r.instant
	r.wall = r.opts.Now()
	r.instant = bars.Instant{Wall: market.TimeOf(r.wall), Mono: now.Sub(r.started)}
	missing := r.instant.Wall.Sub(before.Wall) - (r.instant.Mono - before.Mono)
	napped := missing >= napMin && (r.socket.conn == nil || r.socket.conn.liveSince.IsZero() || len(r.held) == 0)
	if !r.wakeAt.IsZero() {
		missing = max(missing, now.Sub(r.wakeAt))
	}
	if before.Wall != 0 && missing >= sleepMin {
		r.log.Warn("the machine slept or its clock jumped", "for", missing.Round(time.Second))
		r.builder.Suspend(r.instant)
		r.stopPoll()
		r.startOver()
		r.wakeAt = time.Time{}
		signal(r.wake)
	} else if before.Wall != 0 && napped {
		r.builder.Suspend(r.instant)
		r.stopPoll()
		signal(r.wake)
	}
	return now
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
