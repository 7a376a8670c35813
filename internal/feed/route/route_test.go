package route_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/tickmux/tickmux/internal/feed/route"
)

const none, all = route.None, route.Set(0b111)

func streamed(feeder, standby int) route.Route {
	return route.Route{Feeder: feeder, Standby: standby, Poller: none}
}

func TestAssign(t *testing.T) {
	up := func(capacity int) route.Account {
		return route.Account{Socket: route.Up, CanPoll: true, Capacity: capacity}
	}
	failed := route.Account{Socket: route.Failed, CanPoll: true, Capacity: 1}
	fresh := route.Symbol{ServedBy: all, Route: route.Unrouted}
	at := func(feeder, standby int) route.Symbol {
		return route.Symbol{ServedBy: all, Route: streamed(feeder, standby)}
	}

	for name, c := range map[string]struct {
		accounts []route.Account
		symbols  []route.Symbol
		want     []route.Route
	}{
		"in order of preference, with standbys in what is left": {
			[]route.Account{up(2), up(2)}, []route.Symbol{fresh, fresh, fresh},
			[]route.Route{streamed(0, 1), streamed(0, none), streamed(1, none)}},
		"a book is a second topic, unless it is free": {
			[]route.Account{up(1), {Socket: route.Up, Capacity: 1, FreeBooks: true}},
			[]route.Symbol{{ServedBy: all, Book: true, Route: route.Unrouted}},
			[]route.Route{streamed(1, none)}},
		"nothing goes back to an account that has recovered": {
			[]route.Account{up(1), up(1)}, []route.Symbol{at(1, 0)}, []route.Route{streamed(1, 0)}},
		"a standby comes before a preferred account, and the failed one is probed": {
			[]route.Account{failed, up(1), up(1)}, []route.Symbol{at(0, 2)},
			[]route.Route{{Feeder: 2, Standby: 1, Poller: none, Probes: 0b001}}},
		"polling is the last resort": {
			[]route.Account{failed, up(1)}, []route.Symbol{at(0, none), at(1, none)},
			[]route.Route{{Feeder: 0, Standby: none, Poller: 0}, streamed(1, none)}},
		"by another account if need be": {
			[]route.Account{{Socket: route.Failed, Capacity: 1}, up(1)}, []route.Symbol{at(0, none), at(1, none)},
			[]route.Route{{Feeder: 0, Standby: none, Poller: 1}, streamed(1, none)}},
		"a lingering symbol gives up its stream": {
			[]route.Account{failed, up(1)}, []route.Symbol{at(0, none), {ServedBy: all, Lingering: true, Route: streamed(1, none)}},
			[]route.Route{streamed(1, none), {Feeder: 0, Standby: none, Poller: 0}}},
		"room is made for a symbol that only one account serves": {
			[]route.Account{up(1), up(1)}, []route.Symbol{at(0, 1), {ServedBy: 0b01, Route: route.Unrouted}},
			[]route.Route{streamed(1, none), streamed(0, none)}},
	} {
		if got := route.Assign(c.accounts, c.symbols); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestRoutesFitAndSettle(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		accounts := make([]route.Account, 3)
		for a := range accounts {
			accounts[a] = route.Account{Capacity: 1 + dice.IntN(5), FreeBooks: dice.IntN(2) == 0}
		}
		symbols := make([]route.Symbol, dice.IntN(8))
		for i := range symbols {
			symbols[i] = route.Symbol{ServedBy: min(all, 1+route.Set(dice.IntN(12))), Book: dice.IntN(4) == 0, Lingering: dice.IntN(4) == 0, Route: route.Unrouted}
		}
		assign := func() []route.Route {
			routes := route.Assign(accounts, symbols)
			for i := range symbols {
				symbols[i].Route = routes[i]
			}
			checkFit(t, accounts, symbols)
			return routes
		}
		for range 4 {
			changed := &accounts[dice.IntN(len(accounts))]
			changed.Socket = route.Health(dice.IntN(3))
			changed.CanPoll = dice.IntN(2) == 0
			assign()
			assign() // a move may have left room for a better one
			if settled, again := assign(), assign(); !slices.Equal(settled, again) {
				t.Fatalf("with %v, the routes go on changing from %v to %v", accounts, settled, again)
			}
		}
	}
}

func checkFit(t *testing.T, accounts []route.Account, symbols []route.Symbol) {
	for a, account := range accounts {
		topics := 0
		for _, s := range symbols {
			subscribed := s.Route.Subscribers().Has(a)
			if (subscribed || s.Route.Poller == a) && !s.ServedBy.Has(a) || s.Route.Feeder == a && s.Route.Standby == a {
				t.Fatalf("%+v is wrongly at account %d", s, a)
			}
			if subscribed {
				topics++
			}
			if subscribed && s.Book && !account.FreeBooks {
				topics++
			}
		}
		if topics > account.Capacity {
			t.Fatalf("account %d of %v has %d topics: %+v", a, accounts, topics, symbols)
		}
	}
}
