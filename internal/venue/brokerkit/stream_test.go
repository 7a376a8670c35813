package brokerkit_test

import (
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/testkit/brokertest"
	"github.com/tickmux/tickmux/internal/venue"
	"github.com/tickmux/tickmux/internal/venue/dhan"
	"github.com/tickmux/tickmux/internal/venue/fyers/fyersim"
	"github.com/tickmux/tickmux/internal/venue/kite"
	"github.com/tickmux/tickmux/internal/venue/simkit"
	"github.com/tickmux/tickmux/market"
)

const (
	sbin   market.Symbol = "NSE.SBIN-EQ"
	tcs    market.Symbol = "NSE.TCS-EQ"
	nifty  market.Symbol = "NSE.NIFTY50-INDEX"
	future market.Symbol = "NSE.NIFTY27JANFUT"

	held = brokertest.Held
)

var manners = []simkit.Manner{simkit.Explain, simkit.HangUp, simkit.Ignore}

func eachBroker(t *testing.T, test func(*testing.T, *brokertest.Rig)) {
	for _, driver := range []venue.Driver{kite.Driver, dhan.Driver} {
		t.Run(driver.Name, func(t *testing.T) { brokertest.Run(t, driver, test) })
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

// sample returns an instrument of every kind, looked up.
func sample(r *brokertest.Rig) (symbols []market.Symbol) {
	for _, in := range fyersim.Sample(time.Now()) {
		symbols = append(symbols, in.Symbol)
	}
	r.MustLookUp(symbols...)
	return symbols
}

// lost returns the symbols of the losses, all of which must have the code.
func lost(t *testing.T, u feed.Update, code feed.Code) (symbols []market.Symbol) {
	t.Helper()
	for _, loss := range u.Losses {
		equal(t, "code", loss.Why.Code, code)
		symbols = append(symbols, loss.Symbol)
	}
	return symbols
}

func TestStreamGivesTheExchangesStateOfEveryKindOfInstrument(t *testing.T) {
	eachBroker(t, func(t *testing.T, r *brokertest.Rig) {
		symbols, s, moving := sample(r), r.Open(), r.Exchange.NewMarket()
		s.Want(held, symbols...)
		for step := range 20 {
			ticks := s.Take().Ticks
			equal(t, "ticks", len(ticks), len(symbols))
			for _, tick := range ticks {
				want := r.Exchange.State(tick.Symbol)
				want.LowerCircuit = market.Optional{}
				want.UpperCircuit = market.Optional{}
				if !want.Volume.Known() {
					want.TradeTime = 0
				} else if r.Traits().Name == dhan.Driver.Name {
					want.Time = 0
					want.LastSize %= 1 << 16
				}
				equal(t, "tick", tick, feed.Tick{Quote: want.Quote, TradeTime: want.TradeTime, LastSize: market.Int(want.LastSize), Snapshot: step == 0})
			}
			time.Sleep(time.Second)
			moving.Step()
		}
	})
}

func TestABookComesAtOnceAndThenOnlyWhenItChanges(t *testing.T) {
	eachBroker(t, func(t *testing.T, r *brokertest.Rig) {
		r.MustLookUp(sbin)
		s := r.Open()
		s.Want(held, sbin)
		equal(t, "books that nobody wants", len(s.Take().Books), 0)

		s.Want(held|feed.Books, sbin)
		u, want := s.Take(), r.Exchange.State(sbin)
		if len(u.Ticks) != 0 || len(u.Books) != 1 || !slices.Equal(u.Books[0].Bids, want.Bids[:]) || !slices.Equal(u.Books[0].Asks, want.Asks[:]) {
			t.Fatalf("got %v, want the book of %v", u, want)
		}
		r.Exchange.Trade(sbin, market.Int(812), 1)
		equal(t, "books after a trade", len(s.Take().Books), 0)

		ask := market.Level{Price: market.MustDecimal("812.35"), Size: market.Int(9)}
		r.Exchange.PushBook(market.Book{Symbol: sbin, Asks: []market.Level{ask}})
		if books := s.Take().Books; len(books) != 1 || len(books[0].Bids) != 0 || !slices.Equal(books[0].Asks, []market.Level{ask}) {
			t.Errorf("got %v", books)
		}
	})
}

func TestOnlyADeadConnectionIsGivenUp(t *testing.T) {
	eachBroker(t, func(t *testing.T, r *brokertest.Rig) {
		r.MustLookUp(sbin)
		s := r.Open()
		s.Want(held, sbin)
		time.Sleep(10 * time.Minute)
		equal(t, "a quiet one", s.Err(), nil)
		r.Sim.Hang()
		time.Sleep(21 * time.Second)
		equal(t, "one that hangs has ended", s.Err() != nil, true)
	})
}

func TestASymbolThatIsNeverAnsweredIsLost(t *testing.T) {
	eachBroker(t, func(t *testing.T, r *brokertest.Rig) {
		r.MustLookUp(sbin, tcs)
		s := r.Open()
		s.Want(held, sbin)
		r.Sim.Stall()
		s.Want(held, tcs)
		time.Sleep(10 * time.Second)
		equal(t, "early losses", len(s.Take().Losses), 0)
		time.Sleep(40 * time.Second)
		equal(t, "only it is lost", slices.Equal(slices.Compact(lost(t, s.Take(), feed.Unavailable)), []market.Symbol{tcs}), true)
	})
}

func TestAnExpiredContractsTokenIsNeverUsedAgain(t *testing.T) {
	eachBroker(t, func(t *testing.T, r *brokertest.Rig) {
		var ahead atomic.Int64
		r.Env.Now = func() time.Time {
			return time.Now().Add(time.Duration(ahead.Load()))
		}
		r.Reopen()
		r.MustLookUp(sbin, future)
		s := r.Open()
		s.Want(held, sbin, future)
		ahead.Store(int64(90 * 24 * time.Hour))
		time.Sleep(5 * time.Second)
		equal(t, "lost", slices.Equal(lost(t, s.Take(), feed.Unknown), []market.Symbol{future}), true)
		s.Want(held, future)
		equal(t, "subscribed", slices.Equal(r.Sim.Subscribed(), []market.Symbol{sbin}), true)
		u, err := r.PollFor(future)
		equal(t, "polled", err == nil && len(u.Ticks) == 0 && len(lost(t, u, feed.Unknown)) == 1, true)
	})
}

// overflow fills Kite's first connection, and returns two symbols more.
func overflow(r *brokertest.Rig, s *brokertest.Stream) (first, more []market.Symbol) {
	var symbols []market.Symbol
	for _, stock := range fyersim.Stocks(3002) {
		r.Exchange.List(stock)
		symbols = append(symbols, stock.Symbol)
	}
	r.MustLookUp(symbols...)
	s.Want(held, symbols[:3000]...)
	s.Take()
	return symbols[:3000], symbols[3000:]
}

func TestConnectionsAreOpenedOnlyWhileTheyAreNeeded(t *testing.T) {
	brokertest.Run(t, kite.Driver, func(t *testing.T, r *brokertest.Rig) {
		s := r.Open()
		first, more := overflow(r, s)
		equal(t, "connections", r.Sim.Stats().Open, 1)
		s.Want(held, more...)
		equal(t, "connections", r.Sim.Stats().Open, 2)
		equal(t, "snapshots", len(s.Take().Ticks), 2)
		s.Want(0, first...)
		equal(t, "connections", r.Sim.Stats().Open, 1)
		r.Exchange.Trade(more[0], market.Int(100), 1)
		equal(t, "ticks", len(s.Take().Ticks), 1)
		r.Sim.Drop()
		equal(t, "the stream has ended", s.Err() != nil, true)
	})
}

func TestOneStalledConnectionAmongSeveralIsFound(t *testing.T) {
	brokertest.Run(t, kite.Driver, func(t *testing.T, r *brokertest.Rig) {
		s := r.Open()
		first, more := overflow(r, s)
		s.Want(held, more...)
		tradeFor := func(seconds int) {
			for range seconds {
				r.Exchange.Trade(first[0], market.Int(100), 1)
				time.Sleep(time.Second)
			}
		}
		tradeFor(120)
		equal(t, "with symbols that only do not trade", s.Err(), nil)
		r.Sim.Conns()[1].Stall()
		tradeFor(40)
		equal(t, "the stream has ended", s.Err() != nil, true)
		equal(t, "losses", len(s.Take().Losses), 0)
	})
}

func TestAConnectionTooManyCostsOnlyItsOwnSymbols(t *testing.T) {
	brokertest.Run(t, kite.Driver, func(t *testing.T, r *brokertest.Rig) {
		s := r.Open()
		first, more := overflow(r, s)
		r.Open().Want(0) // two of the user's other programs
		r.Open().Want(0)
		for _, manner := range manners {
			r.Sim.SetFaults(simkit.Faults{Manner: manner})
			s.Want(held, more...)
			time.Sleep(20 * time.Second)
			r.Exchange.Trade(first[0], market.Int(100), 1)
			u := s.Take()
			if s.Err() != nil || len(u.Losses) != 2 || u.Losses[0].Symbol != more[0] || len(u.Ticks) == 0 {
				t.Errorf("manner %d: %v, losses %v", manner, s.Err(), u.Losses)
			}
			s.Want(0, more...)
		}
	})
}

func TestARefusedTokenIsToldApartAndNeverShown(t *testing.T) {
	for _, manner := range manners[:2] {
		for _, noPlan := range []bool{false, true} {
			eachBroker(t, func(t *testing.T, r *brokertest.Rig) {
				r.MustLookUp(sbin)
				r.Sim.SetFaults(simkit.Faults{Manner: manner, NoPlan: noPlan})
				if !noPlan {
					r.Sim.ExpireToken()
				}
				_, pollErr := r.PollFor(sbin)
				_, candlesErr := r.Candles(t.Context(), sbin, market.Day1, 0, market.TimeOf(time.Now()))
				for _, err := range []error{r.Open().Err(), pollErr, candlesErr} {
					if !errors.Is(err, feed.ErrToken) || strings.Contains(err.Error()+r.Logged(), r.Sim.Token()) {
						t.Errorf("manner %d, no plan %v: %v", manner, noPlan, err)
					}
				}
			})
		}
	}
}

func TestAFailedDialDoesNotShowItsURL(t *testing.T) {
	eachBroker(t, func(t *testing.T, r *brokertest.Rig) {
		r.Broker.FeedURL = "ws://nowhere"
		r.Reopen()
		if err := r.Open().Err(); err == nil || errors.Is(err, feed.ErrToken) || strings.Contains(err.Error(), r.Sim.Token()) {
			t.Errorf("got %v", err)
		}
	})
}

func TestATokenFileIsReadAsPeopleSaveIt(t *testing.T) {
	eachBroker(t, func(t *testing.T, r *brokertest.Rig) {
		token, clean := r.Sim.Token(), r.Credential()
		for _, text := range []string{token, token + "\r\n", "\ufeff" + token + "\n\n", `"` + token + `" `} {
			r.WriteToken(text)
			equal(t, "credential", r.Credential().Version == clean.Version && r.Credential().Err == nil, true)
		}
		for _, text := range []string{"", "\xff\xfea\x00b\x00", token + "\n" + token, "access_token = " + token, "otherkey:" + token, strings.Repeat("a", 1<<15)} {
			r.WriteToken(text)
			if err := r.Credential().Err; err == nil || !strings.Contains(err.Error(), string(r.Broker.TokenFile)) || strings.Contains(err.Error(), token) {
				t.Errorf("%.30q: %v", text, err)
			}
		}
	})
}

func TestLoginNeverReplacesATokenThatMayWork(t *testing.T) {
	eachBroker(t, func(t *testing.T, r *brokertest.Rig) {
		token := r.Sim.Token()
		for _, faults := range []simkit.Faults{{}, {NoPlan: true}, {RESTDown: true}, {Throttle: true}} {
			r.Sim.SetFaults(faults)
			_, err := r.LogIn(strings.NewReader(""), false)
			equal(t, "it could not tell", err != nil, faults.RESTDown || faults.Throttle)
			equal(t, "token", r.TokenText(), token)
			equal(t, "the broker's token", r.Sim.Token(), token)
		}
	})
}

func TestLoginNeverReplacesAFileThatItCannotRead(t *testing.T) {
	eachBroker(t, func(t *testing.T, r *brokertest.Rig) {
		token := r.Sim.Token()
		for _, text := range []string{`{"access_token": "` + token + `"}`, "otherkey:" + token} {
			r.WriteToken(text)
			printed, err := r.LogIn(strings.NewReader(""), false)
			equal(t, "it refused before it began", err != nil && printed == "", true)
			equal(t, "the file", r.TokenText(), text)
			equal(t, "the broker's token", r.Sim.Token(), token)
		}
	})
}
