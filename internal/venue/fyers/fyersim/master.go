package fyersim

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tickmux/tickmux/market"
)

func (v *Venue) serveMaster(w http.ResponseWriter, r *http.Request) {
	file := r.PathValue("file")
	at := slices.IndexFunc(segments, func(s segment) bool { return s.master+".csv" == file })
	if at < 0 && file != "index_hsm_mapping.json" {
		http.NotFound(w, r)
		return
	}
	v.mu.Lock()
	v.stats.Calls[file]++
	down, listed := v.faults.MastersDown, v.listed
	v.mu.Unlock()
	switch {
	case down:
		unavailable.write(w)
	case at < 0:
		names := object{}
		for symbol, name := range indexNames {
			names[symbol.Exchange()+":"+symbol.Name()] = name
		}
		response{http.StatusOK, names}.write(w)
	default:
		v.mu.Lock()
		hours := cmp.Or(v.usualHours(segments[at]), Hours{Close: day - time.Minute})
		v.mu.Unlock()
		var rows [][]string
		for _, in := range listed {
			if in.segment == segments[at] {
				rows = append(rows, v.masterRow(in, hours))
			}
		}
		if rows == nil { // a real master is never empty, and a client may distrust one that is
			rows = append(rows, v.masterRow(placeholder(segments[at]), hours))
		}
		w.Header().Set("Content-Type", "text/csv")
		_ = csv.NewWriter(w).WriteAll(rows) // fails only if the caller has left
	}
}

// placeholder is an instrument that is in its master and nowhere else, like
// one that was delisted today.
func placeholder(s segment) *instrument {
	spec := Instrument{Symbol: market.Symbol(s.master[:3] + ".DELISTED" + s.master[4:] + "-Z"), Description: "DELISTED", Lot: 1, Token: 9999999}
	return &instrument{Instrument: spec, segment: s, places: 2}
}

func (v *Venue) masterRow(in *instrument, hours Hours) []string {
	name, token := in.Symbol.Name(), strconv.Itoa(in.Token)
	kind, expiry, strike, option := 0, "", "-1.0", "XX"
	switch {
	case in.index:
		kind = 10
	case in.derivative:
		types := map[int][2]int{11: {11, 14}, 12: {16, 19}, 20: {30, 31}}[in.segment.code]
		kind = types[0]
		expiry = strconv.FormatInt(in.expiry.Unix(), 10)
		if !strings.HasSuffix(name, "FUT") {
			kind = types[1]
			option = name[len(name)-2:]
			strike = in.strike.String()
		}
	}
	hhmm := func(d time.Duration) string { return time.Time{}.Add(d).Format("1504") }
	return []string{
		in.fytoken(), in.Description, strconv.Itoa(kind), strconv.Itoa(in.Lot), in.decimal(in.tick()).String(), "",
		fmt.Sprintf("%s-%s|1815-1915:", hhmm(hours.Open), hhmm(hours.Close)), v.opts.Now().In(ist).Format(time.DateOnly),
		expiry, in.ticker(), strconv.Itoa(in.segment.exchange), strconv.Itoa(in.segment.code), token,
		cmp.Or(in.root, name), token, strike, option, in.fytoken(), "None", "0", "0.0",
	}
}
