package tickfile

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tickmux/tickmux/market"
)

const (
	// A file is refused if most of its rows are damaged, or more than both of these.
	damagedMax        = 10
	damagedPercentMax = 3

	// hopelessRows is how many damaged rows, with no sound one, refuse a file at once.
	hopelessRows = 10_000

	// namedMax is how many damaged rows are named. The rest are counted.
	namedMax = 100
)

// ErrDamaged reports a file with too many damaged rows. The error has the first
// one's cause too.
var ErrDamaged = errors.New("too many rows cannot be read")

// ErrCutShort reports a row that lacks its end.
var ErrCutShort = errors.New("the row is cut short")

// refusals are the faults that cast doubt on the rows that seem sound.
var refusals = []error{ErrAmbiguous, ErrMixedMarks, ErrRounded, ErrDayMonth, ErrManySymbols}

// errNoData is for a row that is sound, but has nothing to import.
var errNoData = errors.New("the row has no data")

// rows reads the sound rows of a table, and keeps account of the damaged ones.
type rows struct {
	name   string
	opts   Options
	wanted []role
	table  table
	layout
	*record

	numbers numbers
	times   times
	symbols symbols

	sound, damaged int
	damage         []*Error
}

func newRows(r io.Reader, name string, wanted []role, opts Options) (*rows, error) {
	rs := &rows{name: name, opts: opts, wanted: wanted}
	rs.symbols = symbols{override: opts.Symbol, bySpelling: map[string]*listing{}, byName: map[market.Symbol]*listing{}}
	rs.times = newTimes(&rs.opts, &rs.numbers)
	var err error
	rs.table, err = openTable(r, name, opts.Columns, rs.fit)
	if err != nil {
		return nil, &Error{File: name, Cause: err}
	}
	rs.layout, err = rs.fit(rs.table.names())
	if err != nil {
		return nil, &Error{File: name, Cause: err}
	}
	if text, ok := rs.table.(*delimited); ok {
		rs.numbers.commaSeparated = text.separator == ','
	} else {
		rs.numbers.mark = '.'
	}
	return rs, nil
}

func (r *rows) fit(names []string) (layout, error) { return layoutOf(names, r.wanted, &r.opts) }

// advance moves to the next row that parse accepts. It returns io.EOF after the last.
func (r *rows) advance(parse func() error) error {
	for {
		var err error
		r.record, err = r.table.next()
		switch {
		case errors.Is(err, ErrMalformed):
		case errors.Is(err, io.EOF):
			return r.verdict()
		case err != nil:
			return r.errorHere(err)
		default:
			if err := r.followNames(); err != nil {
				return r.errorHere(err)
			}
			err = parse()
			if err != nil && r.isFiller() {
				continue
			}
		}
		switch {
		case err == nil:
			r.sound++
			return nil
		case errors.Is(err, errNoData):
		case !r.unfinished && slices.ContainsFunc(refusals, func(refusal error) bool { return errors.Is(err, refusal) }):
			return r.errorHere(err)
		default:
			r.leaveOut(err)
		}
		if r.sound == 0 && r.damaged == hopelessRows {
			return r.verdict()
		}
	}
}

func (r *rows) errorHere(cause error) *Error { return &Error{File: r.name, Line: r.line, Cause: cause} }

// followNames takes in the columns that a JSON row has added.
func (r *rows) followNames() (err error) {
	if names := r.table.names(); len(names) != len(r.names) {
		r.layout, err = r.fit(names)
	}
	return err
}

// isFiller reports whether the row is empty, or is the header again where two
// recordings were joined.
func (r *rows) isFiller() bool {
	return r.blankFrom(0) || fold(r.cell(roleTime)) == fold(r.names[r.index[roleTime]])
}

func (r *rows) leaveOut(cause error) {
	r.damaged++
	if len(r.damage) < namedMax {
		r.damage = append(r.damage, r.errorHere(cause))
	}
}

// TooDamaged reports whether so many damaged rows refuse a file.
func TooDamaged(damaged, all int) bool {
	return 2*damaged > all || damaged > damagedMax && 100*damaged > damagedPercentMax*all
}

// verdict returns io.EOF if the file is sound enough.
func (r *rows) verdict() error {
	all := r.sound + r.damaged
	if !TooDamaged(r.damaged, all) {
		return io.EOF
	}
	first := *r.damage[0]
	first.Cause = fmt.Errorf("%w (%w: %d of %d)", first.Cause, ErrDamaged, r.damaged, all)
	return &first
}

// checkWidth fails for a row with more cells than there are columns, or that
// ends before one of the given roles.
func (r *rows) checkWidth(needed ...role) error {
	cells, columns := r.width(), len(r.names)
	switch {
	case cells == columns:
		return nil
	case cells > columns && !r.blankFrom(columns):
		return fmt.Errorf("%w: it has %d cells for %d columns", ErrMalformed, cells, columns)
	case cells < columns && (r.unfinished || slices.ContainsFunc(needed, func(n role) bool { return r.index[n] >= cells })):
		return fmt.Errorf("%w, with %d of %d cells", ErrCutShort, cells, columns)
	}
	return nil
}

// cell returns the text of a column, or "" if it has no value.
func (r *rows) cell(of role) string {
	text := r.at(r.index[of])
	if text == "" || isDigit(text[0]) && isDigit(text[len(text)-1]) {
		return text
	}
	text = strings.TrimSpace(text)
	if len(text) <= len("none") && slices.Contains(blanks, strings.ToLower(text)) {
		return ""
	}
	return text
}

// blanks are how programs and people write "no value".
var blanks = []string{"nan", "nat", "none", "null", "na", "n/a", "#n/a", "<na>", `\n`, "-"}

func (r *rows) badCell(of role, err error) error {
	return fmt.Errorf("%s is %.60q: %w", printable(r.names[r.index[of]]), r.cell(of), err)
}

// time returns the time in a column, or 0 if it has none that a tick can have.
func (r *rows) time(of role, least precision) (market.Time, error) {
	at, err := r.times.parse(r.cell(roleDate), r.cell(of), least)
	if err != nil && r.has(roleDate) {
		return 0, fmt.Errorf("the date and time are %.40q and %.40q: %w", r.cell(roleDate), r.cell(of), err)
	}
	if err != nil {
		return 0, r.badCell(of, err)
	}
	return at, nil
}

// Columns says which column is taken as what.
func (r *rows) Columns() string {
	shown := r.wanted
	prefix := r.name + ": "
	if r.opts.Symbol != "" {
		shown = slices.DeleteFunc(slices.Clone(shown), func(r role) bool { return r == roleSymbol })
		prefix += "symbol = --symbol " + r.opts.Symbol + ", "
	}
	return prefix + r.describe(shown)
}

// Damage returns the first rows that were left out, and how many there were.
func (r *rows) Damage() (named []*Error, all int) { return r.damage, r.damaged }

func (r *rows) damageNotes() (notes []string) {
	for _, d := range r.damage {
		notes = append(notes, fmt.Sprintf("%s:%d: left out: %v", d.File, d.Line, d.Cause))
	}
	if more := r.damaged - len(r.damage); more > 0 {
		notes = append(notes, fmt.Sprintf("%s: left out %d more damaged rows", r.name, more))
	}
	return notes
}
