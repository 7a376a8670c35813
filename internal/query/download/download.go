// Package download copies brokers' candles into the store, in whole days.
package download

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/tickmux/tickmux/internal/query"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

// ErrNone is a period of trading in which a broker has no candle.
var ErrNone = errors.New("no candles in this period")

// Options configure a download. All but Replace are required.
type Options struct {
	DataDir  string
	Brokers  []*query.Broker // in order of preference
	Replace  bool            // fetch the days that are there already too
	Progress func(done, total int)
	Log      *slog.Logger
}

// Result is how one period fared.
type Result struct {
	query.Period
	Broker string
	Err    error

	Fetched int         // candles, in this run
	Bad     int         // spans whose candles were bad, and so are gaps
	Oldest  market.Time // the start of the period's first day with a candle; 0 if none has
	Cut     bool        // the period has trading time before the broker's first candle
	Pending bool        // it has a day that is not over

	// Adjusted is a day that was downloaded earlier, and for which the broker now has
	// other prices, as after a split. It is 0 if none was seen.
	Adjusted market.Time
}

// Run downloads every day that the periods touch, each from the first broker that
// can. What it has fetched is kept, even if it fails or ctx ends.
func Run(ctx context.Context, periods []query.Period, o Options) ([]Result, error) {
	stored, err := store.OpenAll(o.DataDir)
	if err != nil {
		return nil, err
	}
	results := make([]Result, len(periods))
	untried := make([][]*query.Broker, len(periods))
	for i, p := range periods {
		results[i].Period = p
		untried[i] = brokersFor(p.Symbol, o.Brokers, stored)
	}
	failures := make([]error, len(periods))
	for {
		first := slices.IndexFunc(untried, func(list []*query.Broker) bool { return len(list) > 0 })
		if first < 0 {
			return results, nil
		}
		broker := untried[first][0]
		var turn []int
		j := &job{Options: o, broker: broker}
		for i, list := range untried {
			if len(list) > 0 && list[0] == broker {
				results[i] = Result{Period: periods[i], Broker: broker.Name()}
				j.tasks = append(j.tasks, &task{Result: &results[i]})
				turn = append(turn, i)
			}
		}
		if err := j.run(ctx); err != nil {
			return nil, err
		}
		for _, i := range turn {
			untried[i] = untried[i][1:]
			if results[i].Err == nil {
				untried[i] = nil
				continue
			}
			failure := fmt.Errorf("%s: %w", broker.Name(), results[i].Err)
			if len(untried[i]) > 0 {
				o.Log.Warn("trying another broker", "symbol", periods[i].Symbol, "err", failure)
			}
			failures[i] = errors.Join(failures[i], failure)
			results[i].Err = failures[i]
		}
	}
}

// brokersFor puts first the brokers that a symbol was downloaded from before, so that
// its days stay of one source and none is fetched twice.
func brokersFor(symbol market.Symbol, all []*query.Broker, stored store.Merged) []*query.Broker {
	var known, others []*query.Broker
	for _, b := range all {
		hasSymbol := func(r *store.Reader) bool {
			_, to := r.Span(symbol)
			return to != 0 && r.Provider() == store.Downloaded.Of(b.Name())
		}
		if slices.ContainsFunc(stored, hasSymbol) {
			known = append(known, b)
		} else if b.Serves(symbol) {
			others = append(others, b)
		}
	}
	return append(known, others...)
}
