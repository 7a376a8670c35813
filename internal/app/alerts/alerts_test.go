package alerts

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/internal/testkit/memnet"
	"github.com/tickmux/tickmux/market"
)

const secret = "hush-hush"

// phone is the far end of the alerts of a gateway whose stats the test sets.
type phone struct {
	t *testing.T

	mu     sync.Mutex
	stats  wire.Stats
	status int // of its answers; 0 gives none
	texts  []string
	log    bytes.Buffer
}

func withPhone(t *testing.T, test func(*phone)) {
	synctest.Test(t, func(t *testing.T) {
		p := &phone{t: t, status: http.StatusOK}
		network := memnet.New()
		listener, err := network.Listen("phone:80")
		if err != nil {
			t.Fatal(err)
		}
		endpoint, err := NewEndpoint(config.Config{Alerts: config.Alerts{URL: "http://phone/" + secret}}, network.HTTPClient())
		if err != nil {
			t.Fatal(err)
		}
		server := &http.Server{Handler: p}
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { _ = server.Serve(listener) }) // ends with Close
		running.Go(func() { Run(ctx, endpoint, p.look, slog.New(slog.NewTextHandler(&p.log, nil))) })
		time.Sleep(lookEvery / 2)
		test(p)
		stop()
		server.Close()
		running.Wait()
		if strings.Contains(p.log.String(), secret) {
			t.Errorf("the address is in the log:\n%s", &p.log)
		}
	})
}

func (p *phone) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body struct {
		Text string `json:"text"`
	}
	if err := json.UnmarshalRead(r.Body, &body); err != nil || r.Header.Get("Content-Type") != "application/json" {
		p.t.Errorf("a post of %s: %v", r.Header.Get("Content-Type"), err)
	}
	p.mu.Lock()
	status := p.status
	if status == http.StatusOK {
		p.texts = append(p.texts, strings.Split(body.Text, "\n")...)
	}
	p.mu.Unlock()
	if status == 0 {
		<-r.Context().Done()
		return
	}
	w.Header().Set("Location", "/")
	w.WriteHeader(status)
}

func (p *phone) look() wire.Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.stats
}

// show has the gateway's stats be s for a while.
func (p *phone) show(s wire.Stats, length time.Duration) {
	p.mu.Lock()
	p.stats = s
	p.mu.Unlock()
	time.Sleep(length)
}

func (p *phone) answer(status int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.status = status
}

// expect checks that the lines since the last call hold these texts, one each.
func (p *phone) expect(want ...string) {
	p.t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	same := len(p.texts) == len(want)
	for i := 0; same && i < len(want); i++ {
		same = strings.Contains(p.texts[i], want[i])
	}
	if !same {
		p.t.Errorf("the phone got %q, want %q", p.texts, want)
	}
	p.texts = nil
}

func venueIs(state string) wire.Stats {
	return wire.Stats{Venues: []wire.VenueStats{{Status: wire.Status{Venue: "acme", State: state, Detail: "refused"}}}}
}

func venueHas(v wire.VenueStats) wire.Stats {
	v.Status = wire.Status{Venue: "acme", State: "idle"}
	return wire.Stats{Venues: []wire.VenueStats{v}}
}

func TestEachTroubleIsToldOnceAndAgainWhenItIsOver(t *testing.T) {
	for want, stats := range map[string]wire.Stats{
		"acme needs a login: run it":    venueHas(wire.VenueStats{LoginDue: "run it"}),
		"feed of acme is down: refused": venueIs("down"),
		"feed of acme is down:":         venueIs("connecting"),
		"its prices are polled":         venueIs("degraded"),
		"acme failed over":              venueHas(wire.VenueStats{Displaced: 3}),
		"recorder is failing: no space": {Recorder: &wire.RecorderStats{Error: "no space"}},
		"the disk has 5 MB free":        {Recorder: &wire.RecorderStats{Warning: "the disk has 5 MB free"}},
	} {
		withPhone(t, func(p *phone) {
			p.show(stats, time.Hour)
			p.expect(want)
			p.show(venueIs("live"), time.Hour)
			p.expect("Over: ")
		})
	}
}

func TestAnOrdinaryReconnectIsNotTold(t *testing.T) {
	withPhone(t, func(p *phone) {
		for range 10 {
			p.show(venueIs("connecting"), 10*time.Second)
			p.show(venueIs("live"), 5*time.Second)
		}
		p.expect()
	})
}

func TestAFlappingFeedIsNotCalledWellUntilItSettles(t *testing.T) {
	withPhone(t, func(p *phone) {
		for range 50 {
			p.show(venueIs("down"), 20*time.Second)
			p.show(venueIs("live"), time.Minute)
		}
		p.expect("is down", "Over: ", "is down")
		time.Sleep(repeatCalm)
		p.expect("Over: ")
	})
}

func TestAFeedThatGoesOnToNeedALoginIsNotCalledBack(t *testing.T) {
	withPhone(t, func(p *phone) {
		p.show(venueIs("down"), time.Minute)
		p.show(venueIs("login_needed"), time.Hour)
		p.expect("is down")
	})
}

func TestALastingTroubleHasOneReminder(t *testing.T) {
	withPhone(t, func(p *phone) {
		p.show(venueHas(wire.VenueStats{LoginDue: "run it"}), 8*time.Hour)
		p.expect("needs a login", "Still: acme needs a login")
	})
}

func TestWhatComesAndGoesBetweenTwoLooksIsTold(t *testing.T) {
	withPhone(t, func(p *phone) {
		now := market.TimeOf(time.Now())
		stats := venueHas(wire.VenueStats{Failovers: 1})
		stats.Clients = []wire.ClientStats{{Name: "<!here>", Since: now + 1}}
		stats.Disconnects = []wire.Disconnect{
			{Name: "<!here>", At: now, Code: wire.CodeTooSlow, Reason: "it fell behind"},
			{Name: "finished", At: now, Code: "closed"},
			{Name: dashboard, At: now, Code: wire.CodeSilent},
		}
		p.show(stats, time.Minute)
		p.expect(`"‹!here›" was cut: it fell behind`, "failed over", "is connected again", "has recovered")
	})
}

func TestACutIsNotOverUntilTheStrategyIsBack(t *testing.T) {
	withPhone(t, func(p *phone) {
		cut := wire.Disconnect{Name: "momentum", At: market.TimeOf(time.Now()), Code: wire.CodeSilent}
		p.show(wire.Stats{Disconnects: []wire.Disconnect{cut}}, time.Minute)
		p.show(wire.Stats{}, time.Hour) // later disconnects have pushed it off the list
		p.expect("was cut")
		p.show(wire.Stats{Clients: []wire.ClientStats{{Name: "momentum", Since: market.TimeOf(time.Now())}}}, time.Minute)
		p.expect("is connected again")
	})
}

func TestAlertsWaitInOrderForAFailingEndpoint(t *testing.T) {
	for _, status := range []int{0, http.StatusFound, http.StatusInternalServerError} {
		withPhone(t, func(p *phone) {
			p.answer(status)
			p.show(venueIs("down"), time.Minute)
			p.show(venueIs("live"), time.Hour)
			p.answer(http.StatusOK)
			time.Sleep(10 * time.Minute)
			p.expect("is down", "Over: ")
		})
	}
}

func TestAFullOutboxSaysHowManyItDropped(t *testing.T) {
	box := &outbox{}
	for i := range unsentMax + 7 {
		box.add(fmt.Sprint("alert ", i))
	}
	if text := box.take(); !strings.HasPrefix(text, "7 earlier alerts could not be sent.\nalert 7\n") {
		t.Errorf("the next post is %q", text)
	}
}

func TestTheAddressMayBeInAFileAsAnEditorSavesIt(t *testing.T) {
	file := filepath.Join(t.TempDir(), "alerts.url")
	for text, want := range map[string]string{
		"\ufeffhttps://example.com/a?b=c\r\n": "https://example.com/a?b=c",
		"example.com/" + secret:               "",
		"":                                    "",
	} {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		endpoint, err := NewEndpoint(config.Config{Alerts: config.Alerts{URLFile: config.Path(file)}}, nil)
		if want == "" && (err == nil || strings.Contains(err.Error(), secret)) || want != "" && (err != nil || endpoint.url != want) {
			t.Errorf("%q gave %+v, %v", text, endpoint, err)
		}
	}
}
