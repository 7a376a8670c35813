package india_test

import (
	"errors"
	"io"
	"log/slog"
	"net/http"
	"path"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/india/catalog"
	"github.com/tickmux/tickmux/internal/india/instrument"
	"github.com/tickmux/tickmux/market"
)

// site serves files by name, and has a clock.
type site struct {
	files map[string]string
	now   time.Time
}

func (s *site) RoundTrip(r *http.Request) (*http.Response, error) {
	text, ok := s.files[path.Base(r.URL.Path)]
	if !ok {
		return &http.Response{StatusCode: http.StatusNotFound, Body: http.NoBody}, nil
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(text))}, nil
}

func (s *site) open(t *testing.T) *india.Market {
	t.Helper()
	m, err := india.Open(india.Options{
		DataDir: t.TempDir(), MastersURL: "http://site", Client: &http.Client{Transport: s},
		Now: func() time.Time { return s.now }, Log: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func at(text string) time.Time {
	t, err := time.ParseInLocation("2006-01-02 15:04", text, calendar.IST())
	if err != nil {
		panic(err)
	}
	return t
}

// newSite has masters whose stamps lag the close: 15:30 for 15:40, and 23:30 for 23:55.
func newSite() *site {
	return &site{now: at("2026-12-21 10:00"), files: map[string]string{
		"NSE_CM.csv": `10100000001,BANK,0,1,0.05,,0915-1530|,,,NSE:BANK-EQ,10,10,1,BANK,1,-1.0,XX,10100000001
10100000002,TWO-WHEELS,0,1,0.5,,0915-1530|,,,NSE:TWO-WHEEL-BE,10,10,2,TWO-WHEEL,2,-1.0,XX,10100000002
10100000003,NIFTY50-INDEX,10,0,0.05,,0915-1530|,,,NSE:NIFTY50-INDEX,10,10,3,NIFTY,3,-1.0,XX,10100000003
10100000004,FINNIFTY-INDEX,10,0,0.05,,0915-1530|,,,NSE:FINNIFTY-INDEX,10,10,4,FINNIFTY,4,-1.0,XX,10100000004
10100000005,ODD-INDEX,10,0,0.05,,0915-1530|,,,NSE:ODD-INDEX,10,10,5,ODD,5,-1.0,XX,10100000005
`,
		"NSE_FO.csv": `10112612292,,14,65,0.05,,0915-1540|,,1798538400,NSE:NIFTY26DEC24000PE,10,11,2,NIFTY,3,24000.0,PE,10100000003
10112612291,,14,65,0.05,,0915-1540|,,1798538400,NSE:NIFTY26DEC24000CE,10,11,1,NIFTY,3,24000.0,CE,10100000003
10112612293,,11,65,0.1,,0915-1540|,,1798538400,NSE:NIFTY26DECFUT,10,11,3,NIFTY,3,-1.0,XX,10100000003
10112612224,,14,65,0.05,,0915-1540|,,1797933600,NSE:NIFTY26D2224000CE,10,11,4,NIFTY,3,24000.0,CE,10100000003
10112612295,,13,750,0.05,,0915-1540|,,1798538400,NSE:BANK26DECFUT,10,11,5,BANK,1,-1.0,XX,10100000001
`,
		"NSE_CD.csv": `10122612291,,16,1,0.0025,,0900-1700|,,1798527600,NSE:CHFINR26DECFUT,10,12,1,CHFINR,9,-1.0,XX,10120000009
`,
		"MCX_COM.csv": `11202702051,,30,1,1,,0900-2355|,,1801850400,MCX:GOLD27FEBFUT,11,20,1,GOLD,7,-1.0,XX,11200000007
11202612312,,31,1,0.5,,0900-2355|,,1798740000,MCX:GOLD26DEC130000CE,11,20,2,GOLD,1,130000.0,CE,11200000001
`,
	}}
}

const listHeader = "\ufeffid,segment,token,root,kind,expiry,strike\r\n"

func newList(m *india.Market) *india.List {
	return m.NewList(india.ListOptions{
		Broker:  "acme",
		URLs:    map[catalog.Segment]string{catalog.NSECash: "http://site/list", catalog.NSEDerivatives: "http://site/list"},
		Columns: []string{"segment", "token", "root", "kind", "expiry", "strike", "id"},
		Indices: map[market.Symbol]india.Listing{"NSE.ODD-INDEX": {ID: "given"}},
		Parse: func(f []string) (india.Listing, error) {
			token, err := strconv.ParseUint(f[1], 10, 32)
			expiry, _ := time.Parse(time.DateOnly, f[4])
			strike, _ := market.ParseDecimal(f[5])
			return india.Listing{
				Segment: catalog.Segment(f[0]), ExchangeToken: uint32(token),
				Root: f[2], Kind: instrument.Kind(f[3]), Expiry: expiry, Strike: strike, ID: f[6],
			}, err
		},
	})
}

// match returns the broker's id for a symbol, or "refused".
func match(t *testing.T, m *india.Market, list *india.List, symbol market.Symbol) string {
	t.Helper()
	in, err := m.Find(t.Context(), symbol)
	if err != nil {
		t.Fatal(err)
	}
	listing, err := list.Match(t.Context(), in)
	if refusal, ok := errors.AsType[*feed.Refusal](err); ok && refusal.Code == feed.Unsupported {
		return "refused"
	}
	if err != nil {
		t.Fatal(err)
	}
	return listing.ID
}

func TestOnlyACertainMatchIsServed(t *testing.T) {
	const call = "NSE.NIFTY26DEC24000CE"
	for name, c := range map[string]struct {
		symbol     market.Symbol
		rows, want string
	}{
		"an option":             {call, "a,nse_fo,1,NIFTY,call,2026-12-29,24000.00", "a"},
		"a repeated row":        {call, "a,nse_fo,1,NIFTY,call,2026-12-29,24000\na,nse_fo,1,NIFTY,call,2026-12-29,24000", "a"},
		"among bad rows":        {call, "torn\nb,nse_fo,x,,,,\na,nse_fo,1,NIFTY,call,2026-12-29,24000", "a"},
		"another expiry":        {call, "a,nse_fo,1,NIFTY,call,2026-12-22,24000", "refused"},
		"another strike":        {call, "a,nse_fo,1,NIFTY,call,2026-12-29,24050", "refused"},
		"another type":          {call, "a,nse_fo,1,NIFTY,put,2026-12-29,24000", "refused"},
		"another underlying":    {call, "a,nse_fo,1,FINNIFTY,call,2026-12-29,24000", "refused"},
		"another segment":       {call, "a,nse_cm,1,NIFTY,call,2026-12-29,24000", "refused"},
		"a token given twice":   {call, "a,nse_fo,1,NIFTY,call,2026-12-29,24000\nb,nse_fo,1,BANK,future,2026-12-29,", "refused"},
		"a future's strike":     {"NSE.NIFTY26DECFUT", "a,nse_fo,3,NIFTY,future,2026-12-29,-0.01", "a"},
		"a share":               {"NSE.BANK-EQ", "a,nse_cm,1,BANK,,,", "a"},
		"a share with a series": {"NSE.TWO-WHEEL-BE", "a,nse_cm,2,TWO-WHEEL-BE,,,", "a"},
		"another share":         {"NSE.BANK-EQ", "a,nse_cm,1,BANKER,,,", "refused"},
		"an unserved segment":   {"MCX.GOLD27FEBFUT", "a,mcx_fo,1,GOLD,future,2027-02-05,", "refused"},
		"an index":              {"NSE.NIFTY50-INDEX", "a,nse_cm,77,Nifty 50,index,,", "a"},
		"an index's root":       {"NSE.NIFTY50-INDEX", "a,nse_cm,77,NIFTY,index,,", "a"},
		"an index's long name":  {"NSE.FINNIFTY-INDEX", "a,nse_cm,78,NIFTY FIN SERVICE,index,,", "a"},
		"an index's token":      {"NSE.NIFTY50-INDEX", "a,nse_cm,3,NIFTY 500,index,,\nb,nse_cm,3,NIFTY50,,,", "refused"},
		"an index in doubt":     {"NSE.NIFTY50-INDEX", "a,nse_cm,77,NIFTY,index,,\nb,nse_cm,78,NIFTY 50,index,,", "refused"},
		"an index as given":     {"NSE.ODD-INDEX", "a,nse_cm,79,ODD,index,,", "given"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite()
			s.files["list"] = listHeader + c.rows
			m := s.open(t)
			if got := match(t, m, newList(m), c.symbol); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestAMissIsCheckedInANewerList(t *testing.T) {
	s := newSite()
	s.files["list"] = listHeader + "a,nse_fo,1,NIFTY,call,2026-12-29,24000\n"
	m := s.open(t)
	list := newList(m)
	future, err := m.Find(t.Context(), "NSE.NIFTY26DECFUT")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := list.Match(t.Context(), future); !errors.As(err, new(*feed.Refusal)) {
		t.Errorf("before it was listed, got %v", err)
	}
	s.files["list"] += "b,nse_fo,3,NIFTY,future,2026-12-29,\n"
	s.now = s.now.Add(time.Hour)
	if listing, err := list.Match(t.Context(), future); listing.ID != "b" {
		t.Errorf("an hour later, got %+v, %v", listing, err)
	}
}

func TestAListThatCannotBeReadIsNoRefusal(t *testing.T) {
	s := newSite()
	s.files["list"] = "<html>Back soon</html>"
	_, err := newList(s.open(t)).Match(t.Context(), catalog.Instrument{Segment: catalog.NSECash})
	if _, refused := errors.AsType[*feed.Refusal](err); refused || err == nil {
		t.Errorf("got %v", err)
	}
}
