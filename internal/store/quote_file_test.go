package store

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/market"
)

// sealQuote records a quote in a run of its own, and so in a file of its own.
func sealQuote(t *testing.T, dir, provider string, q market.Quote) {
	s, err := Open(dir, Options{Quotes: true, Now: q.Time.UTC})
	check(t, err)
	s.Provider(provider).append("market", &feed.Batch{At: q.Time, Quotes: []market.Quote{q}})
	check(t, s.Close())
}

func quoteOf(symbol market.Symbol, at market.Time, last, volume string) market.Quote {
	return market.Quote{Symbol: symbol, Time: at, Last: market.Some(market.MustDecimal(last)), Volume: market.Some(market.MustDecimal(volume))}
}

func TestAFileOfQuotesIsNarrowOnlyIfThatIsExact(t *testing.T) {
	for q, want := range map[market.Quote]*parquet.Schema{
		quoteOf(sbin, opening, "-83.1275", "0"):                             narrowQuoteSchema,
		quoteOf(sbin, opening, "99999999999999.9999", "999999999999999999"): narrowQuoteSchema,
		quoteOf(sbin, opening, "100000000000000", "1"):                      wideQuoteSchema,
		quoteOf(sbin, opening, "-100000000000000", "1"):                     wideQuoteSchema,
		quoteOf(sbin, opening, "0.00001", "1"):                              wideQuoteSchema,
		quoteOf(sbin, opening, "1", "0.5"):                                  wideQuoteSchema,
	} {
		dir := t.TempDir()
		sealQuote(t, dir, fyersLive, q)
		file, err := openEvents(files(t, filepath.Join(dir, "quotes"), "1.parquet")[0])
		check(t, err)
		got, _, err := openAll(t, dir).Latest(t.Context(), sbin, PositionAfter(opening))
		if got != q || err != nil || file.schema != want {
			t.Errorf("%v became %v, %v, in a file of %d columns", q, got, err, file.columnCount())
		}
	}
}

func TestQueriesOfQuotesAreExactOverEveryKindOfFile(t *testing.T) {
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS("testdata/format1")))
	sealQuote(t, dir, fyersLive, quoteOf(sbin, opening+1000, "812.65", "7")) // beside files of format 1
	sealQuote(t, dir, fyersLive, quoteOf(sbin, opening+day, "83.1275", "8"))
	sealQuote(t, dir, geminiLive, quoteOf(btc, opening+day, "64000.5", "9"))
	sealQuote(t, dir, geminiLive, quoteOf(btc, opening+2*day, "0.000012345", "0.25"))

	const former, shares, coins = "812.6, 812.6, 812.65,7 ", "83.1275,8 ", "64000.5,9 0.000012345,0.25"
	const lastTwo = "quotes/*/date=2026-12-2[45]/"
	queries := [][2]string{
		{`duckdb.sql("SELECT * FROM 'quotes/*/*/*.parquet'")`, former + shares + coins},
		{`duckdb.sql("SELECT last, volume FROM 'quotes/*/*/*.parquet' WHERE provider = 'gemini_live'")`, coins},
		{`duckdb.sql("SELECT * FROM 'quotes/*/*/*.parquet' WHERE date > '2026-12-23'")`, shares + coins},
		{`duckdb.sql("SELECT * FROM 'quotes/*/date=2026-12-23/*.parquet'")`, former},
		{`duckdb.sql("SELECT * FROM '` + lastTwo + `*.parquet'")`, shares + coins},
		{`duckdb.sql("SELECT * FROM '` + lastTwo + `*.parquet' WHERE last BETWEEN 0.00001234 AND 0.00001235")`, "0.000012345,0.25"},
		{`duckdb.read_parquet(sorted(glob.glob("` + lastTwo + `*")))`, shares + coins},
		{`duckdb.read_parquet(sorted(glob.glob("` + lastTwo + `00*")), union_by_name=True)`, shares + coins},
		{`duckdb.read_parquet("quotes/*fyers*/date=2026-12-24/00*")`, shares},
		{`refused(lambda: duckdb.read_parquet(sorted(glob.glob("` + lastTwo + `00*"))).df())`, ""},
		{`refused(lambda: pandas.read_parquet(sorted(glob.glob("` + lastTwo + `00*"))))`, ""},
		{`pandas.read_parquet("quotes")`, former + shares + coins},
		{`pandas.read_parquet("quotes/provider=gemini_live")`, coins},
		{`pandas.read_parquet("quotes", filters=[("provider", "=", "gemini_live")])`, coins},
	}
	script := `
import glob
def refused(query):
    try: return query()
    except (duckdb.InvalidInputException, ValueError): return pandas.DataFrame(columns=["last", "volume"])
`
	for _, q := range queries {
		script += "show(" + q[0] + `, "last volume")` + "\n"
	}
	for i, got := range runQueries(t, dir, script) {
		if want := slices.Sorted(strings.FieldsSeq(queries[i][1])); !slices.Equal(got, want) {
			t.Errorf("%s gave %v, want %v", queries[i][0], got, want)
		}
	}
}
