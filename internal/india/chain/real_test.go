package chain_test

import (
	"encoding/csv"
	"math"
	"os"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/india/chain"
	"github.com/tickmux/tickmux/internal/india/instrument"
	"github.com/tickmux/tickmux/internal/testkit/captures"
	"github.com/tickmux/tickmux/market"
)

// record is a row of a table, by column.
type record map[string]string

// float is 0 for an empty cell.
func (r record) float(column string) float64 {
	f, _ := strconv.ParseFloat(r[column], 64)
	return f
}

func (r record) time(t *testing.T, column string) market.Time {
	parsed, err := time.Parse(time.RFC3339, r[column])
	if err != nil {
		t.Fatal(err)
	}
	return market.TimeOf(parsed)
}

func readReal(t *testing.T, name string) (records []record) {
	f, err := os.Open(captures.Path(t, "options/"+name))
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	rows, err := csv.NewReader(f).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range rows[1:] {
		r := record{}
		for i, column := range rows[0] {
			r[column] = row[i]
		}
		records = append(records, r)
	}
	return records
}

func realChain(t *testing.T, about record, strikes []record) chain.Chain {
	r := &rig{list: listed()[:1], quotes: chain.Quotes{}, now: about.time(t, "time")}
	r.quote(index, 0, 0, about.float("spot"), 0)
	for _, strike := range strikes {
		for kind := range rights {
			spec := option(kind, market.MustDecimal(strike["strike"]), about.time(t, "expiry"))
			r.list = append(r.list, spec)
			r.quote(spec.Symbol, strike.float(string(kind)+"_bid"), strike.float(string(kind)+"_ask"), strike.float(string(kind)+"_last"), 0)
		}
	}
	var err error
	r.Window, err = chain.NewWindow(r.list, chain.Request{Symbol: index, Strikes: len(strikes)}, r.now)
	if err != nil {
		t.Fatal(err)
	}
	return r.chain()
}

// The table of chains has the forward and the distances that a reference model got.
func TestRealChainsAreAsCloseToThePublishersAsTheModelGets(t *testing.T) {
	for _, about := range readReal(t, "chains.csv") {
		t.Run(about["file"], func(t *testing.T) {
			strikes := readReal(t, about["file"])
			c := realChain(t, about, strikes)
			if c.Forward.String() != about["model_forward"] {
				t.Fatalf("the forward is %s, want %s", c.Forward, about["model_forward"])
			}
			forward := c.Forward.OrZero().Float64()
			var gaps []float64
			for i, row := range c.Rows {
				leg := row.Call
				side := string(instrument.Call)
				if row.Strike.Float64() < forward {
					leg = row.Put
					side = string(instrument.Put)
				}
				published := func(figure string) float64 { return strikes[i].float(side + "_" + figure) }
				if math.Abs(row.Strike.Float64()/forward-1) > 0.02 || published("iv") == 0 {
					continue
				}
				gaps = append(gaps, math.Abs(leg.IV-published("iv")))
				sameModel := about["publisher"] == "fyers" || about["publisher"] == "upstox"
				if sameModel && (math.Abs(leg.Delta-published("delta")) > 0.006 || math.Abs(leg.Vega-published("vega")) > 0.07 || math.Abs(leg.Theta-published("theta")) > 0.7) {
					t.Errorf("got %+v, published %v", leg, strikes[i])
				}
			}
			slices.Sort(gaps)
			n := len(gaps)
			median := (gaps[n/2] + gaps[(n-1)/2]) / 2
			t.Logf("%d strikes: median %.2f, worst %.2f", n, median, gaps[n-1])
			const rounding = 0.001
			if n != int(about.float("compared")) || median > about.float("iv_gap_median")+rounding || gaps[n-1] > about.float("iv_gap_max")+rounding {
				t.Errorf("want %v", about)
			}
		})
	}
}
