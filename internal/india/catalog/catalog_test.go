package catalog

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/internal/india/daily"
	"github.com/tickmux/tickmux/internal/testkit/captures"
	"github.com/tickmux/tickmux/internal/testkit/memnet"
	"github.com/tickmux/tickmux/market"
)

const (
	nseCash        = "NSE_CM.csv"
	bseCash        = "BSE_CM.csv"
	mcxCommodities = "MCX_COM.csv"
	nseCurrencies  = "NSE_CD.csv"
	bseDerivatives = "BSE_FO.csv"
	nseCommodities = "NSE_COM.csv"
	nseDerivatives = "NSE_FO.csv"
)

// site serves masters, each after a second.
type site struct {
	options Options

	mu      sync.Mutex
	files   map[string]string // a file with no text answers 503
	fetched []string
}

func line(fytoken, description, ticker string) string {
	return fytoken + "," + description + ",0,1,0.05,,0915-1530|1815-1915:,None,," + ticker + ",10,10,1,X,1,-1.0,XX,1,None,0,0.0\n"
}

// withSite runs test in fake time, which starts at 05:30 IST on 1 January 2000.
func withSite(t *testing.T, test func(*testing.T, *site)) {
	synctest.Test(t, func(t *testing.T) {
		network := memnet.New()
		listener, err := network.Listen("masters:80")
		if err != nil {
			t.Fatal(err)
		}
		s := &site{options: Options{"http://masters", t.TempDir(), network.HTTPClient(), time.Now, slog.New(slog.DiscardHandler)}}
		s.files = map[string]string{
			nseCash: line("101000000011", "STATE BANK", "NSE:SBIN-BL") + line("101000000012", "STATE BANK", "NSE:SBIN-EQ") +
				line("101000000013", "A SECOND ROW", "NSE:SBIN-EQ") + "torn,row\n" + line("101000000014", `"M, AND M"`, "NSE:M&M-EQ") +
				line("101000000015", "BAJAJ\tAUTO", "NSE:BAJAJ-AUTO-EQ") + line("101000000016", "SBIN FUND", "NSE:ETF-EQ") +
				line("101000000017", "", "NSE:NIFTY50-INDEX") + line("101000000018", "", "NSE:NIFTYAUTO-INDEX") + line("101000000019", "", "NSE:NEW ONE-INDEX"),
			bseCash:        line("121000000012", "STATE BANK", "BSE:SBIN-A"),
			nseDerivatives: line("101100012721", "", "NSE:BAJAJ-AUTO00JANFUT") + line("101100012722", "", "NSE:SBIN00JAN800CE"),
			nseCurrencies:  line("101200010712", "", "NSE:USDINR00107FUT"),
			indexNamesFile: `{"NSE:NIFTYAUTO-INDEX": "Nifty Auto", "NSE:NIFTY50-INDEX": "Nifty Fifty"}`,
		}
		server := &http.Server{Handler: s}
		go func() { _ = server.Serve(listener) }()
		defer time.Sleep(time.Second) // for a handler whose caller left
		defer server.Close()
		test(t, s)
	})
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	time.Sleep(time.Second)
	s.mu.Lock()
	s.fetched = append(s.fetched, path.Base(r.URL.Path))
	text, ok := s.files[path.Base(r.URL.Path)]
	s.mu.Unlock()
	if !ok {
		w.WriteHeader(http.StatusNotFound)
	} else if text == "" {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	io.WriteString(w, text) //nolint:errcheck // the caller may have left
}

func (s *site) set(name, text string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.files[name] = text
}

// expectFetched checks the downloads since it was last called.
func (s *site) expectFetched(t *testing.T, want ...string) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Equal(s.fetched, want) {
		t.Errorf("downloaded %v, want %v", s.fetched, want)
	}
	s.fetched = nil
}

// expectFind checks the end of what Find gives: "SEGMENT|TOKEN", or the kind of its error.
func expectFind(t *testing.T, c *Catalog, symbol market.Symbol, want string) {
	t.Helper()
	in, err := c.Find(t.Context(), symbol)
	got := string(in.Segment) + "|" + in.Token
	switch unlisted, isUnlisted := errors.AsType[*NotListedError](err); {
	case isUnlisted:
		got = "nearest is " + cmp.Or(string(unlisted.Nearest), "none")
	case errors.Is(err, daily.ErrNotPublished):
		got = "not published"
	case err != nil:
		got = "cannot tell"
	}
	if !strings.HasSuffix(got, want) {
		t.Errorf("%s: got %q (%v), want %q", symbol, got, err, want)
	}
}

func TestFindDownloadsOnlyWhatItNeeds(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		c := New(s.options)
		for _, step := range []struct {
			symbol  market.Symbol
			want    string
			fetched []string
		}{
			{"NSE.SBIN-EQ", "nse_cm|12", []string{nseCash}},
			{"NSE.M&M-EQ", "nse_cm|14", nil},
			{"NSE.BAJAJ-AUTO-EQ", "nse_cm|15", nil},
			{"NSE.NIFTYAUTO-INDEX", "nse_cm|Nifty Auto", []string{indexNamesFile}},
			{"NSE.NIFTY50-INDEX", "nse_cm|Nifty Fifty", nil},
			{"NSE.NEW ONE-INDEX", "nse_cm|NEW ONE", nil},
			{"NSE.SBIN", "nearest is NSE.SBIN-EQ", nil},
			{"NSE.SBNI-EQ", "nearest is NSE.SBIN-EQ", nil},
			{"NSE.BAJAJAUTO", "nearest is NSE.BAJAJ-AUTO-EQ", nil},
			{"NSE.NOTHINGLIKEIT-EQ", "nearest is none", nil},
			{"BSE.SBIN-A", "bse_cm|12", []string{bseCash}},
			{"NSE.USDINR00107FUT", "cde_fo|12", []string{nseCurrencies}},
			{"NSE.BAJAJ-AUTO00JANFUT", "nse_fo|21", []string{nseDerivatives}},
			{"NSE.SBIN00JAN805CE", "nearest is NSE.SBIN00JAN800CE", []string{nseCommodities}},
			{"MCX.GOLD00JANFUT", "not published", []string{mcxCommodities}},
		} {
			expectFind(t, c, step.symbol, step.want)
			s.expectFetched(t, step.fetched...)
		}
	})
}

func TestSuggestionsAreRationed(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		c := New(s.options)
		for range 100 {
			expectFind(t, c, "NSE.SBNI-EQ", "nearest is NSE.SBIN-EQ")
		}
		expectFind(t, c, "NSE.SBNI-EQ", "nearest is none")
		time.Sleep(time.Second)
		expectFind(t, c, "NSE.SBNI-EQ", "nearest is NSE.SBIN-EQ")
	})
}

func TestOneDownloadHoweverManyAsk(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		c := New(s.options)
		var askers sync.WaitGroup
		for range 20 {
			askers.Go(func() { expectFind(t, c, "NSE.SBIN-EQ", "|12") })
		}
		askers.Wait()
		s.expectFetched(t, nseCash)
	})
}

func TestFirstCallerLeavingHarmsNobody(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		c := New(s.options)
		ctx, leave := context.WithCancel(t.Context())
		time.AfterFunc(time.Second/2, leave)
		if _, err := c.Find(ctx, "NSE.SBIN-EQ"); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v, want it cancelled", err)
		}
		expectFind(t, c, "NSE.SBIN-EQ", "|12")
	})
}

func TestCacheLastsTheDayAndOutlivesFailures(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		expectFind(t, New(s.options), "NSE.SBIN-EQ", "|12")
		time.Sleep(18 * time.Hour) // 23:30
		expectFind(t, New(s.options), "NSE.SBIN-EQ", "|12")
		s.expectFetched(t, nseCash)

		time.Sleep(time.Hour)
		for _, broken := range []string{"", "<html>Back soon</html>"} {
			s.set(nseCash, broken)
			c := New(s.options)
			expectFind(t, c, "NSE.SBIN-EQ", "|12")
			expectFind(t, c, "NSE.M&M-EQ", "|14")
			s.expectFetched(t, nseCash)
		}

		s.set(nseCash, line("101000000099", "", "NSE:SBIN-EQ"))
		expectFind(t, New(s.options), "NSE.SBIN-EQ", "|99")
	})
}

func TestFailureWithNoCopyIsNotAnUnknownSymbol(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		c := New(s.options)
		s.set(bseCash, "")
		expectFind(t, c, "BSE.SBIN-A", "cannot tell")
		s.set(bseCash, line("12100000007", "", "BSE:SBIN-A"))
		time.Sleep(daily.RetryAfter)
		expectFind(t, c, "BSE.SBIN-A", "|7")

		s.set(indexNamesFile, "")
		expectFind(t, c, "NSE.NIFTY50-INDEX", "|Nifty 50")
	})
}

func TestContractListedLaterInTheDayIsFound(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		c := New(s.options)
		expectFind(t, c, "NSE.SBIN00JAN800CE", "|22")
		s.set(nseDerivatives, line("101100012723", "", "NSE:SBIN00JAN900CE"))
		time.Sleep(daily.Recent)
		expectFind(t, c, "NSE.SBIN00JAN900CE", "|23")
	})
}

func TestDamagedOrUnwritableCache(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		expectFind(t, New(s.options), "NSE.SBIN-EQ", "|12")
		file := filepath.Join(s.options.Dir, "NSE_CM.gz")
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		text[len(text)/2]++
		if err := os.WriteFile(file, text, 0o600); err != nil {
			t.Fatal(err)
		}
		expectFind(t, New(s.options), "NSE.SBIN-EQ", "|12")
		s.expectFetched(t, nseCash, nseCash)
		s.options.Dir = file
		expectFind(t, New(s.options), "NSE.SBIN-EQ", "|12")
	})
}

func TestCacheOfAnOlderReleaseServesOnlyWhileTheSiteIsDown(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		var packed bytes.Buffer
		w := gzip.NewWriter(&packed)
		w.ModTime = time.Now()
		_, _ = io.WriteString(w, "NSE.SBIN00JAN800CE\t101100012777\tA CALL\n")
		if err := errors.Join(w.Close(), os.WriteFile(filepath.Join(s.options.Dir, "NSE_FO.gz"), packed.Bytes(), 0o600)); err != nil {
			t.Fatal(err)
		}
		master := s.files[nseDerivatives]
		s.set(nseDerivatives, "")
		c := New(s.options)
		expectFind(t, c, "NSE.SBIN00JAN800CE", "|77")
		if related, err := c.Related(t.Context(), "NSE.SBIN-EQ"); err == nil {
			t.Errorf("rows with no underlying were taken to say that there is only %v", related)
		}
		s.set(nseDerivatives, master)
		time.Sleep(daily.RetryAfter)
		expectFind(t, c, "NSE.SBIN00JAN800CE", "|22")
	})
}

func TestSearch(t *testing.T) {
	withSite(t, func(t *testing.T, s *site) {
		c := New(s.options)
		search := func(query string, limit int, want string) {
			t.Helper()
			found, err := c.Search(t.Context(), query, limit)
			var got []string
			for _, in := range found {
				got = append(got, string(in.Symbol))
			}
			if strings.Join(got, " ") != want || err != nil {
				t.Errorf("%q: got %v, %v, want %s", query, got, err, want)
			}
		}
		search("sbin", 3, "NSE.SBIN-EQ NSE.SBIN-BL BSE.SBIN-A")
		s.expectFetched(t, nseCash, bseCash)
		search("sbin", 9, "NSE.SBIN-EQ NSE.SBIN-BL BSE.SBIN-A NSE.SBIN00JAN800CE NSE.ETF-EQ")
		search(" bse:bank state", 9, "BSE.SBIN-A")
		search("sbin 800 ce", 9, "NSE.SBIN00JAN800CE")
		search("m, and", 9, "NSE.M&M-EQ")
		search("nothing", 9, "")
		s.set(nseCash, line("101000000011", "", "NSE:NIFTY1-EQ")+line("101000000012", "", "NSE:NIFTY50-INDEX"))
		time.Sleep(daily.Today)
		search("nifty", 9, "NSE.NIFTY50-INDEX NSE.NIFTY1-EQ")
	})
}

func TestRealMastersLoadWhole(t *testing.T) {
	files := map[string]string{}
	for _, name := range []string{nseCash, bseCash, bseDerivatives, nseCurrencies, mcxCommodities} {
		files[name] = string(captures.Read(t, "fyers/masters/"+name+".gz"))
	}
	withSite(t, func(t *testing.T, s *site) {
		s.files = files
		c := New(s.options)
		seen := map[string]bool{}
		for _, text := range s.files {
			for row := range strings.Lines(text) {
				columns := strings.Split(row, ",")
				symbol := market.Symbol(strings.Replace(columns[columnTicker], ":", ".", 1))
				const columnExchangeToken = 12
				in, err := c.Find(t.Context(), symbol)
				if err != nil || in.Token != columns[columnExchangeToken] && !IsIndex(symbol) && !seen[columns[columnTicker]] {
					t.Fatalf("%s gave %v, %v", row, in, err)
				}
				seen[columns[columnTicker]] = true
			}
		}
		if len(seen) < 54_000 {
			t.Errorf("only %d symbols", len(seen))
		}
		expectFind(t, c, "NSE.RELAINCE", "nearest is NSE.RELIANCE-EQ")
		expectFind(t, c, "NSE.NIFTY50", "nearest is NSE.NIFTY50-INDEX")
		for query, want := range map[string]market.Symbol{
			"NIFTY": "NSE.NIFTY50-INDEX", "bank nifty": "NSE.NIFTYBANK-INDEX", "sensex": "BSE.SENSEX-INDEX", "SBIN": "NSE.SBIN-EQ",
			"m&m": "NSE.M&M-EQ", "crudeoil": "MCX.CRUDEOIL25SEPFUT", "mcx gold": "MCX.GOLD25OCTFUT", "state bank": "NSE.SBIN-EQ",
		} {
			if found, err := c.Search(t.Context(), query, 20); err != nil || found[0].Symbol != want {
				t.Errorf("%s gave %v, %v, want %s first", query, found[:min(1, len(found))], err, want)
			}
		}
	})
}

// served returns a catalogue whose every download is the given text.
func served(tb testing.TB, text string) *Catalog {
	client := &http.Client{Transport: sameText(text)}
	return New(Options{URL: "http://masters", Dir: tb.TempDir(), Client: client, Now: time.Now, Log: slog.New(slog.DiscardHandler)})
}

type sameText string

func (s sameText) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(string(s)))}, nil
}

func FuzzReadMaster(f *testing.F) {
	f.Add(line("101100012721", "A\tB", "NSE:A00JANFUT")+line("10100000001", "", "nse:b-eq"), "NSE.B")
	f.Fuzz(func(t *testing.T, csv, typed string) {
		c := served(t, csv)
		_, _ = c.Find(t.Context(), market.Symbol(typed))
		listed, err := c.Instruments(t.Context(), NSEDerivatives)
		if err != nil {
			return
		}
		for in := range listed {
			if _, err := market.ParseSymbol(string(in.Symbol)); err != nil || in.Token == "" {
				t.Errorf("kept %+v", in)
			}
		}
	})
}

// largestMaster has more rows than NSE's futures and options, and their cash rows.
func largestMaster() string {
	var text strings.Builder
	for stock := range 250 {
		root := fmt.Sprintf("%c%cSTOCK", 'A'+stock%26, 'A'+stock/26)
		cash := fmt.Sprint("1010000000", 1000+stock)
		fmt.Fprintf(&text, "%s,%s LTD,0,1,0.05,,0915-1530|,,,NSE:%[2]s-EQ,10,10,1,%[2]s,1,-1.0,XX,%[1]s\n", cash, root)
		for i := range 500 {
			token := 30_000 + (stock*500+i)*7919%1_000_003 // in no order, as real ones are
			strike := (stock + i/2) * 25
			right := []string{"CE", "PE"}[i%2]
			fmt.Fprintf(&text, "1011261229%d,%s 29 Dec 26 %d %s,15,%d,0.05,,0915-1540|,,1798539000,NSE:%[2]s26DEC%[3]d%[4]s,10,11,%[1]d,%[2]s,1,%[3]d.0,%[4]s,%[6]s\n",
				token, root, strike, right, 25*(stock+1), cash)
		}
	}
	return text.String()
}

func liveHeap() int64 {
	runtime.GC()
	runtime.GC() // the first leaves what sync.Pools held
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// BenchmarkLargestMaster downloads 125,000 contracts, and fails if holding them
// takes over 25 MB. The collector lets a heap grow to twice what is live.
func BenchmarkLargestMaster(b *testing.B) {
	text := largestMaster()
	var held int64
	for b.Loop() {
		c := served(b, text)
		before := liveHeap()
		if contracts, err := c.Related(b.Context(), "NSE.QASTOCK-EQ"); len(contracts) != 501 {
			b.Fatal(len(contracts), err)
		}
		held = liveHeap() - before
		runtime.KeepAlive(c)
	}
	b.ReportMetric(float64(held)/1e6, "MB-held")
	if 2*held > 25e6 {
		b.Errorf("it holds %d bytes", held)
	}
}

// BenchmarkMiss is the cost of refusing one symbol, with a suggestion.
func BenchmarkMiss(b *testing.B) {
	const stale = "NSE.QASTOCK26NOV1000CE"
	e, err := served(b, largestMaster()).mastersOf(stale)[0].get(b.Context(), daily.Today)
	if err != nil {
		b.Fatal(err)
	}
	for b.Loop() {
		nearest(stale, []*edition{e})
	}
}
