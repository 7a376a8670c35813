package store

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

// loss is a block of a file that cannot be read, or a whole file whose footer
// cannot. It works out the gaps that stand for the lost rows.
type loss struct {
	reader *Reader

	// The lost rows have keys after the first of these and up to the second. Each
	// is nil where the file does not say.
	afterKey, lastKey *rowKey
	lastEnd           market.Time // no lost row ends later

	// exact has the span of each series' lost rows. It is nil unless the columns
	// that say so can be read, and then the files on either side give the bounds.
	exact         map[seriesID]series.Entry
	home          partition
	before, after []string
}

// lossOf describes a block of file, or all that is at path if file is nil.
func (r *Reader) lossOf(path string, file *sealedFile, block int) (l *loss, err error) {
	l = &loss{reader: r, lastEnd: Forever}
	if r.folder.is(Candles) {
		l.exact = map[seriesID]series.Entry{} // candles are fetched again
		return l, nil
	}
	if file != nil {
		l.lastKey = &file.Blocks[block]
		l.lastEnd = file.LastEnd
		if block > 0 {
			l.afterKey = &file.Blocks[block-1]
		}
		rows, err := file.readKeys(block)
		if err == nil {
			l.exact = spansOf(rows)
			return l, nil
		}
		if unlessDamage(err) != nil {
			return nil, err
		}
	}
	l.home, l.before, l.after, err = r.folder.neighbours(path)
	return l, err
}

func storeGap(id seriesID, start, end market.Time) series.Entry {
	return series.OfGap(market.Gap{Symbol: id.Symbol, Timeframe: id.Timeframe, Start: start, End: end, Reason: market.GapStore})
}

func spansOf(rows []series.Entry) map[seriesID]series.Entry {
	spans := map[seriesID]series.Entry{}
	for i := range rows {
		id, start := idOf(&rows[i]), rows[i].Start
		if span, ok := spans[id]; ok {
			start = min(start, span.Start)
		}
		spans[id] = storeGap(id, start, rows[i].End)
	}
	return spans
}

// gaps returns those of every series, in the order of their keys.
func (l *loss) gaps() (gaps []series.Entry, err error) {
	symbols := l.reader.Symbols()
	for tf := range series.Timeframes {
		for _, symbol := range symbols {
			gap, err := l.gap(seriesID{Timeframe: tf, Symbol: symbol})
			if err != nil {
				return nil, err
			}
			gaps = append(gaps, gap...)
		}
	}
	return gaps, nil
}

// gap returns the gap of one series, or none if the loss cannot have touched it.
func (l *loss) gap(id seriesID) ([]series.Entry, error) {
	if l.exact != nil {
		if gap, ok := l.exact[id]; ok {
			return []series.Entry{gap}, nil
		}
		return nil, nil
	}
	sortsBefore := l.afterKey != nil && id.compare(l.afterKey.seriesID) < 0
	sortsAfter := l.lastKey != nil && id.compare(l.lastKey.seriesID) > 0
	if sortsBefore || sortsAfter || shelfOf(id.Timeframe) != l.home.shelf {
		return nil, nil
	}
	end, err := l.end(id)
	if err != nil || !l.home.holds(end) {
		return nil, err
	}
	start, err := l.start(id)
	if err != nil || start >= end {
		return nil, err
	}
	return []series.Entry{storeGap(id, start, end)}, nil
}

// start returns where a series' entry before the loss ends.
func (l *loss) start(id seriesID) (market.Time, error) {
	if l.afterKey != nil && l.afterKey.seriesID == id {
		return l.afterKey.End, nil
	}
	previous, err := l.reader.nearest(l.before, func(f *sealedFile) ([]series.Entry, error) { return f.last(id) })
	if len(previous) == 0 {
		return l.reader.known(id.Symbol).first, err
	}
	return previous[len(previous)-1].End, nil
}

// end returns the latest that a lost row of a series can end.
func (l *loss) end(id seriesID) (market.Time, error) {
	if l.lastKey != nil && l.lastKey.seriesID == id {
		return l.lastKey.End, nil
	}
	end := min(l.lastEnd, l.home.to, l.reader.sealedTo(id))
	if end <= l.home.from {
		return end, nil
	}
	next, err := l.reader.nearest(l.after, func(f *sealedFile) ([]series.Entry, error) { return f.next(id, 0, Forever) })
	if len(next) > 0 {
		end = min(end, next[0].Start)
	}
	return end, err
}

// sealedTo returns where the part of a series that is in files ends.
func (r *Reader) sealedTo(id seriesID) (end market.Time) {
	r.lock()
	defer r.mu.Unlock()
	if known := r.state[id.Symbol]; known != nil {
		end = known.ends[id.Timeframe]
	}
	if hole, open := r.holes[id]; open {
		end = min(end, hole.start())
	}
	for _, t := range r.tails {
		for e := range unpack(id.Symbol, t.entries[id]) {
			end = min(end, e.Start)
			break
		}
	}
	return end
}

// nearest returns what find finds in the first of the files that has anything.
func (r *Reader) nearest(paths []string, find func(*sealedFile) ([]series.Entry, error)) (found []series.Entry, err error) {
	for _, path := range paths {
		file, err := r.footers.open(path, openSealed)
		if err == nil {
			found, err = find(file)
		}
		if unlessDamage(err) != nil {
			return nil, err
		}
		if err == nil && len(found) > 0 {
			return found, nil
		}
	}
	return nil, nil
}

// neighbours returns a file's partition, and the files of its shelf on either
// side of it, nearest first. A gateway's series run through them in order.
func (f folder) neighbours(path string) (home partition, before, after []string, err error) {
	partitions, err := f.partitions(barShelf, timeframeShelf, dailyShelf)
	i := slices.IndexFunc(partitions, func(p partition) bool { return f.partitionPath(p) == filepath.Dir(path) })
	if i < 0 {
		return home, nil, nil, err
	}
	home = partitions[i]
	for _, p := range slices.DeleteFunc(partitions, func(p partition) bool { return p.shelf != home.shelf }) {
		parts, _, err := f.parts(p)
		if err != nil {
			return home, nil, nil, err
		}
		for _, name := range parts {
			other := f.partPath(p, name)
			switch cmp.Compare(other, path) { // names sort by time
			case -1:
				before = append(before, other)
			case 1:
				after = append(after, other)
			}
		}
	}
	slices.Reverse(before)
	return home, before, after, nil
}
