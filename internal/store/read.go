package store

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"iter"
	"math"
	"slices"
	"sync"

	"github.com/tickmux/tickmux/internal/series"
	"github.com/tickmux/tickmux/market"
)

// Forever is later than any entry.
const Forever market.Time = math.MaxInt64

// readAttempts lets a read try a damaged file again, once it may have been replaced.
const readAttempts = 2

// Reader reads one provider. It is safe for concurrent use.
type Reader struct {
	folder  folder
	footers *footers

	// A Recorder sets these: absorb brings memory up to date, with mu held, and
	// mend waits for a file that cannot be read to be replaced.
	absorb func()
	mend   func(context.Context, *DamageError)

	mu     sync.Mutex
	state  state
	sealed int64                     // files of later logs are not committed
	tails  []*tail                   // oldest first
	holes  map[seriesID]series.Entry // gaps for what is being dropped
	damage []*DamageError            // in the journal of a Reader that cannot mend it
}

// OpenReadOnly returns the provider as it is now, whether or not a gateway or an
// import is writing to it. It changes nothing, and needs no closing.
func OpenReadOnly(dir, provider string) (*Reader, error) {
	f, err := folderOf(dir, provider, nil)
	if err != nil {
		return nil, err
	}
	j, err := loadJournal(f)
	if err != nil {
		return nil, err
	}
	r := newReader(f, j)
	r.damage = j.damage
	return r, nil
}

func newReader(f folder, j *journal) *Reader {
	return &Reader{
		folder: f, absorb: func() {}, mend: func(context.Context, *DamageError) {},
		state: j.state, sealed: j.sealed, tails: []*tail{j.tail},
		holes: map[seriesID]series.Entry{}, footers: newFooters(),
	}
}

// Damage lists the files of the journal that OpenReadOnly had to do without.
func (r *Reader) Damage() []*DamageError { return r.damage }

func (r *Reader) lock() {
	r.mu.Lock()
	r.absorb()
}

func (r *Reader) known(symbol market.Symbol) symbolState {
	r.lock()
	defer r.mu.Unlock()
	if known := r.state[symbol]; known != nil {
		return *known
	}
	return symbolState{mark: series.Mark{Symbol: symbol}, first: Forever}
}

// State returns the symbol's last mark and the ends of its series. They are zero
// but for the mark's Symbol if it was never recorded.
func (r *Reader) State(symbol market.Symbol) (series.Mark, series.Ends) {
	known := r.known(symbol)
	return known.mark, known.ends
}

// Span returns the earliest Start and the latest End of the symbol's entries in
// any timeframe, or zeros if it has none.
func (r *Reader) Span(symbol market.Symbol) (from, to market.Time) {
	known := r.known(symbol)
	to = slices.Max(known.ends[:])
	return min(known.first, to), to
}

// Symbols returns, sorted, the symbols that have entries.
func (r *Reader) Symbols() (symbols []market.Symbol) {
	r.lock()
	defer r.mu.Unlock()
	for symbol, known := range r.state {
		if known.first != Forever {
			symbols = append(symbols, symbol)
		}
	}
	slices.Sort(symbols)
	return symbols
}

// Read yields the entries of a series with after < End <= until, oldest first,
// that were there when the loop began. It reads on past a damaged file that no
// gap has replaced, and then ends with its DamageError.
func (r *Reader) Read(ctx context.Context, symbol market.Symbol, tf market.Timeframe, after, until market.Time) iter.Seq2[series.Entry, error] {
	return func(yield func(series.Entry, error) bool) {
		c, err := r.newCursor(seriesID{tf, symbol}, after, until)
		for err == nil && c.after < c.until {
			var entries []series.Entry
			entries, err = c.step(ctx)
			for _, e := range entries {
				if !yield(e, nil) {
					return
				}
			}
		}
		if err = cmp.Or(err, c.damage); err != nil {
			yield(series.Entry{}, err)
		}
	}
}

// Last returns the last n bars of a series and the gaps among and after them,
// oldest first. With a DamageError it still returns what could be read.
func (r *Reader) Last(ctx context.Context, want series.Recent) (last []series.Entry, damage error) {
	symbol, tf, n := want.Symbol, want.Timeframe, want.Bars
	known := r.known(symbol)
	until, reach := known.ends[tf], market.Time(n)*market.Time(tf.Duration().Milliseconds())
	for ; n > 0 && until > known.first; until, reach = until-reach, 2*reach {
		var found []series.Entry
		for e, err := range r.Read(ctx, symbol, tf, until-reach, until) {
			if _, damaged := errors.AsType[*DamageError](err); damaged {
				damage = err
			} else if err != nil {
				return nil, err
			} else if e.InSession() || !want.SessionOnly {
				found = append(found, e)
			}
			if len(found)%blockRows == 0 {
				found, _ = lastBars(found, n)
			}
		}
		found, n = lastBars(found, n)
		last = append(found, last...)
	}
	return last, damage
}

// firstAfter returns the first entry of a series that ends after t, or a zero one.
// Like lastBy, it passes over damage.
func (r *Reader) firstAfter(ctx context.Context, id seriesID, t market.Time) (series.Entry, error) {
	for e, err := range r.Read(ctx, id.Symbol, id.Timeframe, t, Forever) {
		return e, unlessDamage(err)
	}
	return series.Entry{}, nil
}

// lastBy returns the last entry of a series that ends by t, or a zero one.
func (r *Reader) lastBy(ctx context.Context, id seriesID, t market.Time) (last series.Entry, err error) {
	known := r.known(id.Symbol)
	until := min(t, known.ends[id.Timeframe])
	for reach := 16 * lengthOf(id.Timeframe); last.End == 0 && until > known.first; reach *= 4 {
		for e, err := range r.Read(ctx, id.Symbol, id.Timeframe, until-reach, until) {
			if err == nil {
				last = e
			} else if unlessDamage(err) != nil {
				return last, err
			}
		}
		until -= reach
	}
	return last, nil
}

func lengthOf(tf market.Timeframe) market.Time { return market.Time(tf.Duration().Milliseconds()) }

func unlessDamage(err error) error {
	if _, damaged := errors.AsType[*DamageError](err); damaged {
		return nil
	}
	return err
}

// Choose returns the first reader that has bars of a series with after < End <=
// until, else the first that knows its symbol, else nil.
func Choose(ctx context.Context, readers []*Reader, symbol market.Symbol, tf market.Timeframe, after, until market.Time) (chosen *Reader) {
	for _, r := range readers {
		if _, to := r.Span(symbol); to != 0 && chosen == nil {
			chosen = r
		}
		for e, err := range r.Read(ctx, symbol, tf, after, until) {
			if err != nil || !e.IsGap() {
				return r // an error is reported when it is met again
			}
		}
	}
	return chosen
}

// lastBars cuts entries down to n bars, and says how many more are wanted.
func lastBars(entries []series.Entry, n int) ([]series.Entry, int) {
	for i := len(entries) - 1; i >= 0; i-- {
		if !entries[i].IsGap() {
			if n--; n == 0 {
				return entries[i:], 0
			}
		}
	}
	return entries, n
}

// cursor is a place in a series. It is only a time, so that it outlives the
// files that it has been reading.
type cursor struct {
	reader       *Reader
	id           seriesID
	after, until market.Time
	sealed       int64
	partitions   []partition
	recent       []series.Entry // from memory
	failures     map[string]int // by file
	damage       error
}

// newCursor looks in memory before it looks for files, as sealing moves entries
// the same way.
func (r *Reader) newCursor(id seriesID, after, until market.Time) (c *cursor, err error) {
	c = &cursor{reader: r, id: id, after: after, until: after, failures: map[string]int{}}
	var runs [][]byte
	r.lock()
	if known := r.state[id.Symbol]; known != nil && id.Timeframe < series.Timeframes {
		c.after, c.until = max(after, known.first), min(until, known.ends[id.Timeframe])
	}
	for _, t := range r.tails {
		runs = append(runs, t.entries[id])
	}
	if hole, ok := r.holes[id]; ok {
		runs = append(runs, appendEntry(nil, &hole))
	}
	c.sealed = r.sealed
	r.mu.Unlock()
	if c.after >= c.until {
		return c, nil
	}
	for _, run := range runs {
		for e := range unpack(id.Symbol, run) {
			if c.after < e.End && e.End <= c.until {
				c.recent = append(c.recent, e)
			}
		}
	}
	c.recent = inOrder(c.recent)
	c.partitions, err = r.folder.partitions(shelfOf(id.Timeframe))
	return c, err
}

// step returns the next few entries, or none, and moves past them.
func (c *cursor) step(ctx context.Context) (entries []series.Entry, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	for len(c.partitions) > 0 && c.partitions[0].to <= c.after {
		c.partitions = c.partitions[1:]
	}
	horizon := c.until
	if len(c.partitions) > 0 && c.partitions[0].from < horizon {
		entries, horizon, err = c.readPartition(c.partitions[0])
	}
	if damage, ok := errors.AsType[*DamageError](err); ok {
		if c.failures[damage.Path]++; c.failures[damage.Path] < readAttempts {
			c.reader.mend(ctx, damage)
		} else {
			c.damage = damage
		}
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	for len(c.recent) > 0 && c.recent[0].End <= horizon {
		entries, c.recent = append(entries, c.recent[0]), c.recent[1:]
	}
	c.after = horizon
	return inOrder(slices.DeleteFunc(entries, func(e series.Entry) bool { return e.End > horizon })), nil
}

// readPartition returns all the entries of p up to a horizon, and perhaps more.
// If a merge takes a file away meanwhile, it starts again.
func (c *cursor) readPartition(p partition) (entries []series.Entry, horizon market.Time, err error) {
	var before []part
	for {
		parts, _, listErr := c.reader.folder.parts(p)
		if listErr != nil || err != nil && !errors.Is(err, errReplaced) && slices.Equal(parts, before) {
			return nil, 0, cmp.Or(listErr, err)
		}
		if entries, horizon, err = c.readParts(p, parts); !errors.Is(err, fs.ErrNotExist) {
			return entries, horizon, err
		}
		before = parts
	}
}

func (c *cursor) readParts(p partition, parts []part) (entries []series.Entry, horizon market.Time, err error) {
	horizon = min(c.until, p.to)
	for _, name := range parts {
		path := c.reader.folder.partPath(p, name)
		if name.first > c.sealed || c.failures[path] == readAttempts {
			continue
		}
		file, err := c.reader.footers.open(path)
		if err != nil {
			return nil, 0, err
		}
		if file.LastEnd <= c.after || file.FirstEnd > horizon {
			continue
		}
		found, err := file.next(c.id, c.after, horizon)
		if err != nil {
			return nil, 0, err
		}
		if len(found) > 0 {
			entries, horizon = append(found, entries...), found[len(found)-1].End
		}
	}
	return entries, horizon, nil
}
