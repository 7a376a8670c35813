package store

import (
	"context"
	"errors"
	"iter"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

// Forever is later than any entry.
const Forever market.Time = math.MaxInt64

const dayMillis = market.Time(24 * time.Hour / time.Millisecond)

// Reader reads one provider. It is safe for concurrent use.
type Reader struct {
	folder  folder
	footers *footers
	scans   *scanCache
	hours   Hours

	// A Recorder sets these: absorb brings memory up to date, with mu held, and
	// mend waits for a file that cannot be read to be replaced.
	absorb func()
	mend   func(context.Context, *DamageError)

	mu     sync.Mutex
	state  state
	tape   tapeState
	sealed int64   // files of later logs are not committed
	tails  []*tail // oldest first
	holes  map[seriesID]*hole
	damage []*DamageError // in the journal of a Reader that cannot mend it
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
	return newReader(f, j), nil
}

// OpenAll is OpenReadOnly for every provider that FindProviders lists.
func OpenAll(dir string) (Merged, error) {
	m, _, err := loadProviders(dir, nil, kinds...)
	return m, err
}

// loadProviders reads the journal of each provider of the given kinds.
func loadProviders(dir string, fault func(op, path string) error, of ...Kind) (m Merged, journals []*journal, err error) {
	providers, err := FindProviders(dir)
	if err != nil {
		return nil, nil, err
	}
	for _, provider := range providers {
		if !slices.Contains(of, KindOf(provider)) {
			continue
		}
		f := folder{root: filepath.Clean(dir), provider: provider, fault: fault}
		j, err := loadJournal(f)
		if err != nil {
			return nil, nil, err
		}
		m = append(m, newReader(f, j))
		journals = append(journals, j)
	}
	err = m.coverHandovers(func(to *Reader, gap series.Entry) {
		journals[slices.Index(m, to)].addGap(&gap)
	})
	return m, journals, err
}

func newReader(f folder, j *journal) *Reader {
	footers := newFooters()
	return &Reader{
		folder: f, absorb: func() {}, mend: func(context.Context, *DamageError) {},
		state: j.state, tape: j.tape, sealed: j.sealed, tails: []*tail{j.tail}, damage: j.damage,
		holes: map[seriesID]*hole{}, footers: footers, scans: newScanCache(footers),
	}
}

// Provider returns the provider's name.
func (r *Reader) Provider() string { return r.folder.provider }

func (r *Reader) venue() string { return strings.TrimSuffix(r.Provider(), string(Live)) }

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

// marked returns the symbols that have entries or a mark.
func (r *Reader) marked() []market.Symbol {
	r.lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.state))
}

// Read yields the entries of a series with after < End <= until, oldest first,
// that were there when the loop began. Where a damaged file has not been
// repaired it yields a gap for what is lost, reads on, and ends with a DamageError.
func (r *Reader) Read(ctx context.Context, symbol market.Symbol, tf market.Timeframe, after, until market.Time) iter.Seq2[series.Entry, error] {
	return func(yield func(series.Entry, error) bool) {
		for run, err := range r.runs(ctx, seriesID{Timeframe: tf, Symbol: symbol}, after, until) {
			for i := range run {
				if !yield(run[i], nil) {
					return
				}
			}
			if err != nil {
				yield(series.Entry{}, err)
			}
		}
	}
}

// runs is Read, some entries at a time. They last until the next.
func (r *Reader) runs(ctx context.Context, id seriesID, after, until market.Time) iter.Seq2[[]series.Entry, error] {
	return func(yield func([]series.Entry, error) bool) {
		c := r.newCursor(id, after, until)
		for c.after < c.until {
			run, err := c.step(ctx)
			if err != nil {
				yield(nil, err)
				return
			}
			if len(run) > 0 && !yield(run, nil) {
				return
			}
		}
		if c.damage != nil {
			yield(nil, c.damage)
		}
	}
}

// firstAfter returns the first entry of a series that ends after t, or a zero one.
// Like lastBy, it passes over damage.
func firstAfter(ctx context.Context, r seriesReader, id seriesID, t market.Time) (series.Entry, error) {
	for e, err := range r.Read(ctx, id.Symbol, id.Timeframe, t, Forever) {
		return e, unlessDamage(err)
	}
	return series.Entry{}, nil
}

// lastBy returns the last entry of a series that ends by t, or a zero one.
func (r *Reader) lastBy(ctx context.Context, id seriesID, t market.Time) (series.Entry, error) {
	return searchBack(ctx, r, id, t)
}

func searchBack(ctx context.Context, r seriesReader, id seriesID, t market.Time) (last series.Entry, err error) {
	from, to := r.Span(id.Symbol)
	until := min(t, to)
	for reach := 16 * lengthOf(id.Timeframe); last.End == 0 && until > from; reach *= 4 {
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
