package cluster

import (
	"context"
	"crypto/rand"
	"log/slog"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/feed/wake"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/serve/hub"
	"github.com/tickmux/tickmux/internal/serve/server"
	"github.com/tickmux/tickmux/market"
)

const (
	// inboxSize bounds the messages that wait to be decoded. Past it NATS drops
	// new ones and reports that, and they are treated like any other loss.
	inboxSize = 1 << 16

	messagesPerBatch = 1024
)

var _ hub.Remote = (*Edge)(nil)

// Edge is one market of the source gateway, as a feed.Source and a hub.Past.
type Edge struct {
	nc    *nats.Conn
	info  feed.Info
	name  string // of its leases; new for each process
	log   *slog.Logger
	inbox chan *nats.Msg

	changed chan struct{} // there are claims to send
	behind  chan struct{} // there is a hole to fill

	asked     chan struct{} // closed by askedOnce
	askedOnce func()

	// publishing keeps batches in the order in which they were taken, and
	// calls to the sink apart. It is taken before mu.
	publishing sync.Mutex
	batch      feed.Batch

	mu       sync.Mutex
	lookedUp map[market.Symbol]lookedUp // at most one for each instrument
	hours    map[calendar.Market]*hours
	horizons horizons
	symbols  map[market.Symbol]*remote
	stats    []feed.Stats
	missed   uint64 // messages that NATS did not bring
	silences int    // renewals in a row that had no answer
	origin   server.Origin

	// The source's clock read sourceTime when ours read sourceTimeAt.
	sourceTime   market.Time
	sourceTimeAt time.Time
}

// lookedUp is what the source said of a symbol before it was wanted.
type lookedUp struct {
	ends  series.Ends
	hours calendar.Market
}

// remote is a symbol that is wanted, or whose release the source has yet to hear of.
type remote struct {
	channels  feed.Channels
	lingering bool // it is wanted only for clients that have gone
	claimed   bool // the source has heard of those two as they are now
	data      *nats.Subscription
	sequence  uint64 // of the latest message
	seen      uint64 // the same, but it stops at a lost message; see hub.Claim
	quote     market.Quote

	// ends is how far each series is published here, and known how far it goes
	// at the source.
	ends, known series.Ends
	gapEnds     series.Ends // of the last gap published in each series

	// level is when each series was last known to lack nothing, so no entry that
	// it lacks now is older.
	level    [series.Timeframes]time.Time
	compared time.Time // when the source last said where they end

	// As of the last report that found nothing lacking here.
	complete market.Time
	vouched  time.Time // when that came, or else when the symbol was wanted

	firstHorizon market.Time // the first that it fell short of
}

// NewEdge returns the market that info names. The source enforces its capacity.
func NewEdge(nc *nats.Conn, info feed.Info, log *slog.Logger) *Edge {
	asked := make(chan struct{})
	return &Edge{
		nc: nc, info: info, name: rand.Text(), log: log, inbox: make(chan *nats.Msg, inboxSize),
		changed: make(chan struct{}, 1), behind: make(chan struct{}, 1),
		asked: asked, askedOnce: sync.OnceFunc(func() { close(asked) }),
		lookedUp: map[market.Symbol]lookedUp{}, symbols: map[market.Symbol]*remote{}, hours: map[calendar.Market]*hours{},
		horizons: horizons{heard: market.TimeOf(time.Now()), heardAt: time.Now()},
	}
}

// Info implements feed.Source.
func (e *Edge) Info() feed.Info { return e.info }

// Want implements feed.Source.
func (e *Edge) Want(changes []feed.Interest) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, c := range changes {
		r := e.symbols[c.Symbol]
		if r == nil {
			r = &remote{}
			e.symbols[c.Symbol] = r
		}
		if r.channels == 0 {
			r.ends = e.lookedUp[c.Symbol].ends
			r.gapEnds = series.Ends{}
			r.quote = market.Quote{}
			r.sequence = 0
			r.complete = 0
			r.vouched = time.Now()
			r.firstHorizon = 0
		}
		r.channels = c.Channels
		r.lingering = c.Lingering
		r.claimed = false
		r.seen = 0
	}
	wake.Up(e.changed)
}

// Run implements feed.Source. It leaves its leases to expire, so that the source
// keeps recording through a restart.
func (e *Edge) Run(ctx context.Context, sink feed.Sink) {
	if reports, err := e.nc.ChanSubscribe(reportSubject+e.info.Name, e.inbox); err == nil { // it fails only on a closed connection
		defer func() { _ = reports.Unsubscribe() }()
	}
	var parts sync.WaitGroup
	defer parts.Wait()
	parts.Go(func() { e.keepLeases(ctx, sink) })
	parts.Go(func() { e.fillHoles(ctx, sink) })
	seconds := time.Tick(time.Second)
	for {
		select {
		case <-seconds:
			e.publish(sink, e.advanceUnheard)
		case msg := <-e.inbox:
			e.receive(sink, msg)
		case <-ctx.Done():
			return
		}
	}
}

// receive publishes a message with those that wait behind it.
func (e *Edge) receive(sink feed.Sink, msg *nats.Msg) {
	messages := make([]message, 1+min(len(e.inbox), messagesPerBatch))
	for i := range messages {
		if i > 0 {
			msg = <-e.inbox
		}
		if err := json.Unmarshal(msg.Data, &messages[i]); err != nil {
			e.log.Warn("unreadable message from NATS", "subject", msg.Subject, "err", err)
			messages[i] = message{}
		}
	}
	e.publish(sink, func() (losses []feed.Loss) {
		for _, m := range messages {
			if m.Report != nil && e.fromKnownSource(m.stamp) {
				e.takeReport(m.Report)
			}
			r := e.symbols[m.Symbol]
			if r == nil || r.channels == 0 || !e.fromKnownSource(m.stamp) {
				continue
			}
			if m.Entry != nil {
				m.Entry.Overdue = e.delayed(m.stamp)
			}
			e.take(r, &m.Mirrored)
			if m.Loss != nil {
				losses = append(losses, *m.Loss)
			}
		}
		return losses
	})
}

func (e *Edge) take(r *remote, m *hub.Mirrored) {
	if entry := m.Entry; entry != nil {
		if end := r.ends[entry.Timeframe]; m.Previous == 0 && 0 < end && end < entry.Start {
			// The source has lost its whole recording, so it knows of no gap.
			gap := market.Gap{Symbol: m.Symbol, Timeframe: entry.Timeframe, Start: end, End: entry.Start, Reason: market.GapRestart}
			e.extend(r, series.OfGap(gap), 0)
		}
		e.extend(r, *entry, m.Previous)
	}
	// A source that restarts counts anew, from a State.
	if m.Sequence <= r.sequence && !m.State {
		return // overtaken, and counted as lost then
	}
	if r.sequence != 0 && m.Sequence > r.sequence+1 {
		e.missed += m.Sequence - r.sequence - 1
		e.batch.Lacking = append(e.batch.Lacking, m.Symbol)
	}
	r.sequence = m.Sequence
	if m.State || r.seen != 0 && m.Sequence == r.seen+1 {
		r.seen = m.Sequence
	}
	if m.Quote != nil && *m.Quote != r.quote {
		r.quote = *m.Quote
		e.batch.Quotes = append(e.batch.Quotes, *m.Quote)
	}
	if m.Trade != nil {
		e.batch.Trades = append(e.batch.Trades, *m.Trade)
	}
	if m.Book != nil {
		e.batch.Books = append(e.batch.Books, *m.Book)
	}
}

// extend publishes an entry if it is the next of its series. Given the end of
// the entry before it at the source:
//
//   - previous is later than ours: NATS lost an entry, which must be fetched first.
//   - previous is earlier: a crash of the source lost ours, and this gap says so.
func (e *Edge) extend(r *remote, entry series.Entry, previous market.Time) {
	tf := entry.Timeframe
	r.known[tf] = max(r.known[tf], entry.End)
	if previous > r.ends[tf] {
		wake.Up(e.behind)
		return
	}
	if entry.End <= r.ends[tf] {
		return
	}
	if entry.IsGap() {
		// The source does not know of a gap that was made here, or that it lost in a crash.
		if entry.Start < r.gapEnds[tf] {
			entry.Start = r.gapEnds[tf]
			entry.Volume = market.Decimal{}
			entry.VolumeUnknown = true
		}
		r.gapEnds[tf] = entry.End
	}
	r.ends[tf] = entry.End
	e.batch.Entries = append(e.batch.Entries, entry)
}

// publish runs fill under mu, then delivers what it put in the batch and the
// losses that it returned.
func (e *Edge) publish(sink feed.Sink, fill func() []feed.Loss) {
	e.publishing.Lock()
	defer e.publishing.Unlock()
	e.mu.Lock()
	losses := fill()
	e.mu.Unlock()
	sink.Publish(&e.batch)
	e.batch.Reset()
	for _, loss := range losses {
		sink.Drop(loss.Symbol, loss.Channels, loss.Why)
	}
}
