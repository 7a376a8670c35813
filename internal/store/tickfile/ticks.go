package tickfile

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/tickmux/tickmux/market"
)

// Why a tick does not do.
var (
	ErrNoTime  = errors.New("every tick needs its time")
	ErrNoTotal = errors.New("it keeps falling, so it is no running total")
)

// fallsMin is how many falls of the totals show a column of sizes, if they are
// also a quarter of the changes.
const fallsMin = 4

// plainTotal names a running total and nothing else. It falls where a recorder writes
// 0 for a message that has none.
const plainTotal = "vol_traded_today"

// tickRows reads a file's ticks in the order written.
type tickRows struct {
	*rows

	rises, falls int // of a symbol's total from one second to a later one
	idle         int // rows with neither a price nor volume, or with only a total
	wild         tally
	noVolume     market.Symbol
}

// next reads the next tick into a row.
func (r *tickRows) next(into *row) error {
	return r.advance(func() error { return r.parse(into) })
}

func (r *tickRows) parse(into *row) error {
	if err := r.checkWidth(roleSymbol, rolePrice, roleTime); err != nil {
		return err
	}
	*into = row{}
	t := &into.Tick
	t.line = r.line
	if err := r.parseNumbers(t); err != nil {
		return err
	}
	if t.Idle() {
		return r.parseIdle(into)
	}
	err := r.parseTimes(t)
	if errors.Is(err, ErrNoTime) && !t.Last.Known() && !t.Size.Known() {
		r.idle++ // its total comes again with the next tick
		return errNoData
	}
	if err != nil {
		return err
	}
	l, err := r.listing()
	if err != nil {
		return err
	}
	if r.lacksDigits(t, l.price) {
		return ErrCutShort
	}
	into.follow(l)
	r.follow(l, t)
	return nil
}

func (r *tickRows) parseNumbers(t *Tick) error {
	fields := [roles]*market.Optional{
		rolePrice: &t.Last, roleTotal: &t.Volume, roleSize: &t.Size, roleOpen: &t.Open, roleHigh: &t.High, roleLow: &t.Low,
		roleOpenInterest: &t.OpenInterest, roleBid: &t.Bid, roleAsk: &t.Ask, roleBidSize: &t.BidSize, roleAskSize: &t.AskSize,
		rolePrevClose: &t.PrevClose, roleLastSize: &t.LastSize,
	}
	for _, of := range r.wanted {
		if fields[of] == nil || !r.has(of) {
			continue
		}
		digits, places, simple := r.numbers.simple(r.at(r.index[of]))
		if simple && (places == 0 || places <= pricePlaces && !of.isCount()) {
			*fields[of] = market.Some(market.NewDecimal(digits, places))
		} else if err := r.parseNumber(of, fields[of]); err != nil {
			return err
		}
	}
	return nil
}

// parseNumber reads one in any spelling.
func (r *tickRows) parseNumber(of role, field *market.Optional) error {
	text := r.cell(of)
	if text == "" {
		return nil
	}
	read := r.numbers.price
	switch {
	case of == roleSize || of == roleLastSize:
		read = r.numbers.size
	case of.isCount():
		read = r.numbers.count
	}
	value, err := read(text)
	switch {
	case err == nil:
		*field = market.Some(value)
	case errors.Is(err, ErrRange):
		r.wild.add(r.line)
	default:
		return r.badCell(of, err)
	}
	return nil
}

// parseIdle counts a row with no price or volume. One that has open interest is still
// a tick, at its own time or else at that of its symbol's row before.
func (r *tickRows) parseIdle(into *row) error {
	if r.isFiller() {
		return errNoData
	}
	r.idle++
	if !into.OpenInterest.Known() {
		return errNoData
	}
	l, err := r.listing()
	if err != nil {
		return errNoData
	}
	at, _ := r.time(roleTime, toTheSecond) // 0 if it has none
	at = cmp.Or(at, l.stamp)
	if at == 0 {
		return errNoData
	}
	*into = row{Tick: Tick{Quote: market.Quote{Symbol: l.symbol, Time: at, OpenInterest: into.OpenInterest}, line: r.line}}
	into.follow(l)
	return nil
}

// parseTimes leaves Time 0 if the stamp is wild, for the Scanner to put right.
func (r *tickRows) parseTimes(t *Tick) (err error) {
	t.Time, err = r.time(roleTime, toTheSecond)
	if err != nil {
		return err
	}
	t.TradeTime, err = r.time(roleTradeTime, toTheSecond)
	if err != nil || t.Time != 0 {
		return err
	}
	stamp := r.cell(roleTime)
	if stamp == "" || stamp == "0" {
		t.Time = t.TradeTime
	}
	if t.Time == 0 && (stamp == "" || t.Last.OrZero().IsZero()) {
		return r.badCell(roleTime, ErrNoTime)
	}
	return nil
}

// lacksDigits reports whether a row that may be cut short ends in a price that is
// under half the one before.
func (r *tickRows) lacksDigits(t *Tick, previous market.Decimal) bool {
	if !r.unfinished && r.width() >= len(r.names) {
		return false
	}
	var last market.Optional
	switch r.width() - 1 {
	case r.index[rolePrice]:
		last = t.Last
	case r.index[roleLow]:
		last = t.Low
	}
	price, known := last.Get()
	return known && price.Add(price).Less(previous)
}

// follow brings an instrument up to date with its tick.
func (r *tickRows) follow(l *listing, t *Tick) {
	t.Symbol = l.symbol
	if t.Volume.Known() && l.total.Known() && t.Time != l.stamp && t.Time.Sub(l.stamp).Abs() < behindMax {
		switch change := t.Volume.OrZero().Cmp(l.total.OrZero()); {
		case change == 0:
		case change > 0 == (t.Time > l.stamp):
			r.rises++
		case l.fell:
			r.falls++
		default:
			l.fell = true // as yesterday's total does when trading begins
		}
	}
	l.advance(t)
	switch {
	case r.has(roleTotal):
	case l.isIndex():
		t.Size = market.Optional{}
	case r.has(roleSize):
		t.Size = market.Some(t.Size.OrZero())
	default:
		r.noVolume = l.symbol
	}
}

func (l *listing) advance(t *Tick) {
	l.stamp = t.Time
	l.total = t.Volume
	if price, known := t.Last.Get(); known {
		l.price = price
	}
}

// checkTotals refuses a file whose totals are sizes, unless the user says that they are not.
func (r *tickRows) checkTotals() error {
	if r.falls < fallsMin || 3*r.falls < r.rises || r.opts.Columns.gives(roleTotal) {
		return nil
	}
	name := printable(r.names[r.index[roleTotal]])
	if fold(name) == fold(plainTotal) {
		return nil
	}
	flag := "--columns size=" + name
	if r.opts.Columns.byPosition {
		flag = "the role size to --columns"
	}
	return &Error{File: r.name, Cause: fmt.Errorf("%s: %w: if it is each tick's volume, add %s", name, ErrNoTotal, flag)}
}

func (r *tickRows) notes() []string {
	notes := r.damageNotes()
	if r.idle != 0 {
		notes = append(notes, fmt.Sprintf("%s: left out rows that show no trade: %d", r.name, r.idle))
	}
	if r.wild.rows != 0 {
		notes = append(notes, fmt.Sprintf("%s:%d: set aside numbers that no venue sends: %d", r.name, r.wild.firstLine, r.wild.rows))
	}
	if r.noVolume != "" {
		notes = append(notes, fmt.Sprintf("%s: no column is known to hold volume, so %s has none: name one with --columns total=NAME or size=NAME", r.name, r.noVolume))
	}
	return notes
}
