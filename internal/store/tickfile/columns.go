package tickfile

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// role is what a column holds.
type role int

const (
	roleSymbol role = iota
	roleDate
	roleTime
	roleTradeTime
	rolePrice
	roleTotal
	roleSize
	roleLastSize
	roleOpen
	roleHigh
	roleLow
	roleClose
	roleVolume
	roleOpenInterest
	roleBid
	roleAsk
	roleBidSize
	roleAskSize
	rolePrevClose
	roles

	roleSkipped = roles
)

// vocabulary is the one table of column names. A role takes the first of its names
// that the file has. They are those of FYERS, Kite and Dhan, and the plain ones.
var vocabulary = [roles]struct{ role, names string }{
	roleSymbol:    {"symbol", "symbol tradingsymbol ticker instrument_token token security_id"},
	roleDate:      {"date", "date trade_date"},
	roleTime:      {"time", "exch_feed_time exchange_timestamp last_traded_time timestamp datetime time epoch last_trade_time ltt"},
	roleTradeTime: {"trade_time", "last_traded_time last_trade_time ltt"},
	rolePrice:     {"price", "ltp last_price last_traded_price price last"},
	roleTotal:     {"total", "vol_traded_today volume_traded total_volume total volume vol"},

	// Not last_traded_qty or last_traded_quantity: a broker's feed skips trades, so
	// those do not add up to the volume. A vendor's LTQ does.
	roleSize:     {"size", "volume_delta size ltq"},
	roleLastSize: {"last_size", "last_traded_qty last_traded_quantity last_quantity ltq"},

	roleOpen:         {"open", "open_price day_open ohlc.open open"},
	roleHigh:         {"high", "high_price day_high ohlc.high high"},
	roleLow:          {"low", "low_price day_low ohlc.low low"},
	roleClose:        {"close", "close close_price"},
	roleVolume:       {"volume", "volume vol"},
	roleOpenInterest: {"oi", "oi open_interest"},
	roleBid:          {"bid", "bid_price"},
	roleAsk:          {"ask", "ask_price"},
	roleBidSize:      {"bid_size", "bid_size"},
	roleAskSize:      {"ask_size", "ask_size"},
	rolePrevClose:    {"prev_close", "prev_close_price prev_close"},
}

func (r role) String() string { return vocabulary[r].role }

// isCount reports whether the role is a number that venues send as a whole one.
func (r role) isCount() bool {
	return r == roleTotal || r == roleOpenInterest || r == roleBidSize || r == roleAskSize
}

// The roles that each kind of reader uses.
var (
	tickRoles   = []role{roleSymbol, roleDate, roleTime, roleTradeTime, rolePrice, roleTotal, roleSize, roleLastSize, roleOpen, roleHigh, roleLow, roleOpenInterest}
	quoteRoles  = slices.Concat(tickRoles, []role{roleBid, roleAsk, roleBidSize, roleAskSize, rolePrevClose})
	candleRoles = []role{roleSymbol, roleDate, roleTime, roleOpen, roleHigh, roleLow, roleClose, roleVolume, roleOpenInterest}
)

// Why a file's columns do not do.
var (
	ErrColumns  = errors.New("--columns is a list such as time=ft,price=lp or, for a file with no header, time,price")
	ErrNoHeader = errors.New("found no header with known column names: give the columns by name, as in " +
		"--columns time=ft,price=lp,total=v, or if there is no header by position, as in --columns date,time,price,size")
	ErrNoColumn   = errors.New("there is no column")
	ErrTwoColumns = errors.New("two columns have one name")
	ErrCandles    = errors.New("this looks like a file of candles: add their timeframe, as in --tf 1m")
)

// Columns is the roles that the user has given to columns.
type Columns struct {
	given      []givenColumn
	byPosition bool
}

type givenColumn struct {
	role role
	name string
}

// ParseColumns reads "time=ft,price=lp" or "time,-,price". The role "-" skips a column.
func ParseColumns(text string) (Columns, error) {
	if text == "" {
		return Columns{}, nil
	}
	c := Columns{byPosition: !strings.Contains(text, "=")}
	for i, item := range strings.Split(text, ",") {
		roleName, name, named := strings.Cut(item, "=")
		if c.byPosition {
			name = positionName(i)
		} else if !named {
			return c, fmt.Errorf("%.40q names no column: %w", item, ErrColumns)
		}
		r, err := parseRole(strings.ToLower(strings.TrimSpace(roleName)))
		if err != nil {
			return c, err
		}
		if r != roleSkipped && c.gives(r) {
			return c, fmt.Errorf("%s is given twice: %w", r, ErrColumns)
		}
		c.given = append(c.given, givenColumn{role: r, name: name})
	}
	return c, nil
}

func parseRole(name string) (role, error) {
	if name == "-" {
		return roleSkipped, nil
	}
	var known []string
	for r := range roleOpenInterest + 1 {
		if r.String() == name {
			return r, nil
		}
		known = append(known, r.String())
	}
	return 0, fmt.Errorf("%.40q is no role: %w; the roles are %s, and - to skip", name, ErrColumns, strings.Join(known, ", "))
}

func (c Columns) gives(r role) bool {
	return slices.ContainsFunc(c.given, func(g givenColumn) bool { return g.role == r })
}

// positionName is the name of a column in a file that has no header.
func positionName(i int) string { return "column " + strconv.Itoa(i+1) }

var wordBreaks = strings.NewReplacer("_", "", " ", "", "-", "", "<", "", ">", "", "\u00a0", "", "\ufeff", "")

// fold returns a column's name without its letter case and spacing.
func fold(name string) string { return strings.ToLower(wordBreaks.Replace(strings.TrimSpace(name))) }

// layout says which of a file's columns has which role.
type layout struct {
	names []string
	index [roles]int // -1 if absent
}

func (l *layout) has(r role) bool { return l.index[r] >= 0 }

// known returns how many roles have a column.
func (l *layout) known() (n int) {
	for r := range roles {
		if l.has(r) {
			n++
		}
	}
	return n
}

// layoutOf gives roles to the named columns: first the user's, then the table's.
// Even with an error, the layout has those that were found.
func layoutOf(names []string, wanted []role, opts *Options) (layout, error) {
	l := layout{names: names}
	free := make([]string, len(names)) // the folded names, less those that the user has given
	for i, name := range names {
		free[i] = fold(name)
	}
	for r := range roles {
		l.index[r] = -1
	}
	candles := slices.Contains(wanted, roleClose)
	givenErr := l.takeGiven(free, opts.Columns, candles)
	knownErr := l.takeKnown(free, wanted, opts.Columns)
	if !l.has(roleTime) {
		l.index[roleTime] = l.index[roleDate]
		l.index[roleDate] = -1
	}
	if l.has(roleTotal) {
		l.index[roleSize] = -1
	} else {
		l.index[roleLastSize] = -1
	}
	switch {
	case givenErr != nil:
		return l, givenErr
	case knownErr != nil:
		return l, knownErr
	}
	return l, l.check(candles, free, opts)
}

func (l *layout) takeGiven(free []string, columns Columns, candles bool) (err error) {
	for _, given := range columns.given {
		i := slices.Index(free, fold(given.name))
		if i < 0 {
			err = fmt.Errorf("%w named %.40q, which --columns gives; the columns are %s", ErrNoColumn, given.name, listed(l.names))
			continue
		}
		free[i] = ""
		switch r := given.role; {
		case r == roleSkipped:
		case r == roleVolume && !candles:
			l.index[roleTotal] = i
		case candles && !slices.Contains(candleRoles, r):
			err = fmt.Errorf("candles have no %s: leave out --tf, or change --columns: %w", r, ErrColumns)
		default:
			l.index[r] = i
		}
	}
	return err
}

func (l *layout) takeKnown(free []string, wanted []role, columns Columns) (err error) {
	for _, r := range wanted {
		if l.has(r) || r == roleTotal && columns.gives(roleSize) {
			continue
		}
		for name := range strings.FieldsSeq(vocabulary[r].names) {
			i := slices.Index(free, fold(name))
			if i < 0 {
				continue
			}
			l.index[r] = i
			if slices.Contains(free[i+1:], free[i]) {
				err = fmt.Errorf("%w, %s: skip the first with --columns -=%s, or take it with --columns %s=%s", ErrTwoColumns, name, name, r, name)
			}
			break
		}
	}
	return err
}

// check names the first thing that is missing, and the flag that supplies it.
func (l *layout) check(candles bool, free []string, opts *Options) error {
	needed := []role{rolePrice, roleTime}
	if candles {
		needed = []role{roleOpen, roleHigh, roleLow, roleClose, roleTime}
	} else if !l.has(rolePrice) && l.has(roleOpen) && (l.has(roleClose) || slices.Contains(free, "close")) {
		return ErrCandles
	}
	for _, r := range needed {
		if !l.has(r) {
			return fmt.Errorf("%w for the %s: name it with --columns %s=NAME; the columns are %s", ErrNoColumn, r, r, listed(l.names))
		}
	}
	if !l.has(roleSymbol) && (opts.Symbol == "" || strings.Contains(opts.Symbol, placeholder)) {
		return fmt.Errorf("%w for the symbol: add one, as in --symbol NSE.SBIN-EQ", ErrNoColumn)
	}
	return nil
}

// describe says which column is taken as which of the given roles.
func (l *layout) describe(wanted []role) string {
	var taken []string
	unread := slices.Clone(l.names)
	for _, r := range wanted {
		if l.has(r) {
			taken = append(taken, r.String()+" = "+printable(l.names[l.index[r]]))
			unread[l.index[r]] = ""
		}
	}
	text := strings.Join(taken, ", ")
	if rest := listed(unread); rest != "" {
		text += "; not read: " + rest
	}
	return text
}

func listed(names []string) string {
	var shown []string
	for _, name := range names {
		if strings.TrimSpace(name) != "" {
			shown = append(shown, printable(name))
		}
	}
	return strings.Join(shown, ", ")
}

// printable keeps a file's text from steering the terminal.
func printable(name string) string {
	quoted := fmt.Sprintf("%.40q", strings.TrimSpace(name))
	return quoted[1 : len(quoted)-1]
}
