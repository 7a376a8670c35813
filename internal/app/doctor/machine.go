package doctor

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/tickmux/tickmux/client"
	"github.com/tickmux/tickmux/internal/app/alerts"
	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/serve/server"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/internal/store"
)

const (
	// driftMax allows for a reply's date being in whole seconds, and for its way here.
	driftMax = 3 * time.Second

	gatewayPatience = 8 * time.Second

	// A gateway reads the token file once a second, so right after `tickmux login` it
	// still wants one. It is asked again, askEvery, for up to loginPatience.
	loginPatience = 3 * time.Second
	askEvery      = 100 * time.Millisecond
)

// clockWatch is a transport that compares the date of each reply with the machine's clock.
type clockWatch struct {
	next http.RoundTripper
	now  func() time.Time

	mu    sync.Mutex
	ahead []time.Duration // how far the machine's clock was ahead of each reply's date
}

func (w *clockWatch) RoundTrip(request *http.Request) (*http.Response, error) {
	reply, err := cmp.Or(w.next, http.DefaultTransport).RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if date, err := http.ParseTime(reply.Header.Get("Date")); err == nil {
		w.mu.Lock()
		defer w.mu.Unlock()
		w.ahead = append(w.ahead, w.now().Sub(date).Truncate(time.Second))
	}
	return reply, nil
}

// check goes by the reply that agrees best, since a cache may send an old date.
func (w *clockWatch) check() Finding {
	const check = "clock"
	const remedy = "turn on time synchronisation, as with `timedatectl set-ntp true`"
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.ahead) == 0 {
		return finding(Warn, check, "no venue told the time: mend the lines above, and run this again")
	}
	ahead := slices.MinFunc(w.ahead, func(a, b time.Duration) int { return cmp.Compare(a.Abs(), b.Abs()) })
	switch {
	case ahead > driftMax:
		return finding(Fail, check, "%v ahead of the venue's: %s", ahead, remedy)
	case ahead < -driftMax:
		return finding(Fail, check, "%v behind the venue's: %s", -ahead, remedy)
	default:
		return finding(Pass, check, "within %v of the venue's", ahead.Abs()+time.Second)
	}
}

func checkDisk(c config.Config, now time.Time) Finding {
	const check = "disk"
	dir := string(c.DataDir)
	if err := tryWriting(dir); err != nil {
		return finding(Fail, check, "%v: make it writable, or change data_dir", err)
	}
	free, warning, err := store.Space(dir, now)
	switch {
	case err != nil:
		return finding(Fail, check, "%v", err)
	case warning != "":
		return finding(Fail, check, "%s", warning)
	default:
		return finding(Pass, check, "%.1f GB free in %s", float64(free)/1e9, dir)
	}
}

func tryWriting(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	f, err := os.CreateTemp(dir, "doctor")
	if err != nil {
		return err
	}
	return errors.Join(f.Close(), os.Remove(f.Name()))
}

// checkSocket also returns the venues of the gateway that runs on it, if one does.
func checkSocket(ctx context.Context, c config.Config) (Finding, []wire.VenueStats) {
	conn, err := net.DialTimeout("unix", string(c.Socket), gatewayPatience)
	if err != nil {
		return checkFreeSocket(c), nil
	}
	conn.Close()

	ctx, cancel := context.WithTimeout(ctx, gatewayPatience)
	defer cancel()
	monitor := client.Open(client.Options{Socket: string(c.Socket), Name: "tickmux doctor", Monitor: true})
	defer monitor.Close()
	stats, err := statsAfterLogin(ctx, monitor)
	if err != nil {
		return finding(Fail, "socket", "the gateway on %s does not answer (%v): restart it", c.Socket, err), nil
	}
	return checkGateway(c, stats), stats.Venues
}

func statsAfterLogin(ctx context.Context, monitor *client.Client) (wire.Stats, error) {
	needsLogin := func(v wire.VenueStats) bool { return feed.State(v.State) == feed.LoginNeeded }
	giveUpAt := time.Now().Add(loginPatience)
	for {
		stats, err := monitor.Stats(ctx)
		if err != nil || !slices.ContainsFunc(stats.Venues, needsLogin) || time.Now().After(giveUpAt) {
			return stats, err
		}
		time.Sleep(askEvery)
	}
}

func checkFreeSocket(c config.Config) Finding {
	const check = "socket"
	listener, err := server.ListenUnix(string(c.Socket))
	if err != nil {
		return finding(Fail, check, "%v", err)
	}
	listener.Close()
	return finding(Warn, check, "%s is usable, but no gateway is running on it: start `tickmux serve`", c.Socket)
}

func checkGateway(c config.Config, stats wire.Stats) Finding {
	const check = "socket"
	switch {
	case stats.Simulated && c.Origin() == config.Real:
		return finding(Fail, check, "the gateway on %s serves made-up prices: stop it, and start `tickmux serve`", c.Socket)
	case stats.Recorder != nil && stats.Recorder.Error != "":
		return finding(Fail, check, "the gateway's recorder is failing: %s", stats.Recorder.Error)
	}
	for _, v := range stats.Venues {
		state := feed.State(v.State)
		lacksSource := c.IsEdge() && state == feed.Connecting && v.Detail != ""
		if lacksSource || state == feed.Down || state == feed.LoginNeeded {
			return finding(Fail, check, "the gateway runs, but %s is %s: %s", v.Venue, v.State, v.Detail)
		}
	}
	return finding(Pass, check, "%s answers on %s", stats.Server, c.Socket)
}

func checkAlerts(c config.Config) Finding {
	const check = "alerts"
	_, err := alerts.NewEndpoint(c, nil)
	switch {
	case errors.Is(err, alerts.ErrOff):
		return finding(Pass, check, "off; set alerts.url to be told on your phone when something fails")
	case err != nil:
		return finding(Fail, check, "%v", err)
	default:
		return finding(Pass, check, "on; `tickmux alerts test` sends one")
	}
}
