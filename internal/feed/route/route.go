// Package route decides which account feeds each symbol of a market. It is a pure
// function of what is wanted, the accounts' health and room, and the present routes.
package route

import "math"

// Health is the state of an account's socket. A higher one is better.
type Health uint8

// The healths.
const (
	Failed     Health = iota // it is refused, keeps failing or has no login
	Redialling               // it has dropped, and may be back in a second
	Up                       // it delivers, or nothing says that it would not
)

// Account is one login at a venue. Accounts are given in order of preference.
type Account struct {
	Socket    Health
	CanPoll   bool
	Capacity  int // in topics; 0 for any number
	FreeBooks bool
}

// Set is a set of accounts, by their indices.
type Set uint32

// With returns the set with an account added, unless that is None.
func (s Set) With(account int) Set {
	if account == None {
		return s
	}
	return s | 1<<account
}

// Has reports whether an account is in the set.
func (s Set) Has(account int) bool { return account != None && s&(1<<account) != 0 }

// None stands for no account.
const None = -1

// Route is the accounts that have a part in one symbol.
type Route struct {
	Feeder  int // streams it, or will once its socket is back; None if there is no room
	Standby int // streams it too, in case the feeder fails
	Poller  int // polls it while the feeder has failed

	// Probes are accounts that are not Up and have no other symbol. They try this
	// one, or nothing would show that they have recovered.
	Probes Set
}

// Unrouted is the Route of a new symbol.
var Unrouted = Route{Feeder: None, Standby: None, Poller: None}

// Source returns the account whose data makes the symbol's bars.
func (r Route) Source() int {
	if r.Poller != None {
		return r.Poller
	}
	return r.Feeder
}

// Subscribers returns the accounts that subscribe to the symbol.
func (r Route) Subscribers() Set { return r.Probes.With(r.Feeder).With(r.Standby) }

// Symbol is what is wanted of one symbol, and its present route.
type Symbol struct {
	ServedBy  Set
	Book      bool
	Lingering bool // it gives way to those that are not
	Route     Route
}

// Assign returns the next route of each symbol.
//
// A symbol stays with a feeder that is Up, however the others fare, so an account
// that comes and goes moves nothing. Otherwise it goes to its standby, or else to
// the first account that is Up and has room. It is polled only if there is none.
// Standbys get the room that is left.
func Assign(accounts []Account, symbols []Symbol) []Route {
	p := plan{
		accounts: accounts, symbols: symbols,
		routes: make([]Route, len(symbols)), room: make([]int, len(accounts)), searched: map[need]int{},
	}
	for a, account := range accounts {
		p.room[a] = account.Capacity
		if account.Capacity == 0 {
			p.room[a] = math.MaxInt
		}
	}
	var active, lingering []int
	for i, symbol := range symbols {
		p.routes[i] = Unrouted
		if symbol.Lingering {
			lingering = append(lingering, i)
		} else {
			active = append(active, i)
		}
	}
	p.inTurn(active, p.keepFeeder, p.promoteStandby, p.findFeeder, p.makeRoom)
	clear(p.searched)
	p.inTurn(lingering, p.keepFeeder, p.promoteStandby, p.findFeeder, p.makeRoom)
	p.inTurn(active, p.keepStandby, p.findStandby, p.findPoller)
	p.inTurn(lingering, p.keepStandby, p.findStandby, p.findPoller)
	p.addProbes()
	return p.routes
}

// plan is the routes in the making. Its methods take the index i of a symbol, and a of an account.
type plan struct {
	accounts []Account
	symbols  []Symbol
	routes   []Route
	room     []int // topics left at each account

	// searched is how many symbols makeRoom has tried for each need, so that
	// thousands with the same need cost one pass.
	searched map[need]int
}

type need struct {
	servedBy       Set
	book, homeless bool
}

// inTurn takes each step for all the symbols before the next.
func (p *plan) inTurn(symbols []int, steps ...func(i int)) {
	for _, step := range steps {
		for _, i := range symbols {
			step(i)
		}
	}
}

func (p *plan) isUp(a int) bool { return a != None && p.accounts[a].Socket == Up }

func (p *plan) topics(i, a int) int {
	if p.symbols[i].Book && !p.accounts[a].FreeBooks {
		return 2
	}
	return 1
}

func (p *plan) fits(i, a int) bool {
	return p.symbols[i].ServedBy.Has(a) && p.topics(i, a) <= p.room[a]
}

// first returns the first account, other than the symbol's feeder, that has room
// for it and at least the given health.
func (p *plan) first(i int, health Health) int {
	for a, account := range p.accounts {
		if account.Socket >= health && a != p.routes[i].Feeder && p.fits(i, a) {
			return a
		}
	}
	return None
}

// best is first for the best health that any such account has.
func (p *plan) best(i int) int {
	for _, health := range [...]Health{Up, Redialling, Failed} {
		if a := p.first(i, health); a != None {
			return a
		}
	}
	return None
}

func (p *plan) setFeeder(i, a int) {
	if a == None {
		return
	}
	if old := p.routes[i].Feeder; old != None {
		p.room[old] += p.topics(i, old)
	}
	p.routes[i].Feeder = a
	p.room[a] -= p.topics(i, a)
}

func (p *plan) keepFeeder(i int) {
	if a := p.symbols[i].Route.Feeder; p.fits(i, a) {
		p.setFeeder(i, a)
	}
}

func (p *plan) promoteStandby(i int) {
	if a := p.symbols[i].Route.Standby; !p.isUp(p.routes[i].Feeder) && p.isUp(a) && p.fits(i, a) {
		p.setFeeder(i, a)
	}
}

func (p *plan) findFeeder(i int) {
	switch feeder := p.routes[i].Feeder; {
	case feeder == None:
		p.setFeeder(i, p.best(i))
	case !p.isUp(feeder):
		p.setFeeder(i, p.first(i, Up))
	}
}

// makeRoom is for a symbol that no account with room can stream. It takes the
// place of another symbol, if that one has somewhere as good to go.
func (p *plan) makeRoom(i int) {
	feeder := p.routes[i].Feeder
	if p.isUp(feeder) {
		return
	}
	symbol := &p.symbols[i]
	need := need{servedBy: symbol.ServedBy, book: symbol.Book, homeless: feeder == None}
	other := p.searched[need]
	for ; other < len(p.routes) && p.routes[i].Feeder == feeder; other++ {
		full := p.routes[other].Feeder
		helps := need.servedBy.Has(full) && (need.homeless || p.isUp(full)) && p.topics(i, full) <= p.room[full]+p.topics(other, full)
		if !helps || p.symbols[other].Lingering != symbol.Lingering {
			continue
		}
		if refuge := p.refuge(other); refuge != None {
			p.setFeeder(other, refuge)
			p.setFeeder(i, full)
		}
	}
	p.searched[need] = other
}

// refuge returns where a symbol could move with no loss of health, or None. Its
// standby comes first, since that move leaves no gap.
func (p *plan) refuge(i int) int {
	feeder, standby := p.routes[i].Feeder, p.symbols[i].Route.Standby
	if standby != feeder && p.isUp(standby) && p.fits(i, standby) {
		return standby
	}
	return p.first(i, p.accounts[feeder].Socket)
}

func (p *plan) setStandby(i, a int) {
	if a != None {
		p.routes[i].Standby = a
		p.room[a] -= p.topics(i, a)
	}
}

func (p *plan) keepStandby(i int) {
	a, feeder := p.symbols[i].Route.Standby, p.routes[i].Feeder
	if feeder != None && a != feeder && p.isUp(a) && p.fits(i, a) {
		p.setStandby(i, a)
	}
}

func (p *plan) findStandby(i int) {
	if p.routes[i].Feeder != None && p.routes[i].Standby == None {
		p.setStandby(i, p.best(i))
	}
}

// findPoller needs no room, since polling takes no topic. If no account can poll,
// the task stays where it is, to be tried again.
func (p *plan) findPoller(i int) {
	symbol, route := &p.symbols[i], &p.routes[i]
	if route.Feeder == None || p.accounts[route.Feeder].Socket != Failed {
		return
	}
	route.Poller = route.Feeder
	if symbol.ServedBy.Has(symbol.Route.Poller) {
		route.Poller = symbol.Route.Poller
	}
	for a, account := range p.accounts {
		if !p.accounts[route.Poller].CanPoll && account.CanPoll && symbol.ServedBy.Has(a) {
			route.Poller = a
		}
	}
}

func (p *plan) addProbes() {
	var used Set
	for _, route := range p.routes {
		used |= route.Subscribers()
	}
	for a := range p.accounts {
		for i := 0; i < len(p.routes) && !used.Has(a) && !p.isUp(a); i++ {
			if p.fits(i, a) {
				p.routes[i].Probes = p.routes[i].Probes.With(a)
				used = used.With(a)
			}
		}
	}
}
