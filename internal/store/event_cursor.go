package store

import (
	"cmp"
	"context"
	"slices"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

// eventCursor is a place in one provider's stream.
type eventCursor struct {
	reader       *Reader
	stream       stream
	after, until Position
	most         int // events to hold at a time
	sealed       int64
	partitions   []partition
	recent       []byte // packed, from memory

	next   []event // read, and not yet taken
	losses []Loss  // to damage, in this refill
	damage error
}

// newEventCursors looks in memory before it looks for files, as sealing moves
// events the same way.
func (r *Reader) newEventCursors(streams []stream, after, until Position, most int) (cursors []*eventCursor, err error) {
	r.lock()
	for _, s := range streams {
		c := &eventCursor{reader: r, stream: s, after: after, until: until, most: most, sealed: r.sealed}
		for _, t := range r.tails {
			c.recent = append(c.recent, t.events[s]...)
		}
		cursors = append(cursors, c)
	}
	r.mu.Unlock()
	partitions := map[shelf][]partition{}
	for _, c := range cursors {
		s := c.stream.Kind.shelf()
		if _, listed := partitions[s]; !listed {
			partitions[s], err = r.folder.partitions(s)
			if err != nil {
				return nil, err
			}
		}
		c.partitions = partitions[s]
	}
	return cursors, nil
}

// refill leaves the cursor with an event to take, unless it has ended. It returns
// what it passed that was lost to damage.
func (c *eventCursor) refill(ctx context.Context) ([]Loss, error) {
	c.losses = nil
	for len(c.next) == 0 && c.after < c.until {
		if err := cmp.Or(ctx.Err(), c.step()); err != nil {
			return nil, err
		}
	}
	return c.losses, nil
}

func (c *eventCursor) step() error {
	for len(c.partitions) > 0 && PositionAfter(c.partitions[0].to-1) <= c.after {
		c.partitions = c.partitions[1:]
	}
	var events []event
	horizon := c.until
	if len(c.partitions) > 0 && positionAt(c.partitions[0].from) <= horizon {
		p := c.partitions[0]
		err := c.reader.folder.withFiles(p, c.sealed, func(paths []string) (err error) {
			events, horizon, err = c.readFiles(paths, min(c.until, PositionAfter(p.to-1)))
			return err
		})
		if err != nil {
			return err
		}
	}
	events = slices.AppendSeq(events, unpackEvents(c.stream, c.recent))
	events = slices.DeleteFunc(events, func(e event) bool { return e.Position <= c.after || e.Position > horizon })
	slices.SortStableFunc(events, byPosition)
	c.next = keepLast(events, func(a, b event) bool { return a.Position == b.Position })
	c.after = horizon
	return nil
}

// readFiles returns all the stream's events up to a horizon, which is no later
// than until, and perhaps more.
func (c *eventCursor) readFiles(paths []string, until Position) (events []event, horizon Position, err error) {
	horizon = until
	for i, path := range paths {
		var found []event
		file, err := c.reader.footers.open(path, openEvents)
		if err == nil {
			found, err = file.nextEvents(c.stream, c.after, horizon, c.most)
		}
		if unlessDamage(err) != nil {
			return nil, 0, err
		}
		if err != nil {
			c.damage = err
			if file == nil {
				c.loseFile(paths[:i], paths[i+1:])
			} else {
				horizon = min(horizon, c.loseBlock(file))
			}
		}
		if len(found) > 0 {
			horizon = found[len(found)-1].Position
			events = append(events, found...)
		}
	}
	return events, horizon, nil
}

// loseFile accounts for a file with no footer, which lies between the given ones.
func (c *eventCursor) loseFile(before, after []string) {
	loss := Loss{Start: c.partitions[0].from, End: c.partitions[0].to}
	for i, path := range slices.Concat(before, after) {
		file, err := c.reader.footers.open(path, openEvents)
		switch {
		case err != nil || file.events.Kinds == 1<<absenceEvent:
		case i < len(before):
			loss.Start = max(loss.Start, file.events.Last.Time())
		default:
			loss.End = min(loss.End, file.events.First.Time()+1)
		}
	}
	c.losses = append(c.losses, loss)
}

// loseBlock accounts for the block that the cursor cannot read, and returns where it ends.
func (c *eventCursor) loseBlock(file *sealedFile) Position {
	end := file.events.Last
	if last := file.events.Blocks[file.eventBlockAfter(c.stream, c.after)]; last.stream == c.stream {
		end = last.Position
	}
	c.losses = append(c.losses, Loss{Start: max(c.after, file.events.First).Time(), End: end.Time() + 1})
	return end
}

// rest returns all the events that are left.
func (c *eventCursor) rest(ctx context.Context) (events []event, err error) {
	for c.after < c.until {
		if _, err := c.refill(ctx); err != nil {
			return nil, err
		}
		events = append(events, c.next...)
		c.next = nil
	}
	return events, c.damage
}

// events returns a stream's events in all the live providers, in order. With a
// DamageError it still returns what could be read.
func (m Merged) events(ctx context.Context, s stream, after, until Position) (all []event, damage error) {
	for _, r := range m.Only(Live) {
		cursors, err := r.newEventCursors([]stream{s}, after, until, blockRows)
		if err != nil {
			return nil, err
		}
		events, err := cursors[0].rest(ctx)
		if unlessDamage(err) != nil {
			return nil, err
		}
		if err != nil {
			damage = err
		}
		all = append(all, events...)
	}
	slices.SortStableFunc(all, byPosition)
	return all, damage
}

// Absences returns the symbol's absences that overlap the span, oldest first.
// With a DamageError it still returns what could be read.
func (m Merged) Absences(ctx context.Context, symbol market.Symbol, after, until market.Time) (absences []series.Absence, err error) {
	// An absence is stored under its end. One that lasts is stored at every seal.
	lookAhead := min(until, sentMax) + dayMillis
	events, err := m.events(ctx, stream{Kind: absenceEvent, Symbol: symbol}, PositionAfter(after), PositionAfter(lookAhead))
	for _, e := range keepLast(events, sameAbsence) {
		if a := e.absence(); a.From < until {
			absences = append(absences, a)
		}
	}
	return absences, err
}
