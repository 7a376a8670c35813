package hub

import (
	"cmp"
	"container/heap"
	"context"
	"iter"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

// track is one series of a catch-up, with what is still to be sent of it: the
// entries in ahead, then the rest of the recording, then those in held.
type track struct {
	*seam
	catchUp *catchUp
	past    Past

	after   market.Time // where it resumes
	resumes bool        // the request gave that time

	ahead     []series.Entry
	recording readState
	held      []series.Entry
	short     bool  // it has less of a past than was asked for
	failure   error // why it is short, if a read failed
}

// readState is how much of the recording a track has read.
type readState uint8

const (
	unread readState = iota
	partlyRead
	allRead
)

func (t *track) done() bool {
	return t.cancelled.Load() || len(t.ahead) == 0 && t.recording == allRead && len(t.held) == 0
}

// begins returns the earliest end in the past that was asked for, once the history has been read.
func (t *track) begins() market.Time {
	switch {
	case len(t.ahead) > 0:
		return t.ahead[0].End
	case t.resumes:
		return t.after
	}
	return never
}

// fill reports whether the track has an entry ahead, after reading on if it must.
func (t *track) fill(ctx context.Context) bool {
	if t.cancelled.Load() {
		return false
	}
	if len(t.ahead) == 0 && t.recording != allRead {
		t.noteFailure(ctx, t.readPage(ctx))
	}
	if len(t.ahead) == 0 {
		t.ahead = t.held
		t.held = nil
	}
	return len(t.ahead) > 0
}

func (t *track) noteFailure(ctx context.Context, err error) {
	if err != nil && ctx.Err() == nil {
		t.short = true
		t.failure = err
	}
}

// readHistory reads the last bars before the point of resuming, or before the present.
func (t *track) readHistory(ctx context.Context, want series.Recent) {
	want.Symbol = t.symbol.name
	want.Timeframe = t.tf
	if t.resumes {
		want.Until = max(t.after, 1) // 0 would mean the present
	} else {
		t.recording = allRead
	}
	entries, short, err := t.past.Last(ctx, want)
	t.ahead = entries
	t.short = short
	t.noteFailure(ctx, err)
	if len(entries) > 0 {
		t.sent = 0
	}
}

// readPage reads the next entries of the recording. No read is left open, since
// a request may have thousands of series.
func (t *track) readPage(ctx context.Context) error {
	from := max(t.sent, t.after)
	joined := from <= 0 || !t.resumes || t.recording != unread
	t.recording = allRead
	// Starting just before it finds the client's last entry too.
	for e, err := range t.past.After(ctx, t.symbol.name, t.tf, max(from-1, 0)) {
		if err != nil {
			return err
		}
		joined = joined || e.Start <= from
		if e.End > from {
			t.ahead = append(t.ahead, e)
		}
		if len(t.ahead) == t.catchUp.page {
			t.recording = partlyRead
			break
		}
	}
	if joined || len(t.ahead) == 0 {
		return nil
	}
	// It is short if the recording begins after the client's last entry, as when
	// retention has deleted what lay between.
	for first, err := range t.past.After(ctx, t.symbol.name, t.tf, 0) {
		if first.Start > from {
			t.short = true
			t.unrecorded = true
		}
		return err
	}
	return nil
}

// merged yields the tracks' entries that end by limit, in order of end, then
// timeframe, then symbol.
func merged(ctx context.Context, tracks []*track, limit market.Time) iter.Seq2[*track, *series.Entry] {
	return func(yield func(*track, *series.Entry) bool) {
		var queue trackQueue
		for _, t := range tracks {
			if t.fill(ctx) {
				queue = append(queue, t)
			}
		}
		heap.Init(&queue)
		for len(queue) > 0 && queue[0].ahead[0].End <= limit {
			t := queue[0]
			if !yield(t, &t.ahead[0]) {
				return
			}
			t.ahead = t.ahead[1:]
			if t.fill(ctx) {
				heap.Fix(&queue, 0)
			} else {
				heap.Pop(&queue)
			}
		}
	}
}

// trackQueue is a heap of tracks by their next entry.
type trackQueue []*track

func (q trackQueue) Len() int      { return len(q) }
func (q trackQueue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *trackQueue) Push(t any)   { *q = append(*q, t.(*track)) }

func (q trackQueue) Less(i, j int) bool {
	a, b := &q[i].ahead[0], &q[j].ahead[0]
	if a.End != b.End {
		return a.End < b.End
	}
	return cmp.Or(cmp.Compare(a.Timeframe, b.Timeframe), cmp.Compare(a.Symbol, b.Symbol)) < 0
}

func (q *trackQueue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}
