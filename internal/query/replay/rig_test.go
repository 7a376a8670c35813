package replay_test

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/query"
	"github.com/tickmux/tickmux/internal/query/listing"
	"github.com/tickmux/tickmux/internal/query/replay"
	"github.com/tickmux/tickmux/internal/serve/server"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/internal/testkit/memnet"
	"github.com/tickmux/tickmux/internal/testkit/wiretest"
	"github.com/tickmux/tickmux/market"
)

const (
	a market.Symbol = "NSE.A-EQ"
	b market.Symbol = "NSE.B-EQ"
)

// zero is 10:00 in India on a trading day. The tests count seconds from it.
var zero = market.TimeOf(time.Date(2026, 12, 23, 4, 30, 0, 0, time.UTC))

func at(seconds float64) market.Time { return zero + market.Time(seconds*1000) }

func bar(symbol market.Symbol, tf market.Timeframe, end int) series.Entry {
	one := market.Int(1)
	b := market.Bar{Symbol: symbol, Timeframe: tf, End: at(float64(end)), Open: one, High: one, Low: one, Close: one, Volume: one}
	b.Start = b.End.Add(-tf.Duration())
	return series.Entry{Bar: b}
}

func bars(symbol market.Symbol, tf market.Timeframe, ends ...int) (entries []series.Entry) {
	for _, end := range ends {
		entries = append(entries, bar(symbol, tf, end))
	}
	return entries
}

// rig is a recording that a test fills, and then replays from its from.
type rig struct {
	*testing.T
	store *store.Store
	live  *store.Recording
	dir   string
	from  market.Time
	speed float64

	network *memnet.Network // nil until the replay is served
	serving sync.WaitGroup
	ctx     context.Context
}

func run(t *testing.T, opts store.Options, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(zero.UTC()))
		ctx, stop := context.WithCancel(t.Context())
		r := &rig{T: t, dir: t.TempDir(), from: zero, ctx: ctx}
		r.open(opts)
		defer r.serving.Wait()
		defer stop()
		test(r)
	})
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) open(opts store.Options) {
	var err error
	r.store, err = store.Open(r.dir, opts)
	r.check(err)
	r.live = r.store.Recording(feed.Info{Name: "NSE", Venues: []string{"first", "second"}, Exchanges: []string{"NSE"}})
}

func (r *rig) record(runs ...[]series.Entry) {
	for _, entries := range runs {
		r.live.Append(&feed.Batch{Entries: entries})
	}
}

func (r *rig) serve() {
	r.check(r.store.Close())
	providers, err := store.OpenAll(r.dir)
	r.check(err)
	log := slog.New(slog.DiscardHandler)
	recording := replay.New(replay.Options{
		Past: query.Offline(providers, calendar.Default().For, log), MarketOf: market.Symbol.Exchange, Listed: listing.Open(r.dir), Speed: r.speed, Log: log,
		Period: func(market.Symbol) (from, to market.Time) { return r.from, store.Forever },
	})
	r.network = memnet.New()
	l, err := r.network.Listen("replay:1")
	r.check(err)
	r.serving.Go(func() {
		server.New(recording, server.Options{MaxClients: 8, QueueFrames: 100, Log: log, Replay: true}).Serve(r.ctx, l)
	})
}

// client shows each frame as a short word.
type client struct {
	*wiretest.Peer
	*rig
	lastID int

	ahead bool
	steps []step // received, and not yet taken
	now   market.Time
}

type step struct {
	at    market.Time
	words []string
}

func (r *rig) connect(steps bool) *client {
	if r.network == nil {
		r.serve()
	}
	nc, err := r.network.Dial(r.ctx, "tcp", "replay:1")
	r.check(err)
	c := &client{Peer: wiretest.New(r.T, nc), rig: r}
	c.Send(`{"t":"hello","v":1,"steps":%v}`, steps)
	c.Expect(`"t":"welcome"`)
	return c
}

type frame struct {
	Type     string             `json:"t"`
	Symbol   market.Symbol      `json:"s"`
	TF       string             `json:"tf"`
	Start    market.Time        `json:"start"`
	End      market.Time        `json:"end"`
	At       market.Time        `json:"at"`
	More     bool               `json:"more"`
	Missing  []market.Symbol    `json:"missing"`
	Flags    []string           `json:"f"`
	Last     jsontext.Value     `json:"last"`
	Bids     [][]market.Decimal `json:"bids"`
	Quotes   []frame            `json:"quotes"`
	Rejected []wire.Rejection   `json:"rejected"`
	Code     string             `json:"code"`
}

func (f frame) String() string {
	name := strings.TrimSuffix(f.Symbol.Name(), "-EQ")
	end := fmt.Sprint(f.End.Sub(zero).Seconds())
	switch f.Type {
	case "bar":
		return name + f.TF + "@" + end + strings.Join(f.Flags, "")
	case "gap":
		return "gap" + name + "@" + end
	case "closed":
		return strings.TrimSuffix(fmt.Sprint("closed", f.TF, "@", end, f.Missing), "[]")
	case "tick", "quote":
		return fmt.Sprint(f.Type, name, "=", string(f.Last))
	case "book":
		return fmt.Sprint(f.Type, name, "=", f.Bids[0][0])
	case "unrecorded":
		return fmt.Sprint(f.Type, f.Start.Sub(zero).Seconds(), "-", end)
	case "snapshot":
		return strings.TrimSuffix(fmt.Sprint(f.Type, f.Quotes), "snapshot[]")
	case "ack":
		var codes []string
		for _, r := range f.Rejected {
			codes = append(codes, r.Channel+":"+r.Code)
		}
		return strings.Join(codes, " ")
	}
	return f.Type + f.Code
}

func (c *client) frame() frame { return wiretest.Decode[frame](c.T, c.Next()) }

// ask sends a request as a client library would, and returns its whole answer.
func (c *client) ask(kind, format string, args ...any) string {
	if len(c.steps) > 0 {
		c.Send(`{"t":"rewind","at":%d}`, c.now)
		c.steps = nil
	}
	c.lastID++
	c.Send(`{"t":%q,"id":%d,%s}`, kind, c.lastID, fmt.Sprintf(format, args...))
	c.Send(`{"t":"search","id":1000,"query":"A"}`)
	var words []string
	for f := c.frame(); f.Type != "search"; f = c.frame() {
		words = append(words, f.String())
	}
	return strings.Join(strings.Fields(strings.Join(words, " ")), " ")
}

// step returns the next step, or end for the last.
func (c *client) step() string {
	if len(c.steps) == 0 {
		c.Send(`{"t":"next","ahead":%v}`, c.ahead)
		c.readAnswer()
	}
	next := c.steps[0]
	c.steps = c.steps[1:]
	c.now = next.at
	return strings.Join(next.words, " ")
}

func (c *client) readAnswer() {
	var words []string
	for {
		f := c.frame()
		switch f.Type {
		case "bye":
			c.steps = append(c.steps, step{words: append(words, f.String())})
			return
		case "step":
			if f.Last != nil {
				words = append(words, end)
			}
			c.steps = append(c.steps, step{at: f.At, words: words})
			words = nil
			if !f.More {
				return
			}
		default:
			words = append(words, f.String())
		}
	}
}

func (c *client) expect(got, want string) {
	c.Helper()
	if got != want {
		c.Fatalf("got  %s\nwant %s", got, want)
	}
}

func (c *client) expectSteps(steps ...string) {
	c.Helper()
	for _, want := range steps {
		c.expect(c.step(), want)
	}
}
