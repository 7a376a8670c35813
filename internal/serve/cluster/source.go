package cluster

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/serve/hub"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

const (
	// outboxSize holds the bars of every timeframe that 5,000 symbols close at
	// once. Past it new messages are dropped and counted.
	outboxSize = 1 << 16

	// requestsAtOnce are answered, and as many wait. NATS drops and reports
	// the rest, and their edges ask again.
	requestsAtOnce = 256
)

// Source serves a hub to edges.
type Source struct {
	// Simulated tells edges that the prices are made up. Set it before Run.
	Simulated bool

	started time.Time
	nc      *nats.Conn
	log     *slog.Logger
	outbox  chan publication
	unsent  atomic.Uint64
}

// NewSource returns a Source that publishes on nc.
func NewSource(nc *nats.Conn, log *slog.Logger) *Source {
	return &Source{started: time.Now(), nc: nc, log: log, outbox: make(chan publication, outboxSize)}
}

type publication struct {
	market string // whose subject it goes to, if it is a report
	message
}

// Mirror implements hub.Edges.
func (s *Source) Mirror(m hub.Mirrored) { s.post(publication{message: message{Mirrored: m}}) }

// Report implements hub.Edges.
func (s *Source) Report(r hub.Report) {
	var parts []*report
	for symbols := range slices.Chunk(r.Symbols, symbolsPerReport) {
		parts = append(parts, &report{Symbols: symbols, Early: r.Horizon == 0})
	}
	last := parts[len(parts)-1]
	last.Horizon = r.Horizon
	for m, days := range r.Days {
		hours := marketDays{Market: m}
		for _, d := range days {
			hours.Days = append(hours.Days, dayOf(d))
		}
		last.Hours = append(last.Hours, hours)
	}
	for _, part := range parts {
		s.post(publication{market: r.Market, message: message{Report: part}})
	}
}

func (s *Source) post(p publication) {
	p.stamp = s.stamp()
	select {
	case s.outbox <- p:
	default:
		s.unsent.Add(1)
	}
}

// Run serves h, which has the given upstreams, until ctx ends.
func (s *Source) Run(ctx context.Context, h *hub.Hub, upstreams []hub.Upstream) {
	requests := make(chan *nats.Msg, requestsAtOnce)
	asks, err := s.nc.ChanSubscribe(askSubject, requests)
	if err != nil {
		s.log.Error("cannot serve edges", "err", err)
		return
	}
	var publishing sync.WaitGroup
	defer publishing.Wait()
	publishing.Go(func() { s.publish(ctx) })
	var answering errgroup.Group
	answering.SetLimit(requestsAtOnce)
	for expiry := time.Tick(renewEvery); ; {
		select {
		case msg := <-requests:
			answering.Go(func() error {
				if a := answer(ctx, h, upstreams, msg.Data); ctx.Err() == nil {
					s.respond(msg, a)
				}
				return nil
			})
		case <-expiry:
			h.ExpireLeases(leaseLife)
			if n := s.unsent.Swap(0); n > 0 {
				s.log.Warn("messages did not reach NATS; edges will fetch the bars among them", "count", n)
			}
		case <-ctx.Done():
			_ = asks.Unsubscribe() // fails only if the connection is closed
			_ = answering.Wait()
			return
		}
	}
}

// respond leaves failures to the edge, which asks again if it hears nothing.
func (s *Source) respond(request *nats.Msg, a reply) {
	a.stamp = s.stamp()
	body, err := json.Marshal(a)
	if err == nil {
		err = request.Respond(body)
	}
	if errors.Is(err, nats.ErrMaxPayload) { // asking again cannot mend this
		s.log.Error("a reply to an edge is too large: set max_payload to 1MB or more on the NATS servers", "bytes", len(body))
	}
}

// publish empties the outbox once more when ctx ends, for the hub's last bars.
func (s *Source) publish(ctx context.Context) {
	for ctx.Err() == nil || len(s.outbox) > 0 {
		select {
		case p := <-s.outbox:
			if err := s.send(&p); err != nil {
				s.unsent.Add(1)
			}
		case <-ctx.Done():
		}
	}
}

func (s *Source) send(p *publication) error {
	body, err := json.Marshal(&p.message)
	if err != nil {
		return err
	}
	if p.Report != nil {
		return s.nc.Publish(reportSubject+p.market, body)
	}
	return s.nc.Publish(subjectOf(p.Symbol), body)
}

func answer(ctx context.Context, h *hub.Hub, upstreams []hub.Upstream, body []byte) (a reply) {
	err := a.fill(ctx, h, upstreams, body)
	if refusal, ok := errors.AsType[*feed.Refusal](err); ok {
		a.Refusal = refusal
	} else if err != nil {
		a.Refusal = &feed.Refusal{Code: feed.Unavailable, Reason: err.Error()}
	}
	return a
}

func (a *reply) fill(ctx context.Context, h *hub.Hub, upstreams []hub.Upstream, body []byte) (err error) {
	var r request
	if err := json.Unmarshal(body, &r); err != nil {
		return err
	}
	i := slices.IndexFunc(upstreams, func(u hub.Upstream) bool { return u.Source.Info().Name == r.Market })
	if i < 0 {
		return &feed.Refusal{Code: feed.Unsupported, Reason: "the source gateway is not set up for " + r.Market}
	}
	switch u := upstreams[i]; {
	case r.Lease != nil:
		a.Leased = h.Lease(ctx, r.Lease.Edge, r.Lease.Claims)
		a.Statuses = h.Statuses(r.Market)
		a.Stats = narrowed(u.Source.Stats(), r.Lease.Claims)
	case r.Past != nil:
		err = a.page(ctx, u.Past, *r.Past)
	case r.Absences != nil:
		err = a.absences(ctx, u.Past, *r.Absences)
	case r.Days != nil:
		a.Days = daysOf(u.Hours(r.Days.Symbol), *r.Days)
	case r.Lookup != nil:
		a.Found = make([]feed.Instrument, 1)
		a.Found[0], err = u.Source.Lookup(ctx, *r.Lookup)
		a.Hours = u.Hours(*r.Lookup).Market()
	case r.Search != nil:
		a.Found, err = u.Source.Search(ctx, r.Search.Query, r.Search.Limit)
	default:
		err = a.fillFromCatalog(ctx, u, r)
	}
	return err
}

func (a *reply) absences(ctx context.Context, past hub.Past, r spanRequest) error {
	if _, err := market.ParseSymbol(string(r.Symbol)); err != nil {
		return err
	}
	all, err := past.Absences(ctx, r.Symbol, r.After, r.Until)
	slices.SortFunc(all, func(a, b series.Absence) int { return cmp.Compare(a.Until, b.Until) })
	a.Absences = all[:min(len(all), entriesPerReply)]
	a.More = len(all) > entriesPerReply
	return err
}

func (a *reply) page(ctx context.Context, past hub.Past, r pastRequest) (err error) {
	if _, err := market.ParseSymbol(string(r.Symbol)); err != nil {
		return err
	}
	if r.Last > 0 {
		a.Entries, a.Short, err = past.Last(ctx, series.Recent{
			Symbol: r.Symbol, Timeframe: r.Timeframe, Bars: min(r.Last, wire.MaxHistory), SessionOnly: r.Session, Until: r.Until, Also: r.Also,
		})
		a.Entries = slices.DeleteFunc(a.Entries, func(e series.Entry) bool { return e.End <= r.After })
	} else {
		for e, failure := range past.After(ctx, r.Symbol, r.Timeframe, r.After) {
			err = failure
			if err != nil || len(a.Entries) > entriesPerReply {
				break
			}
			a.Entries = append(a.Entries, e)
		}
	}
	if len(a.Entries) > entriesPerReply {
		a.Entries = a.Entries[:entriesPerReply]
		a.More = true
		return nil // the last page meets any error again
	}
	return err
}
