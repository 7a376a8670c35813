package fyers

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/venue/fyers/hsm"
	"github.com/tickmux/tickmux/market"
)

// routes says whose each topic of one connection is. Its methods may run
// concurrently.
type routes struct {
	mu       sync.Mutex
	topics   map[string]*topicClaims // those that are subscribed
	answered bool                    // some topic has had its snapshot
	overCap  bool                    // FYERS has said that the plan's symbols are used up
}

// topicClaims is the holders of one topic. Two tickers can be one index.
type topicClaims struct{ holders []holder }

// holder is a symbol's claim on a topic.
type holder struct {
	symbol market.Symbol
	book   bool
	asked  time.Time // zero once the snapshot has come
}

// wish says whether a symbol needs a topic.
type wish struct {
	holder
	topic  string
	wanted bool
}

// apply returns the topics to give up and then those to ask for.
func (r *routes) apply(wishes []wish) (release, add []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	before := map[string]bool{} // whether each topic that changes was subscribed
	for _, w := range wishes {
		c := cmp.Or(r.topics[w.topic], &topicClaims{})
		i := slices.IndexFunc(c.holders, func(h holder) bool { return h.symbol == w.symbol })
		if w.wanted == (i >= 0) {
			continue
		}
		if _, seen := before[w.topic]; !seen {
			before[w.topic] = len(c.holders) > 0
		}
		if w.wanted {
			c.holders = append(c.holders, w.holder)
			r.topics[w.topic] = c
			add = append(add, w.topic)
			continue
		}
		c.holders = slices.Delete(c.holders, i, i+1)
		if len(c.holders) == 0 {
			delete(r.topics, w.topic)
		}
	}
	slices.Sort(add)
	add = slices.Compact(add)
	for topic, subscribed := range before {
		// A newcomer to a shared topic needs a snapshot, which only subscribing anew brings.
		if _, again := slices.BinarySearch(add, topic); subscribed && (again || r.topics[topic] == nil) {
			release = append(release, topic)
		}
	}
	slices.Sort(release)
	return release, add
}

// route appends a topic's new state to u for each of its holders. A holder gets
// nothing before its own snapshot.
func (r *routes) route(u *feed.Update, t *hsm.Topic, snapshot bool, now func() time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if snapshot { // which every new holder waits for, so updates need no look-up
		t.Owner = r.topics[t.Name]
	}
	c, _ := t.Owner.(*topicClaims)
	if c == nil {
		return
	}
	for i := range c.holders {
		h := &c.holders[i]
		first := !h.asked.IsZero()
		if first && !snapshot {
			continue
		}
		h.asked = time.Time{}
		r.answered = true
		if h.book {
			bids, asks := t.Levels()
			u.Books = append(u.Books, market.Book{Symbol: h.symbol, Time: market.TimeOf(now()), Bids: bids, Asks: asks})
			continue
		}
		u.Ticks = append(u.Ticks, feed.Tick{TradeTime: t.LastTrade(), LastSize: t.LastSize(), Snapshot: first})
		q := &u.Ticks[len(u.Ticks)-1].Quote
		q.Symbol = h.symbol
		t.Quote(q)
	}
}

func (r *routes) noteOverCap() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.overCap = true
}

// overdue reports the holders that have waited snapshotTimeout, and starts their
// wait again. If no topic at all has answered, the connection is at fault and not
// the symbols.
func (r *routes) overdue(now time.Time) (losses []feed.Loss) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.answered && !r.overCap {
		return nil
	}
	for _, c := range r.topics {
		for i, h := range c.holders {
			if h.asked.IsZero() || now.Sub(h.asked) < snapshotTimeout {
				continue
			}
			c.holders[i].asked = now
			loss := feed.Loss{Symbol: h.symbol, Why: feed.Refusal{Code: feed.Unavailable, Reason: fmt.Sprintf(
				"FYERS sent nothing for %s within %s: it may not be trading, or your other programs may be using up the plan's symbols", h.symbol, snapshotTimeout)}}
			if r.overCap {
				loss.Why = feed.Refusal{Code: feed.Capacity, Reason: "FYERS says that the plan's symbols are used up: check fyers.plan and your other programs"}
			}
			if h.book {
				loss.Channels = feed.Books
			}
			losses = append(losses, loss)
		}
	}
	slices.SortFunc(losses, func(a, b feed.Loss) int {
		return cmp.Or(cmp.Compare(a.Symbol, b.Symbol), cmp.Compare(a.Channels, b.Channels))
	})
	return losses
}
