package store

import (
	"context"
	"io"
	"iter"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

// cut names the stored entries of a symbol that an import takes out: those with
// after < End <= until and Start <= startBy.
type cut struct {
	after, until, startBy market.Time
	spared                [series.Timeframes]bool
	aside                 bool // they go to damaged/
}

// Replace takes out the symbol's stored entries with after < End <= until, to
// make way for those that are appended afterwards. It spares the given timeframes.
func (m *Import) Replace(symbol market.Symbol, after, until market.Time, spare ...market.Timeframe) {
	c := cut{after: after, until: until, startBy: Forever}
	for _, tf := range spare {
		c.spared[tf] = true
	}
	cuts := m.cuts[symbol]
	if n := len(cuts); n > 0 && !cuts[n-1].aside && cuts[n-1].until == after && cuts[n-1].spared == c.spared {
		cuts[n-1].until = until // every entry is held against every cut, so the fewer the better
		return
	}
	m.cuts[symbol] = append(cuts, c)
}

// SetAside moves the symbol's stored entries with after < End <= until to damaged/.
func (m *Import) SetAside(symbol market.Symbol, after, until market.Time) {
	m.cuts[symbol] = slices.Insert(m.cuts[symbol], 0, cut{after: after, until: until, startBy: Forever, aside: true})
}

// SetGapAside moves a stored gap of over a second to damaged/, in every timeframe.
func (m *Import) SetGapAside(gap *series.Entry) {
	// Its end differs by a millisecond from one timeframe to another.
	c := cut{after: gap.End.Add(-time.Second), until: gap.End.Add(time.Second), startBy: gap.Start, aside: true}
	m.cuts[gap.Symbol] = slices.Insert(m.cuts[gap.Symbol], 0, c)
}

// Removed returns how many stored entries Commit replaced with others, and how
// many it moved to damaged/.
func (m *Import) Removed() (replaced, setAside int) { return m.removed - len(m.aside), len(m.aside) }

func (m *Import) cutOf(e *series.Entry) *cut {
	cuts := m.cuts[e.Symbol]
	for i := range cuts {
		if c := &cuts[i]; c.after < e.End && e.End <= c.until && e.Start <= c.startBy && !c.spared[e.Timeframe] {
			return c
		}
	}
	return nil
}

func (m *Import) isSetAside(e *series.Entry) bool {
	c := m.cutOf(e)
	return c != nil && c.aside
}

// reaches reports whether any cut may take an entry with from <= End <= to.
func (m *Import) reaches(from, to market.Time) bool {
	for _, cuts := range m.cuts {
		if slices.ContainsFunc(cuts, func(c cut) bool { return c.after < to && from <= c.until }) {
			return true
		}
	}
	return false
}

// stageReplacements applies the cuts, and returns the partitions that change.
func (m *Import) stageReplacements(ctx context.Context) ([]partition, error) {
	stored, err := m.folder.partitions(barShelf, timeframeShelf, dailyShelf)
	if err != nil {
		return nil, err
	}
	for _, p := range stored {
		if m.reaches(p.from+1, p.to) {
			if err := m.stageReplacement(ctx, p); err != nil {
				return nil, err
			}
		}
	}
	return m.staging.folder.partitions(shelves...)
}

// stageReplacement writes, if p loses any entry, one file that has all that p is
// to hold and so covers all its files. If p would gain only what it loses, it
// takes p out of the import instead.
func (m *Import) stageReplacement(ctx context.Context, p partition) error {
	staging := m.staging.folder
	old, err := m.soundFiles(p)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(old, func(f *sealedFile) bool { return m.reaches(f.FirstEnd, f.LastEnd) }) {
		return nil
	}
	staged, err := staging.openAll(p)
	if err != nil {
		return err
	}
	var added, same, removed int
	for c, err := range m.changes(ctx, old, staged) {
		switch {
		case err != nil:
			return err
		case c.fate == entryAdded:
			added++
		case c.fate == entryAddedAgain:
			same++
		case c.fate == entryRemoved:
			removed++
			if m.isSetAside(&c.entry) {
				m.aside = append(m.aside, c.entry)
			}
		}
	}
	m.skipped += same
	m.removed += removed
	switch {
	case added+removed == 0:
		return staging.remove(staging.partitionPath(p))
	case same+removed == 0:
		return nil
	}
	parts, _, err := m.folder.parts(p)
	if err != nil {
		return err
	}
	return staging.publish(p, part{first: parts[0].first, last: m.staging.last}, func(w io.Writer) error {
		return writeIndexed(w, func(yield func(series.Entry, error) bool) {
			for c, err := range m.changes(ctx, old, staged) {
				if c.fate != entryRemoved && !yield(c.entry, err) {
					return
				}
			}
		})
	})
}

// entryChange is what an import does to one entry.
type entryChange struct {
	entry series.Entry
	fate  fate
}

type fate uint8

const (
	entryKept fate = iota
	entryAdded
	entryAddedAgain // it is cut, and an equal one is staged
	entryRemoved
)

// changes yields every old and staged entry, in the order of their keys.
func (m *Import) changes(ctx context.Context, old, staged []*sealedFile) iter.Seq2[entryChange, error] {
	return func(yield func(entryChange, error) bool) {
		nextStaged, stop := iter.Pull2(interleaveFiles(ctx, staged))
		defer stop()
		fresh, freshErr, more := nextStaged()
		for e, err := range interleaveFiles(ctx, old) {
			for more && keyOf(&fresh).compare(keyOf(&e)) < 0 {
				if !yield(entryChange{entry: fresh, fate: entryAdded}, freshErr) {
					return
				}
				fresh, freshErr, more = nextStaged()
			}
			c := entryChange{entry: e, fate: entryRemoved}
			switch {
			case more && fresh == e && err == nil:
				c.fate = entryAddedAgain
				fresh, freshErr, more = nextStaged()
			case m.cutOf(&e) == nil:
				c.fate = entryKept
			}
			if !yield(c, err) {
				return
			}
		}
		for more && yield(entryChange{entry: fresh, fate: entryAdded}, freshErr) {
			fresh, freshErr, more = nextStaged()
		}
	}
}

func (f folder) openAll(p partition) (files []*sealedFile, err error) {
	parts, _, err := f.parts(p)
	if err != nil {
		return nil, err
	}
	for _, name := range parts {
		file, err := openSealed(f.partPath(p, name))
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	return files, nil
}

// soundFiles opens the stored files of p, once it has repaired the damaged ones.
func (m *Import) soundFiles(p partition) ([]*sealedFile, error) {
	if _, err := m.mend(p); err != nil {
		return nil, err
	}
	return m.folder.openAll(p)
}

// mend repairs the damaged files of p, and reports whether it has had any.
func (m *Import) mend(p partition) (damaged bool, err error) {
	if damaged, checked := m.mended[p]; checked {
		return damaged, nil
	}
	parts, err := m.folder.sweep(p)
	if err != nil {
		return false, err
	}
	for _, name := range parts {
		aside, err := m.stored.repair(m.folder.partPath(p, name))
		if err != nil {
			return false, err
		}
		if aside != "" {
			damaged = true
			m.opts.Log.Warn("set a damaged file aside", "file", m.folder.partPath(p, name), "now", aside)
		}
	}
	m.mended[p] = damaged
	return damaged, nil
}

func (m *Import) installAside() error {
	if len(m.aside) == 0 {
		return nil
	}
	return m.folder.create(m.folder.asidePath(m.folder.under("", "impossible-bars.parquet")), func(w io.Writer) error {
		return WriteParquet(w, func(yield func(series.Entry, error) bool) {
			for _, e := range m.aside {
				if !yield(e, nil) {
					return
				}
			}
		})
	})
}

// removeIfEmpty removes the file of a partition that has lost all its entries.
func (m *Import) removeIfEmpty(p partition) error {
	files, err := m.folder.openAll(p)
	if err != nil || len(files) != 1 || len(files[0].Blocks) > 0 {
		return err
	}
	if m.ticks.marks(p) {
		return m.folder.remove(files[0].path)
	}
	return m.folder.removePart(files[0].path)
}

// nextState returns the provider's state as the import leaves it.
func (m *Import) nextState(ctx context.Context) (state, error) {
	next := state{}
	for symbol, staged := range m.staging.state {
		*next.of(symbol) = *staged
	}
	for symbol, stored := range m.stored.state {
		known := next.of(symbol)
		for tf := range series.Timeframes {
			end, err := m.lastUncut(ctx, seriesID{Timeframe: tf, Symbol: symbol}, known.ends[tf], stored.ends[tf])
			if err != nil {
				return nil, err
			}
			known.ends[tf] = end
		}
		if slices.Max(known.ends[:]) != 0 {
			known.first = min(known.first, stored.first)
		}
	}
	return next, nil
}

// lastUncut returns the end of a series' last stored entry that no cut takes, or
// floor if that is later. The series ends at end.
func (m *Import) lastUncut(ctx context.Context, id seriesID, floor, end market.Time) (market.Time, error) {
	if !slices.ContainsFunc(m.cuts[id.Symbol], func(c cut) bool { return c.after < end && end <= c.until }) {
		return max(floor, end), nil
	}
	for end > floor {
		last, err := m.stored.lastBy(ctx, id, end)
		c := m.cutOf(&last)
		switch {
		case err != nil || c == nil:
			return max(floor, last.End), err
		case c.startBy == Forever:
			end = c.after
		default:
			end = last.End - 1
		}
	}
	return floor, nil
}
