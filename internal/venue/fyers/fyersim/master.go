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

	"github.com/tickmux/tickmux/internal/venue/simkit"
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
	down := v.faults.MastersDown
	listed := v.listed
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
		underlyings := underlyingsOf(listed)
		var rows [][]string
		for _, in := range listed {
			if in.segment == segments[at] {
				rows = append(rows, v.masterRow(in, underlyings, hours))
			}
		}
		if rows == nil { // a real master is never empty, and a client may distrust one that is
			rows = append(rows, v.masterRow(placeholder(segments[at]), nil, hours))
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

// family is an exchange's instruments of one root.
type family struct {
	exchange int
	root     string
}

// family gives an index the root of its contracts, and a share its name without the series.
func (in *instrument) family() family {
	root := in.Symbol.Name()
	if cut := strings.LastIndexByte(root, '-'); cut > 0 {
		root = root[:cut]
	}
	for _, c := range chains {
		if c.index == in.Symbol {
			root = c.root
		}
	}
	return family{exchange: in.segment.exchange, root: cmp.Or(in.root, root)}
}

// underlyingsOf returns what each family's options are on: the first share, index or
// commodity future that was listed.
func underlyingsOf(listed []*instrument) map[family]*instrument {
	underlyings := map[family]*instrument{}
	for _, in := range slices.Backward(listed) {
		if !in.derivative || in.segment == mcxGoods && in.option == "" {
			underlyings[in.family()] = in
		}
	}
	return underlyings
}

func (v *Venue) masterRow(in *instrument, underlyings map[family]*instrument, hours Hours) []string {
	name := in.Symbol.Name()
	underlying := in
	if in.derivative {
		underlying = cmp.Or(underlyings[in.family()], in)
	}
	kind := 0
	expiry := ""
	strike := "-1.0"
	option := "XX"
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
		fmt.Sprintf("%s-%s|1815-1915:", hhmm(hours.Open), hhmm(hours.Close)), v.opts.Now().In(simkit.IST).Format(time.DateOnly),
		expiry, in.ticker(), strconv.Itoa(in.segment.exchange), strconv.Itoa(in.segment.code), strconv.Itoa(in.Token),
		in.family().root, strconv.Itoa(underlying.Token), strike, option, underlying.fytoken(), "None", "0", "0.0",
	}
}
