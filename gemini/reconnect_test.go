package gemini_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"

	"github.com/tickmux/tickmux/gemini"
)

// checkWaits compares the gaps between dials with an equal-jitter ladder.
func checkWaits(t *testing.T, dials []time.Time, full func(attempt int) time.Duration) {
	t.Helper()
	jittered := false
	for n := range len(dials) - 1 {
		wait := dials[n+1].Sub(dials[n])
		if wait < full(n)/2 || wait > full(n) {
			t.Fatalf("attempt %d waited %v, want half to all of %v", n, wait, full(n))
		}
		jittered = jittered || wait != full(n) && wait != full(n)/2
	}
	equal(t, jittered, true)
}

func TestBackoffClimbsAndThenFailsTheStreams(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		s := v.Trades("a")
		v.peer().accept("a@trade")
		v.refuse(http.StatusServiceUnavailable)
		v.peer().drop()
		time.Sleep(45 * time.Second)
		equal(t, s.State(), gemini.Reconnecting)
		time.Sleep(time.Hour)

		equal(t, len(v.dialled()), 1+10)
		ms := []time.Duration{0, 250, 500, 1000, 2000, 4000, 8000, 16000, 30000, 30000}
		checkWaits(t, v.dialled(), func(n int) time.Duration { return ms[n] * time.Millisecond })
		equal(t, s.State(), gemini.Failed)
		is(t, s.Err(), gemini.ErrGaveUp)
		equal(t, as[*gemini.HandshakeError](t, s.Err()).Status, http.StatusServiceUnavailable)
		wantEvents(t, s, "subscribed interrupted error")

		// The session starts afresh for a new stream, and the old one stays failed.
		v.refuse(0)
		v.trades("b")
		v.peer().expectNothing()
		equal(t, s.State(), gemini.Failed)
	})
}

func TestUnlimitedRetriesWithACustomLadder(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		v.refuse(http.StatusForbidden) // final only on the private connection
		s := v.Trades("a")
		time.Sleep(5 * time.Minute)
		checkWaits(t, v.dialled(), func(n int) time.Duration { return []time.Duration{0, 1, 3, 5}[min(n, 3)] * time.Second })
		wantEvents(t, s, "interrupted")
		late := v.Trades("b")
		wantEvents(t, late, "interrupted")

		v.refuse(0)
		time.Sleep(5 * time.Second)
		v.peer().accept("a@trade")
		v.peer().accept("b@trade")
		wantEvents(t, s, "subscribed")
		wantEvents(t, late, "subscribed")
	}, func(o *gemini.Options) {
		o.Reconnect = gemini.Reconnect{Attempts: gemini.Unlimited, Base: time.Second, Factor: 3, Cap: 5 * time.Second}
	})
}

func TestOnlyStableUptimeResetsTheBackoff(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		v.trades("a")
		v.peer().drop()
		v.peer().accept("a@trade")

		time.Sleep(30*time.Second - time.Millisecond)
		v.peer().drop()
		equal(t, len(v.open()), 0)
		time.Sleep(250 * time.Millisecond)
		v.peer().accept("a@trade")

		time.Sleep(30 * time.Second)
		v.peer().drop()
		equal(t, len(v.open()), 1)
	})
}

func TestCloseCodes(t *testing.T) {
	for code, terminal := range map[int]bool{
		1002: true, 1003: true, 1007: true, 1008: true, 1009: true, 1010: true, 4001: true, 4003: true, 4401: true, 4403: true,
		1000: false, 1001: false, 1011: false, 1012: false, 4000: false,
	} {
		t.Run(fmt.Sprint(code), func(t *testing.T) {
			script(t, func(t *testing.T, v *venue) {
				s := v.trades("a")
				v.peer().hangUp(code)
				equal(t, len(v.open()) == 0, terminal)
				equal(t, s.State() == gemini.Failed, terminal)
				equal(t, *as[*gemini.CloseError](t, s.Err()), gemini.CloseError{Code: code, Reason: "bye"})
			})
		})
	}
}

func TestClassifierReplacesTheDefault(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		s := v.trades("a")
		v.peer().hangUp(1008)
		v.peer().accept("a@trade")
		v.peer().hangUp(1001)
		wantEvents(t, s, "interrupted resubscribed interrupted error")
	}, func(o *gemini.Options) {
		o.Reconnect.Retry = func(err error) bool {
			closed, ok := errors.AsType[*gemini.CloseError](err)
			return ok && closed.Code == 1008
		}
	})
}

func TestRefusedCredentialsAreFinal(t *testing.T) {
	for _, status := range []int{400, 401, 403} {
		script(t, func(t *testing.T, v *venue) {
			v.refuse(status)
			is(t, v.Orders(gemini.AccountScope).Ready(v.ctx), gemini.ErrCredentials)
			equal(t, len(v.dialled()), 1)
		})
	}
}

func TestFailureToMakeCredentialsIsFinal(t *testing.T) {
	revoked, tokens := errors.New("revoked"), 0
	script(t, func(t *testing.T, v *venue) {
		s := v.Orders(gemini.AccountScope)
		v.peer().drop()
		is(t, s.Ready(v.ctx), gemini.ErrCredentials, revoked)
		equal(t, tokens, 2)
	}, func(o *gemini.Options) {
		o.Auth = gemini.Bearer(func(context.Context) (string, error) {
			tokens++
			if tokens > 1 {
				return "", revoked
			}
			return "token", nil
		})
	})
}

func TestConnectTimeoutCancelsCredentialsAndIsRetried(t *testing.T) {
	tokens := 0
	script(t, func(t *testing.T, v *venue) {
		began := time.Now()
		is(t, v.CancelAllOrders(v.ctx), gemini.ErrNotSent, gemini.ErrTimeout)
		equal(t, time.Since(began), 30*time.Second)
		equal(t, len(v.dialled()), 1)
		v.peer().expectNothing()
	}, func(o *gemini.Options) {
		o.Auth = gemini.Bearer(func(ctx context.Context) (string, error) {
			tokens++
			if tokens == 1 {
				<-ctx.Done()
			}
			return "token", ctx.Err()
		})
	})
}

// slowTransport hands over its response late, whatever the context says.
type slowTransport struct {
	http.RoundTripper
}

func (s slowTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	defer time.Sleep(time.Minute)
	return s.RoundTripper.RoundTrip(r.WithContext(context.WithoutCancel(r.Context())))
}

func TestSocketThatOpensTooLateIsClosed(t *testing.T) {
	for _, closeFirst := range []bool{false, true} {
		script(t, func(t *testing.T, v *venue) {
			v.Trades("a")
			p := v.peer()
			if closeFirst {
				is(t, v.Close())
			} else {
				time.Sleep(time.Minute)
			}
			equal(t, p.closed(), true)
			p.expectNothing()
		}, neverRetry, func(o *gemini.Options) { o.HTTPClient.Transport = slowTransport{o.HTTPClient.Transport} })
	}
}

func TestClosingDuringBackoffCancelsTheRetry(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		v.refuse(http.StatusBadGateway)
		v.Trades("a")
		equal(t, len(v.dialled()), 2)
		is(t, start(t, v.Close)())
		time.Sleep(time.Hour)
		equal(t, len(v.dialled()), 2)
	})
}

func TestReplayKeepsIDsAndFailsOnlyWhatIsRefused(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		kept := v.Trades("a")
		first := v.peer().accept("a@trade")
		refused, ignored := v.trades("b"), v.trades("c")
		v.peer().send(trade("a", 1))
		v.peer().drop()

		p := v.peer()
		equal(t, kept.State(), gemini.Reconnecting)
		equal(t, p.accept("a@trade").ID, first.ID)
		p.reject(p.expect(subscribe("b@trade")), 400, -1013)
		p.expect(subscribe("c@trade"))
		p.send(trade("a", 2))
		time.Sleep(30 * time.Second)
		p.expect(unsubscribe("c@trade"))

		wantEvents(t, kept, "subscribed 1 interrupted resubscribed 2")
		is(t, kept.Err())
		wantEvents(t, refused, "interrupted error")
		equal(t, *as[*gemini.APIError](t, refused.Err()), gemini.APIError{Status: 400, Code: -1013, Message: "no"})
		is(t, ignored.Err(), gemini.ErrTimeout)

		p.drop()
		v.peer().accept("a@trade")
		v.peer().expectNothing()
		equal(t, refused.State(), gemini.Failed)
	})
}

func TestReplayIntoSilenceRedials(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		a, b := v.trades("a"), v.trades("b")
		v.peer().drop()
		time.Sleep(31 * time.Second)
		v.peer().accept("a@trade")
		v.peer().accept("b@trade")
		wantEvents(t, a, "interrupted resubscribed")
		wantEvents(t, b, "interrupted resubscribed")
	})
}

func TestUnacknowledgedSubscriptionSurvivesADrop(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		s := v.Trades("a")
		ready := start(t, func() error { return s.Ready(v.ctx) })
		v.peer().expect(subscribe("a@trade"))
		equal(t, s.State(), gemini.Connecting)
		v.peer().drop()
		v.peer().accept("a@trade")
		is(t, ready())
	})
}

func TestReplayHasOnlyWhatIsStillWanted(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		v.trades("a")
		b := v.trades("b")
		v.refuse(http.StatusBadGateway)
		v.peer().drop()
		v.refuse(0)
		is(t, start(t, func() error { return b.Close(v.ctx) })())
		v.Trades("c")
		time.Sleep(time.Second)
		v.peer().accept("a@trade")
		v.peer().accept("c@trade")
		v.peer().expectNothing()
	})
}

func TestSessionsAreIndependent(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		trades, public := v.trades("a"), v.peer()
		orders := v.Orders(gemini.AccountScope)
		private := v.peer()
		private.accept("orders@account")
		private.send(trade("a", 1))
		private.drop()
		v.peer().accept("orders@account")
		if nonce := "X-GEMINI-NONCE"; v.peer().upgrade.Header.Get(nonce) <= private.upgrade.Header.Get(nonce) {
			t.Error("the nonce did not rise")
		}
		public.expectNothing()
		wantEvents(t, trades, "")

		public.hangUp(1008)
		wantEvents(t, trades, "interrupted error")
		wantEvents(t, orders, "subscribed interrupted resubscribed")
	})
}

func TestLiveness(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		s, p := v.trades("a"), v.peer()
		time.Sleep(29 * time.Second)
		p.expectNothing()
		time.Sleep(10 * time.Second)
		p.ack(p.expect("ping")) // after 9 s

		time.Sleep(29 * time.Second)
		p.expectNothing()
		time.Sleep(time.Second)
		p.expect("ping")
		time.Sleep(10*time.Second - time.Millisecond)
		equal(t, s.State(), gemini.Active)
		time.Sleep(time.Millisecond)
		equal(t, p.closed(), true)
		is(t, s.Err(), gemini.ErrTimeout)

		p.send(trade("a", 1))
		v.peer().accept("a@trade")
		wantEvents(t, s, "interrupted resubscribed")
	}, func(o *gemini.Options) { o.Liveness = gemini.Liveness{} })
}

func TestIdleConnectionAnswersProtocolPingsAndSendsNoneIfDisabled(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		v.trades("a")
		time.Sleep(time.Hour)
		is(t, v.peer().conn.Ping(v.ctx))
		v.peer().expectNothing()
	})
}

func TestMessageLimitIsInBytes(t *testing.T) {
	padded := func(id, size int) string {
		head := strings.TrimSuffix(trade("a", id), "}") + `,"x":"`
		room := size - len(head) - len(`"}`)
		return head + strings.Repeat("é", room/2) + strings.Repeat(".", room%2) + `"}`
	}
	for _, over := range []int{1, 1 << 20} {
		script(t, func(t *testing.T, v *venue) {
			s := v.trades("a")
			v.peer().send(padded(1, 1<<20), padded(2, 1<<20+over), trade("a", 3))
			is(t, s.Err(), gemini.ErrTooLarge)
			v.peer().accept("a@trade")
			wantEvents(t, s, "1 interrupted resubscribed")
		})
	}
}

func TestBinaryMessageReconnects(t *testing.T) {
	script(t, func(t *testing.T, v *venue) {
		s := v.trades("a")
		is(t, v.peer().conn.Write(v.ctx, websocket.MessageBinary, []byte(trade("a", 1))))
		equal(t, len(v.dialled()), 2)
		is(t, s.Err(), gemini.ErrMalformed)
		wantEvents(t, s, "interrupted")
	})
}
