package download

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/tickmux/tickmux/internal/store/atomicfile"
	"github.com/tickmux/tickmux/market"
)

const ledgerName = "asked.json"

// ledger is the days that a broker has answered for. The stored candles cannot tell
// that, since a holiday has none, and nor has the time before a listing.
type ledger map[market.Symbol]map[market.Timeframe]spans

// span is [From, To).
type span struct {
	From market.Time `json:"from"`
	To   market.Time `json:"to"`
}

// spans are in order, and neither overlap nor touch.
type spans []span

func (list spans) holds(t market.Time) bool {
	return slices.ContainsFunc(list, func(s span) bool { return s.From <= t && t < s.To })
}

func (list spans) with(more span) (joined spans) {
	all := append(slices.Clone(list), more)
	slices.SortFunc(all, func(a, b span) int { return cmp.Compare(a.From, b.From) })
	for _, s := range all {
		if n := len(joined); n > 0 && s.From <= joined[n-1].To {
			joined[n-1].To = max(joined[n-1].To, s.To)
		} else {
			joined = append(joined, s)
		}
	}
	return joined
}

func (l ledger) add(symbol market.Symbol, tf market.Timeframe, s span) {
	if s.From >= s.To {
		return
	}
	if l[symbol] == nil {
		l[symbol] = map[market.Timeframe]spans{}
	}
	l[symbol][tf] = l[symbol][tf].with(s)
}

func loadLedger(path string) (ledger, error) {
	l := ledger{}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return l, nil
	}
	if err == nil {
		err = json.Unmarshal(data, &l)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read what was downloaded before: %w; delete %s to fetch it all again", err, path)
	}
	return l, nil
}

func (l ledger) save(path string) error {
	data, err := json.Marshal(l, json.Deterministic(true))
	if err != nil {
		return err
	}
	return atomicfile.Write(path, bytes.NewReader(data))
}
