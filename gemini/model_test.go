package gemini_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickmux/tickmux/gemini"
)

// naiveBook is the exchange's own book: sizes by price, for bids and for asks.
type naiveBook struct {
	sides [2]map[int]int
	id    int
}

// change moves the book at random and returns the diff.
func (n *naiveBook) change(random *rand.Rand) string {
	var levels [2]string
	for side := range n.sides {
		for range random.IntN(4) {
			price, size := 1+random.IntN(25), random.IntN(4)
			n.sides[side][price] = size
			if size == 0 {
				delete(n.sides[side], price)
			}
			padding := []string{"", ".0", ".000"}[random.IntN(3)]
			levels[side] += fmt.Sprintf("%d%s:%d%s ", price, padding, size, padding)
		}
	}
	first := n.id - random.IntN(2)
	n.id += 2 + random.IntN(100)
	return diff("a", first, n.id, levels[0], levels[1])
}

// levels writes one side best first.
func (n *naiveBook) levels(side int, format string) string {
	prices := slices.Sorted(maps.Keys(n.sides[side]))
	if side == 0 {
		slices.Reverse(prices)
	}
	var words []string
	for _, price := range prices {
		words = append(words, fmt.Sprintf(format, price, n.sides[side][price]))
	}
	return strings.Join(words, " ")
}

func (n *naiveBook) snapshot() string {
	return diff("a", n.id, n.id, n.levels(0, "%d:%d"), n.levels(1, "%d:%d"))
}

func (n *naiveBook) String() string {
	return fmt.Sprintf("a %d [%s] [%s]", n.id, n.levels(0, "{%d %d}"), n.levels(1, "{%d %d}"))
}

func TestBookEqualsANaiveModelOrIsStale(t *testing.T) {
	for seed := range uint64(20) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			script(t, func(t *testing.T, v *venue) { playBook(t, v, rand.New(rand.NewPCG(seed, 0))) }, func(o *gemini.Options) {
				o.Reconnect = gemini.Reconnect{Attempts: gemini.Unlimited, Cap: time.Millisecond}
				o.OnDiagnostic = nil
			})
		})
	}
}

func playBook(t *testing.T, v *venue, random *rand.Rand) {
	model := &naiveBook{[2]map[int]int{{}, {}}, 1 << 53}
	book := v.OrderBook("a")
	var subscribed *peer
	var published, last string // the book as of the last frame that was sent, and that frame
	publish := func(frame string) {
		if subscribed != nil {
			subscribed.send(frame)
			published, last = model.String(), frame
		}
	}
	answer := func() {
		time.Sleep(time.Millisecond)
		if p := v.peer(); len(p.inbox) > 0 {
			m := <-p.inbox
			subscribed = nil
			if m.Method == "SUBSCRIBE" {
				subscribed = p
			}
			steps := []func(){func() { p.ack(m) }, func() { publish(model.snapshot()) }}
			first := random.IntN(2)
			steps[first]()
			steps[1-first]()
		}
	}

	live, stale := 0, 0
	for range 400 {
		switch roll := random.IntN(100); {
		case roll < 55:
			publish(model.change(random))
		case roll < 59:
			model.change(random) // lost on the way
		case roll < 61:
			publish(strings.Replace(model.change(random), `"a":[`, `"a":[["1"],`, 1))
		case roll < 66 && subscribed != nil:
			subscribed.send(last)
		case roll < 68:
			time.Sleep(time.Millisecond)
			v.peer().drop()
			subscribed = nil
			v.open()
		default:
			answer()
		}
		if top, err := book.Top(0); errors.Is(err, gemini.ErrStale) {
			stale++
		} else {
			is(t, err)
			equal(t, show(top), published)
			live++
		}
	}
	equal(t, live > 50 && stale > 10, true)

	for range 4 {
		publish(model.change(random))
		answer()
	}
	equal(t, show(must(book.Top(0))), model.String())
}
