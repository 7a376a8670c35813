package gemini

import (
	"cmp"
	"errors"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"time"
)

// The exchange's addresses, for Options.URL.
const (
	Production = "wss://ws.gemini.com/"
	Sandbox    = "wss://ws.sandbox.gemini.com/"
)

// Unlimited is the Reconnect.Attempts that never gives up.
const Unlimited = -1

// Options configure a Client. Only URL is required; a zero field takes the
// default given beside it.
type Options struct {
	URL string // Production, Sandbox or a simulator's address

	// RESTURL is the base of REST calls. By default it is that of Production or
	// Sandbox, or else the host of URL.
	RESTURL string

	// Auth signs the private connection and private REST calls, and nothing else.
	Auth Auth
	// CancelOnDisconnect has the exchange cancel the orders placed over the
	// private connection whenever it ends.
	CancelOnDisconnect bool

	HTTPClient      *http.Client  // http.DefaultClient; redirects are never followed
	ConnectTimeout  time.Duration // 30 s for each attempt, Auth included
	RequestTimeout  time.Duration // 30 s for each reply or acknowledgement
	MaxMessageBytes int           // 1 MiB; a larger message drops the connection

	Reconnect Reconnect
	Liveness  Liveness
	Buffer    Buffer

	// OnDiagnostic, if set, hears what the connections do; see [LogTo]. It is
	// called concurrently and holds up the data while it runs, so it must not
	// wait for the client: no request, Ready or Close.
	OnDiagnostic func(Diagnostic)
}

// Reconnect is the policy for redialling, and for resynchronising a book. The
// first attempt is immediate. The waits after it grow from Base by Factor up to
// Cap, and each is shortened by a random amount of up to half.
type Reconnect struct {
	Base     time.Duration // 250 ms
	Cap      time.Duration // 30 s
	Factor   float64       // 2
	Attempts int           // 10, or Unlimited
	Stable   time.Duration // 30 s of unbroken uptime resets the attempts

	// Retry, if set, alone decides whether to redial after err. By default all
	// is retried but ErrCredentials and a *CloseError with code 1002, 1003,
	// 1007 to 1010, 4001, 4003, 4401 or 4403.
	Retry func(err error) bool
}

// Liveness finds a connection that died without closing, by sending pings.
type Liveness struct {
	Disabled bool
	Interval time.Duration // 30 s from one answer to the next ping
	Timeout  time.Duration // 10 s to answer
}

// Buffer bounds what each Stream holds for its reader. When it is full the
// oldest events make way, and the reader gets a Lost event in their place.
type Buffer struct {
	Events int  // 10,000
	Bytes  int  // 16 MiB, counted as on the wire
	Fail   bool // fail the stream with ErrOverflow instead
}

// complete checks the options and fills in the defaults.
func (o *Options) complete() error {
	r, l, b := &o.Reconnect, &o.Liveness, &o.Buffer
	switch {
	case min(o.ConnectTimeout, o.RequestTimeout, r.Base, r.Cap, r.Stable, l.Interval, l.Timeout) < 0,
		min(o.MaxMessageBytes, b.Events, b.Bytes) < 0, r.Attempts < Unlimited:
		return errorf(ErrInvalid, "a duration or limit in Options is negative; use 0 for the default")
	case r.Factor != 0 && r.Factor < 1, math.IsNaN(r.Factor):
		return errorf(ErrInvalid, "Reconnect.Factor must be at least 1")
	}
	o.ConnectTimeout = cmp.Or(o.ConnectTimeout, 30*time.Second)
	o.RequestTimeout = cmp.Or(o.RequestTimeout, 30*time.Second)
	o.MaxMessageBytes = cmp.Or(o.MaxMessageBytes, 1<<20)
	r.Base = cmp.Or(r.Base, 250*time.Millisecond)
	r.Cap = cmp.Or(r.Cap, 30*time.Second)
	r.Factor = cmp.Or(r.Factor, 2)
	r.Attempts = cmp.Or(r.Attempts, 10)
	r.Stable = cmp.Or(r.Stable, 30*time.Second)
	if r.Retry == nil {
		r.Retry = retryable
	}
	l.Interval = cmp.Or(l.Interval, 30*time.Second)
	l.Timeout = cmp.Or(l.Timeout, 10*time.Second)
	b.Events = cmp.Or(b.Events, 10_000)
	b.Bytes = cmp.Or(b.Bytes, 16<<20)

	// A redirect would carry the signed headers to wherever it points.
	direct := *cmp.Or(o.HTTPClient, http.DefaultClient)
	direct.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	o.HTTPClient = &direct
	return nil
}

// terminalCodes blame the client's protocol, policy or credentials, so dialling
// again would only repeat them.
var terminalCodes = []int{1002, 1003, 1007, 1008, 1009, 1010, 4001, 4003, 4401, 4403}

func retryable(err error) bool {
	if closed, ok := errors.AsType[*CloseError](err); ok {
		return !slices.Contains(terminalCodes, closed.Code)
	}
	return !errors.Is(err, ErrCredentials)
}

// backoff counts attempts against a Reconnect policy.
type backoff struct {
	attempts int
	upSince  time.Time // zero while down
}

// next returns the wait before the next attempt, or false if none is left.
func (b *backoff) next(policy *Reconnect, now time.Time) (time.Duration, bool) {
	if !b.upSince.IsZero() && now.Sub(b.upSince) >= policy.Stable {
		b.attempts = 0
	}
	n := b.attempts
	b.attempts = n + 1
	b.upSince = time.Time{}
	switch n {
	case 0:
		return 0, true
	case policy.Attempts:
		return 0, false
	}
	full := min(float64(policy.Cap), float64(policy.Base)*math.Pow(policy.Factor, float64(n-1)))
	return time.Duration(full / 2 * (1 + rand.Float64())), true
}
