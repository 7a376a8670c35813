package fyersim

import (
	"slices"
	"time"
	_ "time/tzdata" // for newYork

	"github.com/tickmux/tickmux/internal/venue/simkit"
)

const (
	day        = 24 * time.Hour
	daySeconds = 86400
	istOffset  = 19800 // seconds east of UTC
)

var newYork, _ = time.LoadLocation("America/New_York") // built in

// Hours is the session of every instrument, Monday to Friday, measured from
// midnight in India. The zero value is open all day, every day. Hours govern
// the Market and the synthetic history; a caller may trade at any time.
type Hours struct{ Open, Close time.Duration }

// CashHours are those of most stocks.
var CashHours = Hours{9*time.Hour + 15*time.Minute, 15*time.Hour + 30*time.Minute}

// SetUsualHours gives the segment of a master, such as "NSE_FO", hours of its own.
// They show in that master and in the market status.
func (v *Venue) SetUsualHours(master string, h Hours) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.usual[master] = h
}

// SetDay gives every segment these sessions on the day that holds t, or a holiday
// if there are none. They show in the market status, and never in a master.
func (v *Venue) SetDay(t time.Time, sessions ...Hours) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.special[midnight(t.Unix())] = sessions
}

// usualHours needs the venue's mutex. Where stocks have their real hours, so does
// every segment.
func (v *Venue) usualHours(s segment) Hours {
	if hours, set := v.usual[s.master]; set {
		return hours
	}
	if v.opts.Hours != CashHours {
		return v.opts.Hours
	}
	switch s {
	case nseFO, bseFO:
		return Hours{Open: CashHours.Open, Close: CashHours.Close + 10*time.Minute}
	case nseCurrency:
		return Hours{Open: 9 * time.Hour, Close: 17 * time.Hour}
	case nseGoods, mcxGoods:
		if v.opts.Now().In(newYork).IsDST() {
			return Hours{Open: 9 * time.Hour, Close: day - 30*time.Minute}
		}
		return Hours{Open: 9 * time.Hour, Close: day - 5*time.Minute}
	}
	return CashHours
}

// isOpen needs the venue's mutex.
func (v *Venue) isOpen(s segment, unix int64) bool {
	if sessions, special := v.special[midnight(unix)]; special {
		return slices.ContainsFunc(sessions, func(h Hours) bool { return h.spans(unix) })
	}
	return v.usualHours(s).contains(unix)
}

// spans reports whether a time of any day, weekends too, is within the hours.
func (h Hours) spans(unix int64) bool {
	into := time.Duration(unix-midnight(unix)) * time.Second
	return h.Open <= into && into < h.Close
}

func (h Hours) contains(unix int64) bool {
	if h == (Hours{}) {
		return true
	}
	weekday := time.Unix(unix, 0).In(simkit.IST).Weekday()
	return h.spans(unix) && weekday != time.Saturday && weekday != time.Sunday
}

// until returns unix if the market was open up to then, or else its latest close.
func (h Hours) until(unix int64) int64 {
	for start := midnight(unix); !h.contains(unix - 1); start -= daySeconds {
		unix = min(unix, start+int64(h.Close/time.Second))
	}
	return unix
}

// midnight returns the start of the Indian day that holds a Unix time.
func midnight(unix int64) int64 { return floor(unix+istOffset, daySeconds) - istOffset }

// floor rounds n down to a multiple of step, below zero too.
func floor(n, step int64) int64 { return n - (n%step+step)%step }
