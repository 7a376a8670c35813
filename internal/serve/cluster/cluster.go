// Package cluster joins gateways over NATS. The source holds the venue
// connections and publishes each symbol on a subject of its own. An edge leases
// the symbols that its clients want, and asks the source for the past.
//
// NATS may lose messages, so each bar names the end of the one before it, and
// an edge that finds a hole fills it from the source's recording.
package cluster

import (
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/market"
)

const (
	askSubject  = "tickmux.v1.ask"
	dataSubject = "tickmux.v1.data."

	// reportSubject is followed by a market's name. No exchange is in lower case.
	reportSubject = dataSubject + "progress."

	renewEvery = 2 * time.Second
	leaseLife  = 10 * time.Second

	// These keep a message well under the 1 MiB that NATS allows by default.
	claimsPerRequest = 500
	entriesPerReply  = 2000
	symbolsPerReport = 1000
)

// subjectOf gives a symbol two tokens, its exchange and its name. Each byte that
// NATS could take for more than a letter is written as %XX.
func subjectOf(symbol market.Symbol) string {
	var subject strings.Builder
	subject.WriteString(dataSubject)
	for i, b := range []byte(symbol) {
		if 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' || b == '-' || i == len(symbol.Exchange()) {
			subject.WriteByte(b)
		} else {
			fmt.Fprintf(&subject, "%%%02X", b)
		}
	}
	return subject.String()
}

var errBadURL = errors.New("nats.url is not a list of URLs such as nats://host:4222")

// Connect returns at once with a connection that never stops trying. The URL
// may hold a password, so it is left out of every message.
func Connect(c config.NATS, log *slog.Logger) (*nats.Conn, error) {
	host, _ := os.Hostname() // only a label
	var lastProblem string   // the callbacks run one at a time
	problem := func(_ *nats.Conn, err error) {
		if err != nil && err.Error() != lastProblem {
			lastProblem = err.Error()
			log.Warn("NATS", "err", err)
		}
	}
	connected := func(nc *nats.Conn) {
		lastProblem = ""
		log.Info("connected to NATS", "server", nc.ConnectedAddr(), "role", c.Role)
	}
	options := []nats.Option{
		nats.Name("tickmux " + c.Role + " " + host),
		nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1), nats.ReconnectWait(500 * time.Millisecond), nats.IgnoreAuthErrorAbort(),
		nats.PingInterval(renewEvery), nats.FlusherTimeout(leaseLife),
		nats.ReconnectBufSize(-1), // a tick that waited out an outage would arrive as news
		nats.ConnectHandler(connected), nats.ReconnectHandler(connected),
		nats.DisconnectErrHandler(problem), nats.ReconnectErrHandler(problem),
		nats.ErrorHandler(func(nc *nats.Conn, _ *nats.Subscription, err error) { problem(nc, err) }),
	}
	if c.CredentialsFile != "" {
		options = append(options, nats.UserCredentials(string(c.CredentialsFile)))
	}
	nc, err := nats.Connect(c.URL, options...)
	if bad, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("%w (cannot %s it)", errBadURL, bad.Op)
	} else if err != nil {
		return nil, fmt.Errorf("connecting to NATS: %w", err)
	}
	return nc, nil
}
