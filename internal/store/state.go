package store

import (
	"cmp"
	"errors"
	"os"
	"slices"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

// symbolState is what is known of a symbol without reading its entries.
type symbolState struct {
	mark  series.Mark
	ends  series.Ends
	first market.Time // the earliest Start of an entry

	handover *handover // the latest, or nil
}

// reach returns the latest moment that the symbol's entries or mark account for.
func (s *symbolState) reach() market.Time { return max(slices.Max(s.ends[:]), s.mark.Through) }

// state is a provider's symbols. The state file holds it as of the last sealed
// log, and replacing that file is the step that commits a seal or an import.
type state map[market.Symbol]*symbolState

func (s state) of(symbol market.Symbol) *symbolState {
	if s[symbol] == nil {
		s[symbol] = &symbolState{mark: series.Mark{Symbol: symbol}, first: Forever}
	}
	return s[symbol]
}

func (s *symbolState) note(e *series.Entry) {
	s.first = min(s.first, e.Start)
	s.ends[e.Timeframe] = max(s.ends[e.Timeframe], e.End)
}

// encode returns the records of a state file.
func (s state) encode(sealed int64) []byte {
	b := appendInts(appendHead(nil, recordSealed, ""), sealed)
	for symbol, known := range s {
		b = appendMark(b, &known.mark)
		b = appendInts(appendHead(b, recordSpan, symbol), int64(known.first))
		b = appendEnds(b, known.ends)
		if known.handover != nil {
			b = appendHandover(b, known.handover)
		}
	}
	return b
}

func (f folder) saveState(records []byte) error {
	return f.create(f.statePath(), writeAll(headerOf(records), records))
}

// journal is what the state file and the logs after it add up to.
type journal struct {
	state  state
	tape   tapeState
	tail   *tail
	sealed int64 // the last log that is in Parquet files
	last   int64 // the last log that there is, or sealed

	damage []*DamageError

	// pastLoss is nil until a batch is lost, and then holds the series that have
	// gone on since.
	pastLoss map[seriesID]bool

	// tapeBroken says that a batch was lost since the last event.
	tapeBroken bool
}

func newJournal() *journal { return &journal{state: state{}, tail: newTail()} }

// loadJournal reads a provider's journal, starting again if a gateway seals it meanwhile.
func loadJournal(f folder) (*journal, error) {
	for {
		before, _ := os.ReadFile(f.statePath()) // load reports a failure
		j := newJournal()
		err := j.load(f)
		if after, _ := os.ReadFile(f.statePath()); slices.Equal(before, after) {
			return j, err
		}
	}
}

func (j *journal) load(f folder) error {
	logs, err := f.logs()
	if err != nil {
		return err
	}
	if err := j.loadState(f, logs); err != nil {
		return err
	}
	j.last = j.sealed
	for _, n := range logs {
		if n <= j.sealed {
			continue
		}
		j.last = n
		err := readLog(f.logPath(n), j.apply, j.noteLoss)
		if damage, ok := errors.AsType[*DamageError](err); ok && errors.Is(damage.Cause, errTorn) {
			continue // a crash, which took the batch's marks along with its entries
		}
		if damage, ok := errors.AsType[*DamageError](err); ok && errors.Is(damage.Cause, errRecord) {
			_ = j.noteLoss() // the rest of the log was not read
		}
		if err := j.excuse(err); err != nil {
			return err
		}
	}
	return nil
}

// loadState reads the state file, which is one batch, or does without it.
func (j *journal) loadState(f folder, logs []int64) error {
	var loaded bool
	err := readLog(f.statePath(), func(records []byte) error {
		err := j.apply(records)
		loaded = err == nil
		return err
	}, stopAtLoss)
	if err := j.excuse(unlessGone(err)); err != nil || loaded {
		return err
	}
	return j.rebuild(f, logs)
}

// excuse notes an error that is damage, and returns any other.
func (j *journal) excuse(err error) error {
	if damage, ok := errors.AsType[*DamageError](err); ok {
		j.damage = append(j.damage, damage)
		return nil
	}
	return err
}

func (j *journal) noteLoss() error {
	j.pastLoss = map[seriesID]bool{}
	j.tapeBroken = true
	j.tape.ended = false
	return nil
}

func (j *journal) apply(records []byte) error {
	d := decoder{rest: records}
	for len(d.rest) > 0 {
		kind := d.byte()
		symbol := market.Symbol(d.text())
		start := d.rest
		body := func() []byte { return start[:len(start)-len(d.rest)] }
		switch kind {
		case recordEntry:
			if e := d.entry(symbol); d.err == nil {
				j.addEntry(&e, body())
			}
		case recordQuote:
			if at, _ := d.quote(); d.err == nil {
				j.tail.addEvent(stream{Kind: quoteEvent, Symbol: symbol}, appendEvent(nil, positionAt(at), body()))
			}
		case recordEvent:
			j.applyEvent(&d, symbol)
		case recordTape:
			d.tape(&j.tape)
		case recordLoss:
			j.tape.lose(Loss{Start: d.time(), End: d.time()})
		case recordMark:
			if m := d.mark(symbol); d.err == nil {
				j.coverLoss(seriesID{Timeframe: market.Second1, Symbol: symbol}, m.Through)
				j.state.of(symbol).mark = m
			}
		case recordRange:
			j.state.of(symbol).mark.Range = d.dayRange()
		case recordSpan:
			known := j.state.of(symbol)
			known.first = d.time()
			known.ends = d.ends()
		case recordHandover:
			if h := d.handover(symbol); d.err == nil {
				j.state.of(symbol).handover = h
			}
		case recordSealed:
			j.sealed = d.int()
		default:
			d.fail()
		}
	}
	return d.err
}

func (j *journal) applyEvent(d *decoder, symbol market.Symbol) {
	s := stream{Kind: eventKind(d.byte()), Symbol: symbol}
	start := d.rest
	e := d.event(s)
	if d.err != nil || s.Kind >= eventKinds {
		d.fail()
		return
	}
	if j.tapeBroken && s.Kind != absenceEvent {
		j.tapeBroken = false
		resumes := e.Position.Time()
		j.tape.lose(Loss{Start: cmp.Or(j.tape.to.Time(), resumes.Add(-2*logDelay)), End: resumes + 1})
	}
	j.tape.note(e.eventKey)
	j.tail.addEvent(s, start[:len(start)-len(d.rest)])
}

func (j *journal) addEntry(e *series.Entry, body []byte) {
	j.tape.ended = false
	j.coverLoss(idOf(e), e.Start)
	j.state.of(e.Symbol).note(e)
	j.tail.addEntry(idOf(e), body)
}

// coverLoss is told where a series goes on. The first time after a lost batch, it
// puts a gap over what the batch may have held. A series that never goes on has
// its mark from before the loss, so the restart gap covers it.
func (j *journal) coverLoss(id seriesID, resumes market.Time) {
	if j.pastLoss == nil || j.pastLoss[id] {
		return
	}
	j.pastLoss[id] = true
	known := j.state.of(id.Symbol)
	start := known.ends[id.Timeframe]
	switch {
	case id.Timeframe == market.Second1:
		start = max(start, known.mark.Through)
	case start == 0 && known.first != Forever:
		start = known.first
	}
	if 0 < start && start < resumes {
		j.addGap(new(storeGap(id, start, resumes)))
	}
}

// addGap adds an entry that no log has.
func (j *journal) addGap(gap *series.Entry) {
	j.state.of(gap.Symbol).note(gap)
	j.tail.addEntry(idOf(gap), appendEntry(nil, gap))
}

// rebuild stands in for a lost state file by reading every entry. The running
// totals are not among them, so the next gap will have no volume.
func (j *journal) rebuild(f folder, logs []int64) error {
	j.state = state{}
	j.tape = tapeState{}
	j.sealed = 0
	partitions, err := f.partitions(shelves...)
	for _, p := range partitions {
		parts, _, err := f.parts(p)
		if err != nil {
			return err
		}
		for _, file := range parts {
			if len(logs) > 0 && file.first >= logs[0] {
				continue // the logs will be sealed again
			}
			j.sealed = max(j.sealed, file.last)
			if err := j.excuse(j.rebuildFrom(f.partPath(p, file), p.shelf)); err != nil {
				return err
			}
		}
	}
	for _, known := range j.state {
		known.mark.Through = known.ends[market.Second1]
	}
	if j.tape.to != 0 {
		j.tape.lose(Loss{Start: j.tape.from, End: j.tape.to.Time() + 1}) // only the state knew where its losses were
	}
	return err
}

func (j *journal) rebuildFrom(path string, s shelf) error {
	if !s.hasEvents {
		return scanFile(path, func(e *series.Entry) { j.state.of(e.Symbol).note(e) })
	}
	file, err := openEvents(path)
	if err != nil || file.schema == formerQuoteSchema {
		return unlessDamage(err) // a replay marks the loss
	}
	if file.events.Kinds == 1<<absenceEvent {
		return nil
	}
	j.tape.from = min(cmp.Or(j.tape.from, Forever), file.events.First.Time())
	j.tape.to = max(j.tape.to, file.events.Last)
	for _, name := range file.events.Markets {
		j.tape.markets = withMarket(j.tape.markets, stream{Kind: progressEvent, Symbol: name})
	}
	return nil
}
