// Package geminitest is a simulated Gemini exchange to test trading programs on.
//
// An [Exchange] speaks the venue's WebSocket and REST protocols, so it
// works with any client. It checks credentials, matches the orders of one
// account against its book, and fails on demand. The market moves only when it
// is told to: by hand with [Exchange.Trade] and [Exchange.SetLevels], or from a
// seed with [Exchange.Step] and [Exchange.Run].
//
// All methods may run concurrently. Symbols may be in either letter case; a
// method that is given one which is not listed panics.
package geminitest

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/tickmux/tickmux/market"
)

const (
	defaultFirstID = 2_840_000_000_000_000 // the size of the venue's ids today
	historyMax     = 100_000               // requests, orders and each market's trades; older ones are forgotten
	headerTimeout  = 10 * time.Second
)

// Options configure an Exchange. The zero value works.
type Options struct {
	// Markets are the listed instruments: by default BTCUSD, ETHUSD and SOLUSD.
	Markets []Market

	// Keys maps API keys to their secrets. As on the venue, only a key that
	// starts with "account-" may open a WebSocket.
	Keys map[string]string

	// HeartbeatKeys are those of Keys that require a heartbeat: their orders are
	// cancelled 30 s after their last private REST call or connection attempt.
	HeartbeatKeys []string

	// Tokens are the OAuth bearer tokens that are accepted.
	Tokens []string

	// Balances is what the one account, to which all keys and tokens belong,
	// starts with: by default 1,000,000 USD, 10 BTC and 100 ETH.
	Balances map[string]market.Decimal

	// Seed chooses the synthetic market and its past.
	Seed uint64

	// FirstID is where trade ids and book update ids start.
	FirstID int64

	// Now is the exchange's clock: by default time.Now.
	Now func() time.Time
}

// Market is a listed instrument. Its book starts empty.
type Market struct {
	// Symbol is a pair such as "BTCUSD", or a prediction contract, which
	// starts with "GEMI-".
	Symbol string

	// Base and Quote are the assets traded. Quote defaults to "USD", and Base
	// to Symbol without Quote.
	Base, Quote string

	// Price is where the synthetic market starts. Without one, Step leaves the
	// market alone and it has no candles from before the Exchange was made.
	Price market.Decimal

	// Tick is the step of order prices: by default 0.01.
	Tick market.Decimal

	// SizeStep is the step of order sizes: by default 1e-10. MinSize is the
	// smallest: by default one step.
	SizeStep, MinSize market.Decimal
}

// Exchange is a simulated venue. It serves the WebSocket at "/" and REST under
// "/v1/" and "/v2/".
type Exchange struct {
	opts    Options
	started time.Time
	markets []*listing
	mux     *http.ServeMux
	server  *http.Server    // set by Start
	ctx     context.Context // ends at Close, and every connection with it
	stop    context.CancelFunc
	wg      sync.WaitGroup

	mu        sync.Mutex // guards the rest and every listing, order and Conn; never held across I/O
	random    *rand.Rand
	lastID    int64
	faults    Faults
	conns     []*Conn
	dials     int
	nonces    map[string]int64       // the last one of each key
	lapses    map[string]*time.Timer // of each key that requires a heartbeat
	requests  []Request
	restCalls []time.Time // those served in the last minute
	account   account
	rfqs      map[string]*rfq
}

// New returns an Exchange for the caller to serve. It opens no socket and
// starts no timer, so it can run inside a testing/synctest bubble.
func New(opts Options) *Exchange {
	if opts.Now == nil {
		opts.Now = time.Now
	}
	if opts.Markets == nil {
		opts.Markets = []Market{
			{Symbol: "BTCUSD", Price: market.Int(64000)},
			{Symbol: "ETHUSD", Price: market.Int(3200)},
			{Symbol: "SOLUSD", Price: market.Int(150), Tick: market.NewDecimal(1, 3)},
		}
	}
	e := &Exchange{
		opts:    opts,
		started: opts.Now(),
		random:  rand.New(rand.NewPCG(opts.Seed, 0)),
		lastID:  cmp.Or(opts.FirstID, defaultFirstID),
		nonces:  map[string]int64{},
		lapses:  map[string]*time.Timer{},
		account: newAccount(opts.Balances),
		rfqs:    map[string]*rfq{},
	}
	for _, m := range opts.Markets {
		e.markets = append(e.markets, newListing(m, e.lastID))
	}
	e.mux = e.routes()
	e.ctx, e.stop = context.WithCancel(context.Background())
	return e
}

// Start returns an Exchange that listens on a free loopback port.
func Start(opts Options) (*Exchange, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("geminitest: %w", err)
	}
	e := New(opts)
	e.server = &http.Server{Addr: listener.Addr().String(), Handler: e, ReadHeaderTimeout: headerTimeout}
	e.wg.Go(func() { _ = e.server.Serve(listener) }) // returns at Close
	return e, nil
}

// WebSocketURL returns the address to dial, or "" if e did not come from Start.
func (e *Exchange) WebSocketURL() string { return e.url("ws") }

// RESTURL returns the base of REST calls, or "" if e did not come from Start.
func (e *Exchange) RESTURL() string { return e.url("http") }

func (e *Exchange) url(scheme string) string {
	if e.server == nil {
		return ""
	}
	return scheme + "://" + e.server.Addr
}

// ServeHTTP implements [http.Handler].
func (e *Exchange) ServeHTTP(w http.ResponseWriter, r *http.Request) { e.mux.ServeHTTP(w, r) }

// Close drops every connection, refuses new ones and waits until all have ended.
func (e *Exchange) Close() {
	e.mu.Lock()
	e.stop() // under the lock, so that no connection is admitted during the wait
	for _, timer := range e.lapses {
		timer.Stop()
	}
	e.mu.Unlock()
	if e.server != nil {
		_ = e.server.Close() // fails only if it is closed already
	}
	e.wg.Wait()
}

// find returns the listing of a symbol, or nil. The list never changes.
func (e *Exchange) find(symbol string) *listing {
	for _, m := range e.markets {
		if strings.EqualFold(m.Symbol, symbol) {
			return m
		}
	}
	return nil
}

func (e *Exchange) mustFind(symbol string) *listing {
	m := e.find(symbol)
	if m == nil {
		panic(fmt.Sprintf("geminitest: %q is not among Options.Markets", symbol))
	}
	return m
}

// nextID returns a trade or update id. As on the venue, they rise but skip.
func (e *Exchange) nextID() int64 {
	e.lastID += 3
	return e.lastID
}

// remember appends to a history, forgetting the oldest item past historyMax.
func remember[T any](history []T, item T) []T {
	return append(history[max(0, len(history)+1-historyMax):], item)
}
