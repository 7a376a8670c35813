package hub_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/testkit/hubtest"
	"github.com/tickmux/tickmux/internal/testkit/wiretest"
	"github.com/tickmux/tickmux/market"
)

var lingerADay = config.Limits{Linger: config.Duration{Duration: 24 * time.Hour}}

func lingering(symbols ...market.Symbol) []feed.Interest {
	list := interest(held, symbols...)
	for i := range list {
		list[i].Lingering = true
	}
	return list
}

func unsub(p *wiretest.Peer, symbol market.Symbol) {
	p.Send(`{"t":"unsub","id":2,"symbols":[%q]}`, symbol)
	p.Expect(`"t":"ack"`)
}

func TestSymbolsLingerUntilTheirClientReturnsOrTimeIsUp(t *testing.T) {
	inFakeTime(t, &hubtest.Source{}, lingerADay, func(r *rig) {
		p := r.client("strategy")
		p.Sub(`"symbols":[%q,%q]`, a, b)
		p.Close()
		r.heard(interest(held, a, b), lingering(a, b))
		time.Sleep(time.Hour)
		again := r.client("strategy")
		again.Sub(`"symbols":[%q]`, a)
		unsub(again, a)
		r.heard(interest(held, a), interest(0, a))
		time.Sleep(23*time.Hour - time.Millisecond)
		r.heard()
		time.Sleep(time.Millisecond)
		r.heard(interest(0, b))
	})
}

func TestAnotherClientsVisitDoesNotEndTheLingering(t *testing.T) {
	inFakeTime(t, &hubtest.Source{}, lingerADay, func(r *rig) {
		p, visitor := r.client("strategy"), r.client("visitor")
		p.Sub(`"symbols":[%q]`, a)
		p.Close()
		r.heard(interest(held, a), lingering(a))
		visitor.Sub(`"symbols":[%q]`, a)
		unsub(visitor, a)
		r.heard(interest(held, a), lingering(a))
	})
}

func TestSymbolsOfATransientClientDoNotLinger(t *testing.T) {
	inFakeTime(t, &hubtest.Source{}, lingerADay, func(r *rig) {
		p := r.dial()
		p.Send(`{"t":"hello","v":1,"transient":true}`)
		p.Expect(`"t":"welcome"`)
		p.Sub(`"symbols":[%q]`, a)
		p.Close()
		r.heard(interest(held, a), interest(0, a))
	})
}

func TestLingeringIsBoundedOnAVenueWithNoCapacity(t *testing.T) {
	inFakeTime(t, &hubtest.Source{}, lingerADay, func(r *rig) {
		for run := range 3 {
			var names []string
			for n := range 4000 {
				names = append(names, fmt.Sprintf(`"NSE.R%dN%d"`, run, n))
			}
			p := r.client("strategy")
			p.Sub(`"symbols":[%s]`, strings.Join(names, ","))
			p.Close()
			time.Sleep(time.Second)
		}
		synctest.Wait()
		kept := map[string]int{}
		for symbol := range r.Wanted() {
			kept[symbol.Name()[:2]]++
		}
		if got := fmt.Sprint(kept); got != "map[R0:2000 R1:4000 R2:4000]" {
			r.Errorf("symbols kept of each run: %s", got)
		}
	})
}

func TestLingeringOutlastsARestartWithItsDeadline(t *testing.T) {
	var listed atomic.Bool
	listed.Store(true)
	source := &hubtest.Source{OnLookup: func(context.Context, market.Symbol) error {
		if !listed.Load() {
			return errors.New("no list of symbols yet")
		}
		return nil
	}}
	inFakeTime(t, source, lingerADay, func(r *rig) {
		gone := r.client("gone")
		gone.Sub(`"symbols":[%q]`, a)
		gone.Close()
		time.Sleep(20 * time.Hour)
		r.client("cut off").Sub(`"symbols":[%q,%q]`, b, c)

		listed.Store(false)
		r.restart(lingerADay)
		r.restart(lingerADay) // nothing is forgotten while it cannot be looked up
		listed.Store(true)
		time.Sleep(time.Minute)
		r.heard(lingering(a), lingering(b, c))

		back := r.client("cut off")
		back.Sub(`"symbols":[%q]`, c)
		unsub(back, c)
		r.heard(interest(held, c), interest(0, c))
		time.Sleep(4 * time.Hour)
		r.heard(interest(0, a))
		time.Sleep(20 * time.Hour)
		r.heard(interest(0, b))
	})
}
