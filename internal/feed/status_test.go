package feed_test

import (
	"errors"
	"regexp"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/market"
)

func TestANewTokenEndsEveryWait(t *testing.T) {
	for name, c := range map[string]struct {
		spoil        func(*faults)
		state        feed.State
		detail       string
		dials, polls int // -1 for any number
	}{
		"missing": {func(f *faults) { f.credential.Err = errors.New("no token file") }, feed.LoginNeeded, "no token file: log in", 0, 0},
		"expired": {func(f *faults) { f.credential.Expires = time.Now() }, feed.LoginNeeded, "expired: log in", 0, 0},
		"refused": {func(f *faults) {
			f.dialErr = feed.ErrToken
			f.pollErr = feed.ErrToken
		}, feed.LoginNeeded, "refused: log in", 1, 1},
		"refused by the socket alone": {func(f *faults) { f.dialErr = feed.ErrToken }, feed.Degraded, "log in", 3, -1},
	} {
		t.Run(name, func(t *testing.T) {
			scripted(t, func(t *testing.T, s *script, r *rig) {
				s.with(func() { c.spoil(&s.faults) })
				r.want(held, symA)
				time.Sleep(25 * time.Minute)
				r.expect(c.state, c.detail)
				equal(t, "dials", len(s.dialledAt()), c.dials)
				if c.polls >= 0 {
					_, err := r.Candles(t.Context(), symA, market.Minute1, 0, 0)
					equal(t, "candles need a login", errors.Is(err, feed.ErrToken), true)
					s.with(func() { equal(t, "REST calls", len(s.polls)+s.candles, c.polls) })
				}
				s.with(func() { s.faults = faults{credential: feed.Credential{Version: "2"}} })
				time.Sleep(2 * time.Second)
				r.expect(feed.Live, "")
			})
		})
	}
}

func TestATokenThatWillNotLastIsReportedAheadOfTheOpen(t *testing.T) {
	scriptedAt(t, wednesday(7, 0), prime, func(t *testing.T, s *script, r *rig) {
		s.with(func() { s.credential.Expires = wednesday(12, 0) })
		r.want(held, symA)
		equal(t, "at 07:00", r.status(), feed.Status{State: feed.Live})
		sleepUntil(wednesday(8, 0))
		r.expect(feed.Live, "the token expires at 12:00 IST, before the close: log in")
		s.with(func() { s.credential = feed.Credential{Version: "2", Expires: wednesday(23, 0)} })
		time.Sleep(2 * time.Second)
		equal(t, "after a login", r.status(), feed.Status{State: feed.Live})
	})
}

func TestATokenPastItsUsualEndIsWarnedOfAndStillUsed(t *testing.T) {
	scriptedAt(t, wednesday(5, 0), prime, func(t *testing.T, s *script, r *rig) {
		s.with(func() { s.credential = feed.Credential{Expires: wednesday(6, 0), Estimated: true, Remedy: "log in"} })
		sleepUntil(wednesday(8, 0))
		equal(t, "a login is due, with nothing held", r.Stats()[0].LoginDue != "", true)
		r.want(held, symA)
		r.expect(feed.Live, "at about 06:00 IST")
	})
}

func TestAWorkingSocketKeepsItsTokenUntilThatExpires(t *testing.T) {
	scripted(t, func(t *testing.T, s *script, r *rig) {
		s.with(func() { s.credential.Expires = wednesday(10, 1) })
		r.want(held, symA)
		for _, credential := range []feed.Credential{{Err: errors.New("half written")}, {Version: "2"}} {
			s.with(func() { s.credential = credential })
			s.tradeFor(40*time.Second, symA)
		}
		equalLists(t, "dials", s.dialledAt(), 0, 60)
		r.expect(feed.Live, "")
	})
}

func TestARefusalOfCandlesDoesNotCondemnTheSocket(t *testing.T) {
	scripted(t, func(t *testing.T, s *script, r *rig) {
		s.with(func() { s.pollErr = feed.ErrToken })
		r.want(held, symA)
		for range 2 {
			_, err := r.Candles(t.Context(), symA, market.Minute1, 0, 0)
			equal(t, "needs a login", errors.Is(err, feed.ErrToken), true)
		}
		s.with(func() { equal(t, "calls", s.candles, 1) })
		s.drop(nil)
		time.Sleep(2 * time.Second)
		r.expect(feed.Live, "")
	})
}

func TestAnIdleFeedAsksForALoginBeforeAnythingIsWanted(t *testing.T) {
	scriptedAt(t, wednesday(5, 0), prime, func(t *testing.T, s *script, r *rig) {
		s.with(func() { s.credential.Expires = wednesday(6, 0) })
		sleepUntil(wednesday(6, 1))
		r.expect(feed.Idle, "the token has expired: log in")
		s.with(func() { s.credential = feed.Credential{Version: "2", Remedy: "log in"} })
		time.Sleep(2 * time.Second)
		equal(t, "after a login", r.status(), feed.Status{State: feed.Idle})
	})
}

func TestEachTroubleAndItsEndAreLogged(t *testing.T) {
	scripted(t, func(t *testing.T, s *script, r *rig) {
		r.want(held, symA)
		s.drop(feed.ErrRefused)
		time.Sleep(5 * time.Second)
		s.with(func() { s.pollErr = feed.ErrToken })
		time.Sleep(5 * time.Second)
		s.with(func() { s.faults = faults{credential: feed.Credential{Version: "2"}} })
		time.Sleep(2 * time.Second)
		r.stop()
		want := regexp.MustCompile(`(?s)WARN[^\n]*degraded.*WARN[^\n]*login_needed[^\n]*log in.*INFO[^\n]*live`)
		if !want.MatchString(r.log.String()) {
			t.Errorf("the log is:\n%s", &r.log)
		}
	})
}

func TestAFastLocalClockMakesNoCandleFinal(t *testing.T) {
	scripted(t, func(t *testing.T, s *script, r *rig) {
		r.stop()
		r.start(func() time.Time { return s.now().Add(50 * time.Second) }, s)
		r.want(held, symA)
		s.tradeFor(90*time.Second, symA)
		s.drop(feed.ErrRefused)
		equal(t, "now", market.TimeOf(r.Now()), s.stamp())
		candles, _ := r.Candles(t.Context(), symA, market.Minute1, market.TimeOf(wednesday(10, 0)), market.TimeOf(wednesday(11, 0)))
		equal(t, "closed candles", len(candles), 1)
	})
}
