package store

import (
	"context"
	"errors"
	"slices"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

// vacantMax is how many partitions in a row a cursor looks for in vain before it lists
// the shelf, which takes as long as looking for a few hundred.
const vacantMax = 16

// cursor is a place in a series. It is only a time, so that it outlives the
// files that it has been reading.
type cursor struct {
	reader       *Reader
	id           seriesID
	after, until market.Time
	sealed       int64
	vacant       int                          // how many partitions in a row have had no file
	recent       []series.Entry               // from memory
	spare        []series.Entry               // what the last step returned
	mended       map[string]bool              // the files that have had their chance to be repaired
	lost         map[lostBlock][]series.Entry // the series' gap in each, if it has one
	damage       error
}

// lostBlock is a block that cannot be read. With no footer, a file is one block.
type lostBlock struct {
	path  string
	block int
}

// newCursor looks in memory before it looks for files, as sealing moves entries
// the same way.
func (r *Reader) newCursor(id seriesID, after, until market.Time) *cursor {
	c := &cursor{reader: r, id: id, after: after, until: after, mended: map[string]bool{}, lost: map[lostBlock][]series.Entry{}}
	var runs [][]byte
	r.lock()
	if known := r.state[id.Symbol]; known != nil && id.Timeframe < series.Timeframes {
		c.after = max(after, known.first)
		c.until = min(until, known.ends[id.Timeframe])
	}
	for _, t := range r.tails {
		runs = append(runs, t.entries[id])
	}
	if hole, ok := r.holes[id]; ok {
		runs = append(runs, appendEntry(nil, hole.gap(id)))
	}
	c.sealed = r.sealed
	r.mu.Unlock()
	if c.after >= c.until {
		return c
	}
	for _, run := range runs {
		for e := range unpack(id.Symbol, run) {
			if c.after < e.End && e.End <= c.until {
				c.recent = append(c.recent, e)
			}
		}
	}
	c.recent = inOrder(c.recent)
	return c
}

// step returns the next few entries, or none, and moves past them. They last until the next step.
func (c *cursor) step(ctx context.Context) ([]series.Entry, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	entries, horizon, err := c.readStored()
	if damage, ok := errors.AsType[*DamageError](err); ok {
		c.mended[damage.Path] = true
		c.reader.mend(ctx, damage)
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	for len(c.recent) > 0 && c.recent[0].End <= horizon {
		entries = append(entries, c.recent[0])
		c.recent = c.recent[1:]
	}
	c.after = horizon
	if entries != nil {
		c.spare = entries
	}
	entries = inOrder(entries)
	for len(entries) > 0 && entries[len(entries)-1].End > horizon {
		entries = entries[:len(entries)-1]
	}
	return entries, nil
}

// readStored returns all the entries that files have up to a horizon, and perhaps more.
func (c *cursor) readStored() (entries []series.Entry, horizon market.Time, err error) {
	p := shelfOf(c.id.Timeframe).partitionAt(c.after)
	if c.vacant > vacantMax {
		c.vacant = 0
		horizon, err = c.reader.folder.nextStored(p)
		return nil, min(horizon, c.until), err
	}
	c.vacant++
	err = c.reader.scans.withFiles(c.reader.folder, p, c.sealed, func(paths []string) (err error) {
		if len(paths) > 0 {
			c.vacant = 0
		}
		entries, horizon, err = c.readFiles(paths, min(c.until, p.to))
		return err
	})
	return entries, horizon, err
}

// readFiles reads the files of a partition, oldest first. It stops the horizon where
// one of them has no more for now, which keeps later ones from being read too soon.
func (c *cursor) readFiles(paths []string, until market.Time) (entries []series.Entry, horizon market.Time, err error) {
	horizon = until
	for i, path := range paths {
		found, more, err := c.readFile(path, horizon)
		if err != nil {
			return nil, 0, err
		}
		if len(found) == 0 {
			continue
		}
		if more || i < len(paths)-1 {
			horizon = found[len(found)-1].End
		}
		entries = append(found, entries...)
	}
	return entries, horizon, nil
}

// readFile returns a file's next few entries that end by the horizon, and whether it may have more of the series.
func (c *cursor) readFile(path string, horizon market.Time) (found []series.Entry, more bool, err error) {
	file, err := c.reader.footers.open(path, openSealed)
	if err == nil {
		if file.LastEnd <= c.after || file.FirstEnd > horizon {
			return nil, false, nil
		}
		found, err = c.reader.scans.nextInto(c.spare, file, c.id, c.after, horizon)
		if len(found) > 0 {
			c.spare = nil
			more = file.goesOn(c.id, c.after)
		}
	}
	if err == nil && !c.mended[path] {
		err = file.flaw()
	}
	if _, damaged := errors.AsType[*DamageError](err); !damaged || !c.mended[path] {
		return found, more, err
	}
	c.damage = err
	gap, err := c.gapFor(path, file)
	if len(gap) == 0 || gap[0].End <= c.after || gap[0].End > horizon {
		return nil, false, err
	}
	return slices.Clone(gap), true, nil
}

// gapFor returns the gap, if any, for the block that the cursor cannot read.
func (c *cursor) gapFor(path string, file *sealedFile) ([]series.Entry, error) {
	at := lostBlock{path: path}
	if file != nil {
		at.block = file.blockAfter(c.id, c.after)
	}
	if gap, known := c.lost[at]; known {
		return gap, nil
	}
	lost, err := c.reader.lossOf(path, file, at.block)
	if err != nil {
		return nil, err
	}
	gap, err := lost.gap(c.id)
	if err == nil {
		c.lost[at] = gap
	}
	return gap, err
}
