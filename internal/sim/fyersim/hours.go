package fyersim

import "time"

const (
	day        = 24 * time.Hour
	daySeconds = 86400
	istOffset  = 19800 // seconds east of UTC
)

var ist = time.FixedZone("IST", istOffset)

// Hours is the session of every instrument, Monday to Friday, measured from
// midnight in India. The zero value is open all day, every day. Hours govern
// the Market and the synthetic history; a caller may trade at any time.
type Hours struct{ Open, Close time.Duration }

// CashHours are those of most stocks.
var CashHours = Hours{9*time.Hour + 15*time.Minute, 15*time.Hour + 30*time.Minute}

func (h Hours) contains(unix int64) bool {
	if h == (Hours{}) {
		return true
	}
	into := time.Duration(unix-midnight(unix)) * time.Second
	if into < h.Open || into >= h.Close {
		return false
	}
	weekday := time.Unix(unix, 0).In(ist).Weekday()
	return weekday != time.Saturday && weekday != time.Sunday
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
