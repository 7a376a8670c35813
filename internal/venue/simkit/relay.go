package simkit

import (
	"context"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/tickmux/tickmux/market"
)

// Wire is a broker's formats.
type Wire interface {
	// Key returns an instrument's number on the socket, or false if the broker lacks it.
	Key(Listing) (uint64, bool)

	// AppendPacket appends a state in one of the broker's modes.
	AppendPacket(b []byte, in *Instrument, mode string, s *State) []byte

	// Pack makes a message of packets, which follow each other in body, in new memory.
	Pack(body []byte, packets int) []byte

	// Token returns the text of the nth access token.
	Token(n int, now time.Time) string
}

// Relay is a simulated broker but for its formats: it passes on the states of an Exchange
// to those who subscribe, checks tokens and counts calls. All methods may run
// concurrently. It runs inside a testing/synctest bubble if it is created there.
type Relay struct {
	Feed
	exchange Exchange
	wire     Wire
	watch    func() // starts watching the exchange, which costs nothing until then

	// The Exchange's lock comes before this one, and this before the Feed's.
	mu       sync.Mutex
	listed   []*Instrument
	byKey    map[uint64]*Instrument
	bySymbol map[market.Symbol]*Instrument
	faults   Faults
	rand     *rand.Rand
	packet   []byte // reused
	account  account
	stats    Stats
}

// Instrument is a Listing at a broker.
type Instrument struct {
	Listing
	Key uint64

	subscriptions map[*Conn]*subscription // guarded by the Relay's mutex
}

type subscription struct {
	mode string
	sent bool // a packet, in this mode
}

// Stats is what a Relay has seen since it started.
type Stats struct {
	FeedStats
	Calls     map[string]int // HTTP requests, by the name that the broker's simulator gives them
	Breaches  int            // calls refused for breaking a rate limit
	BadTokens int            // calls and connections refused for their token
}

// NewRelay returns a broker with one valid token, and what the exchange lists now.
func NewRelay(exchange Exchange, wire Wire) *Relay {
	r := &Relay{
		exchange: exchange, wire: wire, rand: rand.New(rand.NewPCG(1, 2)),
		byKey: map[uint64]*Instrument{}, bySymbol: map[market.Symbol]*Instrument{},
		account: account{calls: map[string][]time.Time{}}, stats: Stats{Calls: map[string]int{}},
	}
	r.watch = sync.OnceFunc(func() { exchange.Watch(r.publish) })
	exchange.Attach(&r.Feed)
	r.Instruments()
	r.NewToken()
	return r
}

// Instruments returns what the exchange lists now, and the broker has.
func (r *Relay) Instruments() []*Instrument {
	listings := r.exchange.Listings()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, listing := range listings {
		if key, has := r.wire.Key(listing); has && r.bySymbol[listing.Symbol] == nil {
			in := &Instrument{Listing: listing, Key: key, subscriptions: map[*Conn]*subscription{}}
			r.listed = append(r.listed, in)
			r.byKey[key] = in
			r.bySymbol[in.Symbol] = in
		}
	}
	return slices.Clip(r.listed)
}

// Symbols returns those of Instruments.
func (r *Relay) Symbols() (symbols []market.Symbol) {
	for _, in := range r.Instruments() {
		symbols = append(symbols, in.Symbol)
	}
	return symbols
}

// Find returns the instrument of a key, or nil.
func (r *Relay) Find(key uint64) *Instrument {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.byKey[key]
}

// Now returns the exchange's time.
func (r *Relay) Now() time.Time { return r.exchange.Now() }

// State returns what the broker says of an instrument now.
func (r *Relay) State(in *Instrument) *State {
	s := r.exchange.State(in.Symbol)
	return r.Faults().distorted(&s)
}

func (f Faults) distorted(s *State) *State {
	if f.Distort == nil {
		return s
	}
	changed := *s
	f.Distort(&changed)
	return &changed
}

// Candles is the Exchange's.
func (r *Relay) Candles(in *Instrument, length time.Duration, from, to time.Time) []market.Bar {
	return r.exchange.Candles(in.Symbol, length, market.TimeOf(from), market.TimeOf(to))
}

// Session is one connection's subscriptions. Only the goroutine that serves it uses it.
type Session struct {
	*Conn
	relay *Relay
	held  map[uint64]*Instrument
}

// ServeFeed runs serve on a new connection, unless a fault refuses it.
func (r *Relay) ServeFeed(w http.ResponseWriter, request *http.Request, serve func(*Session)) {
	faults := r.Faults()
	if faults.Refuse {
		r.Refuse(w, http.StatusServiceUnavailable)
		return
	}
	r.watch()
	r.Serve(w, request, r.wire.Pack, func(c *Conn) {
		if faults.Mute {
			c.Stall()
		}
		s := &Session{Conn: c, relay: r, held: map[uint64]*Instrument{}}
		defer func() { s.Unsubscribe(slices.Collect(maps.Keys(s.held))) }()
		serve(s)
	})
}

// Holds reports whether the session has subscribed to a key.
func (s *Session) Holds(key uint64) bool { return s.held[key] != nil }

// Subscribe sets the mode of instruments, and sends the present state of each. An unknown
// key gets no answer. It returns how many would have passed the limit.
func (s *Session) Subscribe(keys []uint64, mode string, limit int) (overLimit int) {
	for _, key := range s.relay.ordered(keys) {
		in := s.relay.Find(key)
		switch {
		case in == nil:
		case !s.Holds(key) && len(s.held) >= limit:
			overLimit++
		default:
			s.held[key] = in
			s.relay.subscribe(s.Conn, in, mode)
		}
	}
	return overLimit
}

// Settle says that the client has finished a change, so that a Playback may count on it.
func (s *Session) Settle() { s.SetSubscriptions(len(s.held)) }

func (r *Relay) ordered(keys []uint64) []uint64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.faults.Shuffle {
		r.rand.Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
	}
	return keys
}

// subscribe reads the state without the lock, so it sends that only if no newer one came meanwhile.
func (r *Relay) subscribe(c *Conn, in *Instrument, mode string) {
	sub := &subscription{mode: mode}
	r.mu.Lock()
	in.subscriptions[c] = sub
	r.mu.Unlock()
	state := r.State(in)
	r.mu.Lock()
	defer r.mu.Unlock()
	if !sub.sent {
		r.send(c, in, sub, state)
	}
}

// Unsubscribe ignores keys that are not held.
func (s *Session) Unsubscribe(keys []uint64) {
	s.relay.mu.Lock()
	defer s.relay.mu.Unlock()
	for _, key := range keys {
		if in := s.held[key]; in != nil {
			delete(in.subscriptions, s.Conn)
			delete(s.held, key)
		}
	}
}

func (r *Relay) publish(s *State) {
	r.mu.Lock()
	defer r.mu.Unlock()
	in := r.bySymbol[s.Symbol]
	if in == nil || len(in.subscriptions) == 0 {
		return
	}
	s = r.faults.distorted(s)
	for c, sub := range in.subscriptions {
		r.send(c, in, sub, s)
	}
}

func (r *Relay) send(c *Conn, in *Instrument, sub *subscription, s *State) {
	r.packet = r.wire.AppendPacket(r.packet[:0], in, sub.mode, s)
	c.Packet(r.packet)
	sub.sent = true
}

// Subscribed returns what is subscribed now, sorted, once for each connection that holds it.
func (r *Relay) Subscribed() (symbols []market.Symbol) {
	open := r.Conns()
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, in := range r.listed {
		for c := range in.subscriptions {
			if slices.Contains(open, c) {
				symbols = append(symbols, in.Symbol)
			}
		}
	}
	slices.Sort(symbols)
	return symbols
}

// SetFaults replaces the lasting faults. The zero value ends them all.
func (r *Relay) SetFaults(f Faults) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.faults = f
}

// Faults returns the lasting faults.
func (r *Relay) Faults() Faults {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.faults
}

// Stats returns a copy of the counters.
func (r *Relay) Stats() Stats {
	r.mu.Lock()
	defer r.mu.Unlock()
	stats := r.stats
	stats.FeedStats = r.Feed.Stats()
	stats.Calls = maps.Clone(stats.Calls)
	return stats
}

// MountAt serves a broker under /DRIVER/, and its Stats at /sim/DRIVER/stats.
func (r *Relay) MountAt(mux *http.ServeMux, driver string, broker http.Handler) {
	mux.Handle("/"+driver+"/", http.StripPrefix("/"+driver, broker))
	mux.HandleFunc("GET /sim/"+driver+"/stats", func(w http.ResponseWriter, _ *http.Request) { WriteJSON(w, http.StatusOK, r.Stats()) })
}

// Heal implements Simulator.
func (r *Relay) Heal() { r.SetFaults(Faults{}) }

// Suggested implements Simulator. A Relay makes no market.
func (r *Relay) Suggested() []market.Symbol { return nil }

// Run implements Simulator.
func (r *Relay) Run(ctx context.Context) {
	<-ctx.Done()
	r.Close()
}
