package tickfile

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/market"
)

// Why a candle does not do.
var (
	ErrImpossible = errors.New("no candle has such values")
	ErrOffGrid    = errors.New("is --tf right? If the times are UTC, and would fit 5:30 later, add --zone UTC")
	ErrTicks      = errors.New("this looks like a file of ticks, since it has a last price: leave out --tf, or name the close with --columns close=NAME")
	ErrSparse     = errors.New("the candles are longer than --tf says")
	ErrStamped    = errors.New("no candle is stamped with a session's open, but one is with the next time after it: " +
		"add --stamped end if each is stamped with its end, or else --stamped start")
)

// stepsMin is how many equal steps between candles show their timeframe.
const stepsMin = 3

// CandleOptions say what the rows of a file of candles are.
type CandleOptions struct {
	Options
	Calendar  *calendar.Calendar
	Timeframe market.Timeframe
	Stamped   Stamped
}

// Stamped says which bound of a candle its time is.
type Stamped uint8

// The bounds. With neither it is the start, unless the file suggests otherwise.
const (
	AtStart Stamped = iota + 1
	AtEnd
)

// Candles yields a file's candles in the order written, each on the calendar's grid.
type Candles struct {
	*rows
	opts      CandleOptions
	schedules map[*listing]*calendar.Schedule
	noVolume  market.Symbol

	step  market.Time         // the greatest that divides all those from one candle to the next
	steps map[market.Time]int // how many were exactly as long as step was then

	atOpen, afterOpen int // how many are stamped with the day's open, and one candle later
}

// NewCandles finds the columns of r, whose format the name's extension gives.
func NewCandles(r io.Reader, name string, opts CandleOptions) (*Candles, error) {
	rows, err := newRows(r, name, candleRoles, opts.Options)
	if err != nil {
		return nil, err
	}
	// A tick's open, high and low are the day's, and its close is yesterday's.
	asTicks, _ := layoutOf(rows.names, tickRoles, &opts.Options)
	if asTicks.has(rolePrice) && opts.Timeframe != market.Day1 && !opts.Columns.gives(roleClose) {
		return nil, &Error{File: name, Cause: ErrTicks}
	}
	return &Candles{rows: rows, opts: opts, schedules: map[*listing]*calendar.Schedule{}, steps: map[market.Time]int{}}, nil
}

// Next returns the next candle, or io.EOF after the last.
func (c *Candles) Next() (bar market.Bar, err error) {
	err = c.advance(func() error { return c.parse(&bar) })
	if errors.Is(err, io.EOF) {
		if err := c.checkStamps(); err != nil {
			return bar, err
		}
	}
	return bar, err
}

func (c *Candles) parse(bar *market.Bar) error {
	if err := c.checkWidth(roleSymbol, roleTime, roleOpen, roleHigh, roleLow, roleClose, roleVolume); err != nil {
		return err
	}
	*bar = market.Bar{Timeframe: c.opts.Timeframe}
	least := toTheMinute
	if bar.Timeframe == market.Day1 {
		least = toTheDay
	}
	stamp, err := c.time(roleTime, least)
	if err != nil {
		return err
	}
	if stamp == 0 {
		return c.badCell(roleTime, ErrTime)
	}
	if err := c.parsePrices(bar); err != nil {
		return err
	}
	l, err := c.listing()
	if err != nil {
		return err
	}
	bar.Symbol = l.symbol
	if err := c.parseQuantities(bar, l); err != nil {
		return err
	}
	return c.place(bar, l, stamp)
}

func (c *Candles) parsePrices(bar *market.Bar) (err error) {
	for i, price := range []*market.Decimal{&bar.Open, &bar.High, &bar.Low, &bar.Close} {
		of := roleOpen + role(i)
		*price, err = c.numbers.price(c.cell(of))
		if err != nil {
			return c.badCell(of, err)
		}
	}
	unsound := func(price market.Decimal) bool { return price.IsZero() || price.Less(bar.Low) || bar.High.Less(price) }
	if slices.ContainsFunc([]market.Decimal{bar.Open, bar.High, bar.Low, bar.Close}, unsound) {
		return fmt.Errorf("open %s, high %s, low %s, close %s: %w", bar.Open, bar.High, bar.Low, bar.Close, ErrImpossible)
	}
	return nil
}

func (c *Candles) parseQuantities(bar *market.Bar, l *listing) (err error) {
	if text := c.cell(roleOpenInterest); text != "" {
		interest, err := c.numbers.size(text)
		if err != nil {
			return c.badCell(roleOpenInterest, err)
		}
		bar.OpenInterest = market.Some(interest)
	}
	switch text := c.cell(roleVolume); {
	case text == "" && l.isIndex():
	case !c.has(roleVolume):
		c.noVolume = l.symbol
	default:
		bar.Volume, err = c.numbers.size(text)
	}
	if err != nil {
		return c.badCell(roleVolume, err)
	}
	return nil
}

// place gives a candle its bounds. One that is stamped with its last second needs
// no flag, since no candle starts then.
func (c *Candles) place(bar *market.Bar, l *listing, stamp market.Time) error {
	if c.schedules[l] == nil {
		c.schedules[l] = c.opts.Calendar.For(l.symbol)
	}
	inside := stamp
	if c.opts.Stamped == AtEnd {
		inside--
	}
	day := c.schedules[l].Day(inside)
	bar.Start, bar.End = day.Interval(bar.Timeframe, inside)
	onGrid := stamp == bar.Start || stamp == bar.End || stamp == bar.End.Add(-time.Second)
	if !onGrid && bar.Timeframe != market.Day1 {
		return c.badCell(roleTime, fmt.Errorf("no %s candle starts or ends then, counting from the session's open: %w", bar.Timeframe, ErrOffGrid))
	}
	switch stamp {
	case day.Open:
		c.atOpen++
	case day.Open.Add(bar.Timeframe.Duration()):
		c.afterOpen++
	}
	if l.stamp != 0 {
		c.noteStep(max(bar.Start-l.stamp, l.stamp-bar.Start))
	}
	l.stamp = bar.Start
	return nil
}

func (c *Candles) noteStep(step market.Time) {
	for rest := step; rest != 0; {
		c.step, rest = rest, c.step%rest
	}
	if step == c.step {
		c.steps[step]++
	}
}

// checkStamps refuses candles that seem to be stamped with their ends, or that all
// lie on the grid of a longer timeframe.
func (c *Candles) checkStamps() error {
	if c.opts.Stamped == 0 && c.afterOpen > 0 && c.atOpen == 0 && c.damaged < c.afterOpen {
		return &Error{File: c.name, Cause: ErrStamped}
	}
	for tf := c.opts.Timeframe + 1; tf <= market.Day1; tf++ {
		if c.step.Sub(0) == tf.Duration() && c.steps[c.step] >= stepsMin {
			return &Error{File: c.name, Cause: fmt.Errorf("%w: they are %s apart, so use --tf %s", ErrSparse, tf, tf)}
		}
	}
	return nil
}

// Notes describes what was left out of the file, once it has been read.
func (c *Candles) Notes() []string {
	notes := c.damageNotes()
	if c.noVolume != "" {
		notes = append(notes, fmt.Sprintf("%s: no column is known to hold volume, so %s has none: name one with --columns volume=NAME", c.name, c.noVolume))
	}
	return notes
}
