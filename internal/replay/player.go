package replay

import (
	"cmp"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/series"
	"github.com/tickmux/tickmux/internal/server"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/internal/wire"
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
	symbol   market.Symbol
	tf       market.Timeframe
	reader   *store.Reader
	sent, to market.Time // what is left to play ends after sent, and by to
}

// player is one connection's playback. Its run owns all of it.
type player struct {
	*Recording
	conn *server.Conn

	tracks []*track
	played market.Time    // every track has been sent up to here
	ahead  []series.Entry // read and not yet sent, in order
	due    time.Time      // when what was last sent was due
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
				p.ahead, p.due, next = nil, time.Now().Add(gathering), timer.C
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
		chunk, p.played, p.ahead = wire.AppendEntry(chunk, &p.ahead[0]), p.ahead[0].End, p.ahead[1:]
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

// readAhead reads a window of time that begins with the next entry of any track.
func (p *player) readAhead() error {
	ctx, first, shortest := p.conn.Context(), store.Forever, market.Day1
	for _, t := range p.tracks {
		t.sent, shortest = max(t.sent, p.played), min(shortest, t.tf)
		for e, err := range t.reader.Read(ctx, t.symbol, t.tf, t.sent, t.to) {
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
		for e, err := range t.reader.Read(ctx, t.symbol, t.tf, t.sent, min(until, t.to)) {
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
