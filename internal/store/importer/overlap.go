package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/store/tickfile"
)

// Files overlap if one begins with rows that the other has, one after another, up
// to the end of either. That is proof unless those rows are trades of one second:
// the same trades could as well have been made twice, on both sides of a cut.

// EqualRows says what equal rows with sizes are, where the files cannot tell.
type EqualRows string

// The answers. With neither, such files are refused.
const (
	Trades  EqualRows = "trades"  // each is a trade
	Repeats EqualRows = "repeats" // they are one trade
)

// ErrEqualRows reports trades that may be there twice, or may have been made twice.
var ErrEqualRows = errors.New("with no running total, they may be one trade that is repeated, or separate trades: " +
	"add --equal-rows repeats if the rows overlap, or --equal-rows trades if they do not, as in the parts of one file")

// areRepeats settles whether t, which two pieces have, is one trade.
func (j *job) areRepeats(pieces []*piece, a, b *piece, t *tick) (bool, error) {
	if slices.Index(pieces, b) < slices.Index(pieces, a) {
		a, b = b, a
	}
	if answer := cmp.Or(b.EqualRows, j.EqualRows); answer != "" {
		return answer == Repeats, nil
	}
	where := a.File + " and " + b.File + " have"
	if a == b {
		where = a.File + " has, in places that are apart,"
	}
	return false, fmt.Errorf("%s equal rows of %s at %s: %w", where, t.symbol, t.time.UTC().In(calendar.IST()).Format(time.DateTime), ErrEqualRows)
}

// withoutContained returns the pieces less those that add nothing to another. Of
// equal ones the earliest stays.
func (j *job) withoutContained(ctx context.Context, pieces []*piece) ([]*piece, error) {
	pieces = slices.DeleteFunc(slices.Clone(pieces), (*piece).isForgotten)
	for i := len(pieces) - 1; i >= 0; i-- {
		contained, err := j.isContained(ctx, pieces, pieces[i])
		if err != nil {
			return nil, err
		}
		if contained {
			pieces = slices.Delete(pieces, i, i+1)
		}
	}
	return pieces, nil
}

func (j *job) isContained(ctx context.Context, pieces []*piece, q *piece) (bool, error) {
	for _, later := range pieces[slices.Index(pieces, q)+1:] {
		if grown, err := hasGrown(ctx, q, later); grown || err != nil {
			return grown, err
		}
	}
	var doubt error // which another piece may make needless
	for _, p := range pieces {
		if p == q || p.Ticks < q.Ticks || p.Newest < q.Newest {
			continue
		}
		o, err := overlapOf(ctx, p, q)
		if err != nil {
			return false, err
		}
		if o.ticks < q.Ticks {
			continue
		}
		if p.File == q.File {
			return true, nil
		}
		repeated, err := j.isRepeated(pieces, p, q, o)
		if repeated {
			return true, nil
		}
		doubt = cmp.Or(doubt, err)
	}
	return false, doubt
}

// hasGrown reports whether a later reading of q's file has all of q's rows. The last
// may differ, since the recorder may have written only a part of its last number.
func hasGrown(ctx context.Context, q, later *piece) (bool, error) {
	if later.File != q.File || q.Ticks == 1 || later.Ticks < q.Ticks || !mayRepeat(later, q) {
		return false, nil
	}
	again := runReader{batches: later.run}
	read := 0
	for t, err := range q.run.ticks(ctx) {
		if err != nil {
			return false, err
		}
		whole, err := again.next(ctx)
		if err != nil {
			return false, err
		}
		read++
		if whole.asWritten() != t.asWritten() {
			return read == q.Ticks && whole.symbol == t.symbol && whole.stamp == t.stamp, nil
		}
	}
	return true, nil
}

// findOverlaps notes how many of each piece's first ticks are the last of another.
func (j *job) findOverlaps(ctx context.Context, pieces []*piece) error {
	for _, q := range pieces {
		for _, p := range pieces {
			if p == q || slices.Contains(q.partOf, p) {
				continue
			}
			o, err := overlapOf(ctx, p, q)
			if err != nil {
				return err
			}
			if o.ticks == 0 || !o.severalSeconds && p.LongestShared(&q.Survey) > 0 { // so one does not go on from the other
				continue
			}
			repeated, err := j.isRepeated(pieces, p, q, o)
			if err != nil {
				return err
			}
			if repeated {
				q.repeats = max(q.repeats, o.ticks)
			}
			p.partOf = append(p.partOf, q)
			q.partOf = append(q.partOf, p)
		}
	}
	return nil
}

// isRepeated reports whether the ticks that q shares with p are p's own.
func (j *job) isRepeated(pieces []*piece, p, q *piece, o overlap) (bool, error) {
	span := p.Symbols[q.first.symbol]
	switch {
	case o.severalSeconds, span.Oldest < q.first.time && q.first.time < span.Newest:
		return true, nil
	case o.hasSize:
		return j.areRepeats(pieces, p, q, &q.first)
	}
	return o.hasTotal, nil // an index's prices do no harm twice, and may be needed twice
}

// overlap describes the first ticks of a piece.
type overlap struct {
	ticks                             int
	severalSeconds, hasSize, hasTotal bool
}

var overlapSeed = maphash.MakeSeed()

// excerpt is some ticks in a row, by their number and the sum of their hashes.
type excerpt struct {
	ticks int
	sum   uint64
}

func (s *excerpt) add(t *tick) {
	s.ticks++
	s.sum += maphash.Comparable(overlapSeed, t.asWritten())
}

func (s excerpt) less(start excerpt) excerpt {
	return excerpt{ticks: s.ticks - start.ticks, sum: s.sum - start.sum}
}

// overlapOf returns the most of q's first ticks that p has one after another, up to
// the end of either.
func overlapOf(ctx context.Context, p, q *piece) (longest overlap, err error) {
	if !mayRepeat(p, q) {
		return overlap{}, nil
	}
	candidates, most, err := excerptsFrom(ctx, p, &q.first, q.Ticks)
	if err != nil || most == 0 {
		return overlap{}, err
	}
	var read excerpt
	var o overlap
	for t, err := range q.run.ticks(ctx) {
		if err != nil {
			return overlap{}, err
		}
		read.add(t)
		o.ticks++
		o.severalSeconds = o.severalSeconds || t.time != q.first.time
		o.hasSize = o.hasSize || !t.size.OrZero().IsZero()
		o.hasTotal = o.hasTotal || t.total.Known()
		if candidates[read] {
			longest = o
		}
		if read.ticks == most {
			break
		}
	}
	return longest, nil
}

// mayRepeat reports whether p can have q's first tick, and stand in for any other.
func mayRepeat(p, q *piece) bool {
	span := p.Symbols[q.first.symbol]
	if span == nil || !span.Holds(q.first.time) && p.Shared(&q.Span) == 0 { // the first one's stamp may be wild
		return false
	}
	for symbol := range p.Forgotten {
		if q.has(symbol) {
			return false
		}
	}
	return true
}

// excerptsFrom returns each excerpt of p that begins with the given tick, and has
// the given length or ends p. It returns the greatest length too.
func excerptsFrom(ctx context.Context, p *piece, first *tick, length int) (found map[excerpt]bool, most int, err error) {
	found = map[excerpt]bool{}
	if p.batchSpans == nil {
		p.batchSpans = map[int]tickfile.Span{}
	}
	var read excerpt
	var starts []excerpt // what had been read before each that has not ended
	for i := range p.run {
		if span, known := p.batchSpans[i]; known && len(starts) == 0 && !span.Holds(first.writtenAt()) {
			continue
		}
		var span tickfile.Span
		for t, err := range p.run[i : i+1].ticks(ctx) {
			if err != nil {
				return nil, 0, err
			}
			span.Include(t.writtenAt())
			if t.stamp == first.stamp && t.asWritten() == first.asWritten() {
				starts = append(starts, read)
			}
			if len(starts) == 0 {
				continue
			}
			read.add(t)
			oldest := read.less(starts[0])
			most = max(most, oldest.ticks)
			if oldest.ticks == length {
				found[oldest] = true
				starts = starts[1:]
			}
		}
		p.batchSpans[i] = span
	}
	for _, start := range starts {
		found[read.less(start)] = true
	}
	return found, most, nil
}
