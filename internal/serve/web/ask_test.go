package web_test

import (
	"errors"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/testkit/hubtest"
	"github.com/tickmux/tickmux/market"
)

const askedSeconds = "tf=1s&from=2026-01-05T09:15:00+05:30&to=2026-01-05+11:00"

// serveRecording has, for each symbol, a gap and then bars of a second from 09:15:01.
func serveRecording(t *testing.T, source *hubtest.Source, bars int, symbols ...market.Symbol) *site {
	opening := int(time.Date(2026, 1, 5, 3, 45, 0, 0, time.UTC).Unix())
	for _, symbol := range symbols {
		gap := hubtest.Bar(symbol, opening+1)
		gap.Reason = market.GapRestart
		source.Publish(&feed.Batch{Entries: []series.Entry{gap}})
		source.Bars(symbol, opening+2, opening+1+bars)
	}
	return serve(t, source, config.HTTP{})
}

func TestBarsComeAsCSVOrJSON(t *testing.T) {
	s := serveRecording(t, &hubtest.Source{}, 2, "NSE.SBIN-EQ", "NSE.M&M-EQ")
	const symbols = "/v1/bars?symbol=nse:sbin-eq,NSE.M%26M-EQ&symbol=NSE.SBIN-EQ&"
	status, body := s.get(symbols + askedSeconds)
	rows := strings.Split(body, "\n")
	if status != http.StatusOK || len(rows) != 6 || !strings.HasPrefix(rows[3], "NSE.M&M-EQ,2026-01-05T09:15:01+05:30,2026-01-05T09:15:02+05:30,812.") {
		t.Errorf("%d:\n%s", status, body)
	}
	if _, body := s.get(symbols + "gaps=true&" + askedSeconds); strings.Count(body, ",restart\n") != 2 || strings.Count(body, "\n") != 3 {
		t.Errorf("the gaps are:\n%s", body)
	}
	for query, want := range map[string]string{askedSeconds: "gap bar bar gap bar bar ", "from=2026-01-06&to=2026-01-06": ""} {
		var messages []struct {
			Type string `json:"t"`
		}
		_, body = s.get(symbols + "format=json&" + query)
		err := json.Unmarshal([]byte(body), &messages)
		var got strings.Builder
		for _, m := range messages {
			got.WriteString(m.Type + " ")
		}
		if err != nil || got.String() != want {
			t.Errorf("%s: %v in %s", query, err, body)
		}
	}
}

func TestABadQuestionGetsItsCause(t *testing.T) {
	s := serveRecording(t, &hubtest.Source{}, 2, "NSE.SBIN-EQ")
	for path, want := range map[string]struct {
		status int
		names  string
	}{
		"bars?symbol=NSE.SBIN-EQ,NSE.NOPE-EQ&" + askedSeconds:   {404, "NSE.NOPE-EQ"},
		"quotes?symbol=NSE.NOPE-EQ":                             {404, "NSE.NOPE-EQ"},
		"quotes":                                                {400, "symbol"},
		"quotes?symbol=NSE.M&M-EQ":                              {400, "%26"},
		"quotes?symbol=%zz":                                     {400, "%zz"},
		"quotes?symbol=NSE.SBIN-EQ&format=xml":                  {400, "xml"},
		"bars?symbol=NSE.SBIN-EQ":                               {400, "from"},
		"bars?symbol=NSE.SBIN-EQ&from=2026-02-30":               {400, "2026-02-30"},
		"bars?symbol=NSE.SBIN-EQ&from=2026-01-05&to=2026-01-03": {400, "after"},
		"bars?symbol=NSE.SBIN-EQ&from=2026-01-05&to=0000000000": {400, "after"},
		"bars?symbol=NSE.SBIN-EQ&from=9999-01-05":               {400, "future"},
		"bars?symbol=NSE.SBIN-EQ&from=today&tf=2m":              {400, "2m"},
		"bars?symbol=NSE.SBIN-EQ&from=today&tf=1m&tf=5m":        {400, "tf"},
		"bars?symbol=NSE.SBIN-EQ&start=today":                   {400, "start"},
		"bars?symbol=NSE.SBIN-EQ&from=today&gaps=please":        {400, "gaps"},
		"bars?symbol=NSE.SBIN-EQ&from=1980-01-01":               {400, "limit"},
	} {
		if status, body := s.get("/v1/" + path); status != want.status || !strings.Contains(body, want.names) {
			t.Errorf("%s: %d %q, want %+v", path, status, body, want)
		}
	}
}

func TestAnIncompleteReplySaysSoWhateverItsLength(t *testing.T) {
	for _, bars := range []int{2, 5000} {
		s := serveRecording(t, &hubtest.Source{OnLast: func() error { return errors.New("the login has\nexpired") }}, bars, "NSE.SBIN-EQ")
		reply, err := s.client.Get(s.url + "/v1/bars?symbol=NSE.SBIN-EQ&" + askedSeconds)
		if err != nil {
			t.Fatal(err)
		}
		body, err := io.ReadAll(reply.Body)
		reply.Body.Close()
		said := reply.Header
		if bars > 2 {
			said = reply.Trailer
		}
		if err != nil || strings.Count(string(body), "\n") != 1+bars || !strings.Contains(said.Get("Tickmux-Incomplete"), "expired") {
			t.Errorf("%d bars: %d bytes, %v, with %v and %v", bars, len(body), err, reply.Header, reply.Trailer)
		}
	}
}

func TestPricesNeedEitherKindOfToken(t *testing.T) {
	generated := serveGenerating(t, &hubtest.Source{}, config.HTTP{}, filepath.Join(t.TempDir(), "token"))
	_, made, _ := strings.Cut(generated.link, "#token=")
	for s, right := range map[*site]string{generated: made, serve(t, &hubtest.Source{}, config.HTTP{TokenFile: file(t, []byte(token))}): token} {
		for _, path := range []string{"/v1/bars?symbol=NSE.NOPE-EQ&from=today", "/v1/quotes?symbol=NSE.NOPE-EQ"} {
			for sent, want := range map[string]int{"": http.StatusUnauthorized, "wrong": http.StatusUnauthorized, right: http.StatusNotFound} {
				if status, _ := s.get(path, "Authorization", "Bearer "+sent); status != want {
					t.Errorf("%s with %q: %d, want %d", path, sent, status, want)
				}
			}
		}
	}
}

func TestACSVReplyCountsTheGapsThatItCannotShow(t *testing.T) {
	s := serveRecording(t, &hubtest.Source{}, 2, "NSE.SBIN-EQ", "NSE.TCS-EQ")
	for format, want := range map[string]string{"csv": "2", "json": ""} {
		reply, err := s.client.Get(s.url + "/v1/bars?symbol=NSE.SBIN-EQ,NSE.TCS-EQ&format=" + format + "&" + askedSeconds)
		if err != nil {
			t.Fatal(err)
		}
		reply.Body.Close()
		if got := reply.Header.Get("Tickmux-Gaps"); got != want {
			t.Errorf("%s: %q gaps, want %q", format, got, want)
		}
	}
}
