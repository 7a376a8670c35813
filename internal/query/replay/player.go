package replay

import (
	"cmp"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/serve/server"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

const (
	// gathering is the pause after a sub, so that a strategy which opens
	// several streams gets all of them from the same moment, and one that only
	// wanted history has let go.
	gathering = time.Second

	windowEntries = 50_000   // about as many as are read ahead
	chunkBytes    = 32 << 10 // sent at a time, when there is no waiting between
)

// track is one series that a connection holds.
type track struct {
	symbol      market.Symbol
	tf          market.Timeframe
	sessionOnly bool
	sent, to    market.Time // what is left to play ends after sent, and by to
}

// player is one connection's playback. Its run owns all of it.
type player struct {
	*Recording
	conn *server.Conn

	tracks []*track
	played market.Time    // every track has been sent up to here
	ahead  []series.Entry // read and not yet sent, in order
	due    time.Time      // when what was last sent was due
	warned bool           // of damage
}

func newPlayer(r *Recording, conn *server.Conn) *player { return &player{Recording: r, conn: conn} }

func (p *player) run(requests <-chan wire.Message) {
	timer := time.NewTimer(time.Hour)
	defer timer.Stop()
	var next <-chan time.Time // nil while nothing is held
	for {
		select {
		case <-p.conn.Context().Done():
			return
		case request := <-requests:
			if p.answer(request) {
				p.ahead = nil
				p.due = time.Now().Add(gathering)
				next = timer.C
				timer.Reset(gathering)
			} else if len(p.tracks) == 0 {
				next = nil
			}
		case <-next:
			if err := p.step(); err != nil {
				p.fail(err)
				return
			}
			if len(p.ahead) == 0 {
				p.conn.Bye(wire.CodeEnd, "the replay is over")
				return
			}
			timer.Reset(time.Until(p.due))
		}
	}
}

// fail ends a replay that would otherwise have a hole with no label.
func (p *player) fail(err error) {
	if p.conn.Context().Err() == nil {
		p.Log.Error("replay stopped", "err", err)
		p.conn.Fail(0, err)
		p.conn.Bye(wire.CodeEnd, "the replay failed: "+err.Error())
	}
}

// step sends what is due, and works out what is next and when.
func (p *player) step() error {
	var chunk []byte
	for len(p.ahead) > 0 && (p.ahead[0].End == p.played || len(chunk) == 0 || p.Speed == 0 && len(chunk) < chunkBytes) {
		chunk = wire.AppendEntry(chunk, &p.ahead[0])
		p.played = p.ahead[0].End
		p.ahead = p.ahead[1:]
	}
	if err := p.conn.SendPaced(chunk); err != nil {
		return err
	}
	if len(p.ahead) == 0 {
		if err := p.readAhead(); err != nil || len(p.ahead) == 0 {
			return err
		}
	}
	if e := &p.ahead[0]; p.Speed > 0 && p.played > 0 {
		// No wait is longer than a bar, which skips nights and outages.
		p.due = p.due.Add(time.Duration(float64(min(e.End.Sub(p.played), e.Timeframe.Duration())) / p.Speed))
	}
	return nil
}

// read yields what a track is sent of the entries with after < End <= until.
// Damage is no error here, since the store puts a gap in place of what is lost.
func (p *player) read(t *track, after, until market.Time) iter.Seq2[series.Entry, error] {
	return func(yield func(series.Entry, error) bool) {
		for e, err := range p.Readers.Read(p.conn.Context(), t.symbol, t.tf, after, until) {
			if _, damaged := errors.AsType[*store.DamageError](err); damaged {
				p.warnOf(err)
			} else if (e.InSession() || !t.sessionOnly) && !yield(e, err) {
				return
			}
		}
	}
}

func (p *player) warnOf(damage error) {
	if !p.warned {
		p.Log.Warn("part of the recording is damaged; gaps stand for what is lost", "err", damage)
	}
	p.warned = true
}

// readAhead reads a window of time that begins with the next entry of any track.
func (p *player) readAhead() error {
	first := store.Forever
	shortest := market.Day1
	for _, t := range p.tracks {
		t.sent = max(t.sent, p.played)
		shortest = min(shortest, t.tf)
		for e, err := range p.read(t, t.sent, t.to) {
			if err != nil {
				return err
			}
			first = min(first, e.End)
			break
		}
	}
	if first == store.Forever {
		return nil
	}
	until := first.Add(shortest.Duration() * time.Duration(windowEntries/len(p.tracks)))
	for _, t := range p.tracks {
		for e, err := range p.read(t, t.sent, min(until, t.to)) {
			if err != nil {
				return err
			}
			p.ahead = append(p.ahead, e)
		}
	}
	slices.SortFunc(p.ahead, func(a, b series.Entry) int {
		return cmp.Or(cmp.Compare(a.End, b.End), cmp.Compare(a.Timeframe, b.Timeframe), cmp.Compare(a.Symbol, b.Symbol))
	})
	return nil
}
