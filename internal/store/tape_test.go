package store

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

const allChannels = feed.Bars | feed.Quotes | feed.Trades | feed.Books

// sent is one thing that a gateway sent.
type sent struct {
	at     market.Time
	venue  string
	symbol market.Symbol
	what   any
}

func flatten(b *feed.Batch, places []Place) (all []sent) {
	add := func(symbol market.Symbol, what any) { all = append(all, sent{b.At, b.Venue, symbol, what}) }
	for _, p := range places {
		add(p.Symbol, p)
	}
	for _, t := range b.Trades {
		add(t.Symbol, t)
	}
	for _, q := range b.Quotes {
		add(q.Symbol, q)
	}
	for _, book := range b.Books {
		add(book.Symbol, book)
	}
	for _, w := range b.Progress.Waiting {
		add(w.Symbol, w)
	}
	for _, w := range b.Progress.Ahead {
		add(w.Symbol, [2]any{"ahead", w})
	}
	if b.Progress.Horizon != 0 {
		add("", b.Progress.Horizon)
	}
	if b.QuoteRound {
		add("", "round")
	}
	return all
}

// sender makes up batches of every kind, from two venues.
type sender struct {
	random *rand.Rand
	second int
	sent   []sent

	narrow    bool                  // its prices fit a narrow file
	ownRounds map[int]market.Symbol // the items of sent that are a round for one quote
}

func newSender() *sender {
	return &sender{random: rand.New(rand.NewPCG(3, 4)), ownRounds: map[int]market.Symbol{}}
}

func (s *sender) price() market.Decimal {
	if s.narrow {
		return market.Int(s.random.Int64N(2e9) - 1e9)
	}
	return market.NewDecimal(s.random.Int64N(2e9)-1e9, s.random.IntN(market.MaxPlaces+1))
}

// send appends some seconds' batches, several of which share a millisecond.
func (s *sender) send(rec *Recording, seconds int) {
	for range seconds {
		s.second++
		for i := range 6 {
			b := s.batch(opening+market.Time(1000*s.second+300*(i/3)), i == 0)
			var places []Place
			for _, e := range b.Entries {
				places = append(places, Place{Symbol: e.Symbol, Timeframe: e.Timeframe, End: e.End})
			}
			s.sent = append(s.sent, flatten(b, places)...)
			if b.QuoteRound && len(b.Quotes) == 1 && len(b.Books)+len(b.Entries) == 0 {
				s.ownRounds[len(s.sent)-1] = b.Quotes[0].Symbol
			}
			rec.Append(b)
		}
	}
}

func (s *sender) batch(at market.Time, closesBars bool) *feed.Batch {
	b := &feed.Batch{At: at, Venue: []string{"north", "south"}[s.random.IntN(2)], QuoteRound: s.random.IntN(4) == 0}
	if closesBars {
		b.Entries = []series.Entry{bar(tcs, market.Second1, s.second-1), bar(sbin, market.Second1, s.second-1)}
		b.Progress = series.Progress{Horizon: at, Waiting: []series.Wait{{Symbol: tcs, Through: at - 2000}}}
		b.Progress.Ahead = []series.Wait{{Symbol: sbin, Through: at + 1000}}
	}
	for range s.random.IntN(4) {
		symbol := []market.Symbol{sbin, tcs}[s.random.IntN(2)]
		switch s.random.IntN(3) {
		case 0:
			q := market.Quote{Symbol: symbol, Time: (at - 3*day) * market.Time(s.random.IntN(2))}
			for _, field := range quoteFields(&q) {
				if s.random.IntN(3) > 0 {
					*field = market.Some(s.price())
				}
			}
			b.Quotes = append(b.Quotes, q)
		case 1:
			b.Trades = append(b.Trades, market.Trade{Symbol: symbol, Time: at - 7, ID: strconv.Itoa(s.second), Price: s.price(), Size: s.price(), Side: market.Sell})
		default:
			b.Books = append(b.Books, market.Book{Symbol: symbol, Time: at + 1, Asks: []market.Level{{Price: s.price()}, {Size: s.price()}}, Stale: s.second%2 == 0})
		}
	}
	return b
}

func playTape(t *testing.T, m Merged, symbols []market.Symbol, after Position, until market.Time) (all []sent, losses []Loss, damage error) {
	t.Helper()
	for taped, err := range m.Tape(t.Context(), symbols, allChannels, after, until) {
		if err != nil {
			check(t, unlessDamage(err))
			return all, losses, err
		}
		if taped.Lost != (Loss{}) {
			losses = append(losses, taped.Lost)
		}
		all = append(all, flatten(&taped.Batch, taped.Places)...)
	}
	return all, losses, nil
}

func expectSent(t *testing.T, got, want []sent) {
	t.Helper()
	for i := range min(len(got), len(want)) {
		if !reflect.DeepEqual(got[i], want[i]) {
			t.Fatalf("item %d is\n%+v, want\n%+v", i, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("got %d items, want %d", len(got), len(want))
	}
}

func TestTheTapeGivesBackWhatWasSentInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, x := t.TempDir(), newSender()
		x.second = 72_000 // the UTC date ends during the test
		s, rec := openIndia(t, dir, Options{Quotes: true})
		for i := range 5 {
			x.narrow = i != 1
			x.send(rec, 450)
			time.Sleep(2 * sealAge)
		}
		x.send(rec, 20)
		time.Sleep(time.Second)
		if parts := files(t, filepath.Join(dir, "quotes/provider=north_live"), ".parquet"); len(parts) >= 5+2 { // each date has a file of types
			t.Errorf("the quotes were not merged: %v", parts)
		}
		for _, m := range []Merged{rec.Merged, openAll(t, dir)} {
			got, losses, err := playTape(t, m, []market.Symbol{sbin, tcs}, 0, Forever)
			expectSent(t, got, x.sent)
			if from, to := m.Taped(); losses != nil || err != nil || from != x.sent[0].at || to != x.sent[len(x.sent)-1].at {
				t.Errorf("taped from %v to %v, with losses %v, %v", from, to, losses, err)
			}
		}
		check(t, s.Close())

		after, until := x.sent[999].at, x.sent[len(x.sent)-99].at
		got, _, _ := playTape(t, openAll(t, dir), []market.Symbol{sbin}, PositionAfter(after), until)
		var ofSBIN []sent
		for i, s := range x.sent {
			if s.symbol != tcs && x.ownRounds[i] != tcs && after < s.at && s.at <= until {
				ofSBIN = append(ofSBIN, s)
			}
		}
		expectSent(t, got, ofSBIN)

		for symbol, want := range map[market.Symbol]feed.Channels{sbin: allChannels&^feed.Bars | feed.Ticks, infy: 0} {
			if got, err := openAll(t, dir).TapedChannels(t.Context(), symbol, after, until); got != want || err != nil {
				t.Errorf("%s has the channels %b, %v", symbol, got, err)
			}
		}

		var want market.Quote
		for _, item := range got {
			if q, ok := item.what.(market.Quote); ok {
				want = q
			}
		}
		if quote, book, err := openAll(t, dir).Latest(t.Context(), sbin, PositionAfter(until)); quote != want || book.Symbol != sbin || err != nil {
			t.Errorf("the latest are %+v and %+v, %v", quote, book, err)
		}
	})
}

func TestTheTapeGoesOnFromAnyPosition(t *testing.T) {
	x := newSender()
	s, rec := openIndia(t, t.TempDir(), Options{Quotes: true})
	x.send(rec, 8)
	check(t, s.Close())
	var before int
	for taped, err := range rec.Tape(t.Context(), []market.Symbol{sbin, tcs}, allChannels, 0, Forever) {
		check(t, err)
		before += len(flatten(&taped.Batch, taped.Places))
		rest, _, _ := playTape(t, rec.Merged, []market.Symbol{sbin, tcs}, taped.Position, Forever)
		expectSent(t, rest, x.sent[before:])
	}
}

func TestEveryLossOfTheTapeIsMarked(t *testing.T) {
	const seconds = 40
	var full atomic.Bool
	options := func(x *sender) Options {
		return Options{Quotes: true, MemoryMax: 20_000, Now: (opening + market.Time(x.second+1)*1000).UTC, Fault: func(string, string) error {
			if full.Load() {
				return syscall.ENOSPC
			}
			return nil
		}}
	}
	pace := func(x *sender, rec *Recording, seconds int) {
		for range seconds {
			x.send(rec, 1)
			time.Sleep(time.Second)
		}
	}
	run := func(t *testing.T, dir string, x *sender, opts Options) {
		s, rec := openIndia(t, dir, opts)
		pace(x, rec, seconds)
		check(t, s.Close())
	}
	// Each is the middle of three runs, and returns the folder that it leaves.
	for name, middle := range map[string]func(t *testing.T, dir string, x *sender) string{
		"a kill": func(t *testing.T, dir string, x *sender) string {
			s, rec := openIndia(t, dir, options(x))
			defer s.Close()
			pace(x, rec, 3)
			time.Sleep(time.Minute)
			x.send(rec, 1)
			return killed(t, dir)
		},
		"a run with the tape off": func(t *testing.T, dir string, x *sender) string {
			run(t, dir, x, Options{})
			return dir
		},
		"a full disk": func(t *testing.T, dir string, x *sender) string {
			s, rec := openIndia(t, dir, options(x))
			full.Store(true)
			pace(x, rec, 4*seconds)
			full.Store(false)
			time.Sleep(time.Minute)
			pace(x, rec, 3)
			check(t, s.Close())
			return dir
		},
		"a damaged log": func(t *testing.T, dir string, x *sender) string {
			s, rec := openIndia(t, dir, options(x))
			defer s.Close()
			pace(x, rec, 9)
			left := killed(t, dir)
			change(t, files(t, left, ".log")[0], func(b []byte) []byte { b[len(b)/2] ^= 0xff; return b })
			return left
		},
		"a damaged page": func(t *testing.T, dir string, _ *sender) string {
			change(t, files(t, filepath.Join(dir, "quotes"), "1.parquet")[0], func(b []byte) []byte { clear(b[40:200]); return b })
			return dir
		},
		"a file cut short": func(t *testing.T, dir string, _ *sender) string {
			check(t, os.Truncate(files(t, filepath.Join(dir, "tape"), ".parquet")[0], 100))
			return dir
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				dir, x := t.TempDir(), newSender()
				run(t, dir, x, options(x))
				dir = middle(t, dir, x)
				run(t, dir, x, options(x))
				got, losses, _ := playTape(t, openAll(t, dir), []market.Symbol{sbin, tcs}, 0, Forever)
				if len(got) >= len(x.sent) {
					t.Fatalf("nothing was lost")
				}
				marked := func(s sent) bool {
					return slices.ContainsFunc(losses, func(l Loss) bool { return l.Start <= s.at && s.at < l.End })
				}
				want := slices.DeleteFunc(x.sent, marked)
				expectSent(t, slices.DeleteFunc(got, marked), want)
				if len(want) < 5*seconds {
					t.Errorf("the losses %v leave only %d items", losses, len(want))
				}
			})
		})
	}
}

func TestACleanRestartIsNoLoss(t *testing.T) {
	dir, x := t.TempDir(), newSender()
	for _, seconds := range []int{2, 0, 2} {
		s, rec := openIndia(t, dir, Options{Quotes: true})
		x.send(rec, seconds)
		check(t, s.Close())
	}
	got, losses, err := playTape(t, openAll(t, dir), []market.Symbol{sbin, tcs}, 0, Forever)
	expectSent(t, got, x.sent)
	if err != nil || losses != nil {
		t.Errorf("losses %v, %v", losses, err)
	}
}

func TestTicksThatNeverReachedTheHubAreALoss(t *testing.T) {
	dir, x := t.TempDir(), newSender()
	s, rec := openIndia(t, dir, Options{Quotes: true})
	x.send(rec, 1)
	rec.Append(&feed.Batch{At: opening + 1900, Lacking: []market.Symbol{sbin}})
	x.send(rec, 1)
	check(t, s.Close())
	got, losses, err := playTape(t, openAll(t, dir), []market.Symbol{sbin, tcs}, 0, Forever)
	expectSent(t, got, x.sent)
	if want := []Loss{{Start: opening + 1300, End: opening + 1901}}; err != nil || !slices.Equal(losses, want) {
		t.Errorf("losses %v, %v", losses, err)
	}
}

func TestAbsencesAreAlwaysRecordedAndComeBackWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		s, rec := openIndia(t, dir, Options{})
		defer s.Close()
		want := []series.Absence{
			{Symbol: sbin, From: opening, Until: opening + 1500_000, Withheld: true},
			{Symbol: sbin, From: opening + 1600_000, Until: opening + 1700_000},
		}
		for i, a := range want {
			for a.Until = a.From + 50_000; a.Until <= want[i].Until; a.Until += 50_000 {
				time.Sleep(50 * time.Second)
				rec.Append(&feed.Batch{Progress: series.Progress{Horizon: a.Until, Absences: []series.Absence{a}}})
			}
		}
		for _, m := range []Merged{rec.Merged, openAll(t, killed(t, dir))} {
			for bounds, want := range map[span][]series.Absence{
				{from: 0, to: Forever}:                             want,
				{from: opening + 1000, to: opening + 2000}:         want[:1],
				{from: opening + 1500_000, to: opening + 1600_000}: nil,
			} {
				got, err := m.Absences(t.Context(), sbin, bounds.from, bounds.to)
				if err != nil || !slices.Equal(got, want) {
					t.Errorf("%v: got %v, %v", bounds, got, err)
				}
			}
			if _, to := m.Taped(); to != 0 {
				t.Error("there is a tape")
			}
		}
	})
}
