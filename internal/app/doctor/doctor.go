// Package doctor answers "am I ready for the open?", with or without a running gateway.
package doctor

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/venue"
	"github.com/tickmux/tickmux/internal/venue/drivers"
	"github.com/tickmux/tickmux/market"
)

// Verdict is the outcome of one check.
type Verdict string

// The verdicts. Only Fail makes the machine unready.
const (
	Pass Verdict = "ok"
	Warn Verdict = "warn"
	Fail Verdict = "FAIL"
)

// Finding is one check. Unless it passes, its Text ends with the remedy.
type Finding struct {
	Verdict Verdict
	Check   string
	Text    string
}

func finding(verdict Verdict, check, format string, args ...any) Finding {
	return Finding{Verdict: verdict, Check: check, Text: fmt.Sprintf(format, args...)}
}

// Examine checks the machine that has the settings c. It makes one REST call to
// each venue in use.
func Examine(ctx context.Context, c config.Config, client *http.Client, now func() time.Time) []Finding {
	socket, running := checkSocket(ctx, c)
	if c.IsEdge() {
		return []Finding{socket, checkAlerts(c)}
	}
	replies := &clockWatch{next: client.Transport, now: now}
	env := venue.Env{Client: &http.Client{Transport: replies}, Now: now, Log: slog.New(slog.DiscardHandler)}
	markets, err := drivers.Open(c, env)
	if err != nil {
		return []Finding{finding(Fail, "venues", "%v", err)}
	}

	var findings []Finding
	hasBroker := slices.ContainsFunc(drivers.Accounts(c), drivers.Account.IsBroker)
	for _, m := range markets {
		exam := marketExam{OpenMarket: m, recorded: onExchanges(c.Record, m.Exchanges), running: running, now: now()}
		isIndia := m.Masters != nil
		if isIndia {
			findings = append(findings, exam.checkMasters(ctx))
		}
		// A venue that needs no account is always on, whether or not it is used.
		if isIndia || !hasBroker || len(exam.recorded) > 0 {
			findings = append(findings, exam.run(ctx)...)
		}
	}
	for _, symbol := range c.Record {
		serves := func(m drivers.OpenMarket) bool { return slices.Contains(m.Exchanges, symbol.Exchange()) }
		if !slices.ContainsFunc(markets, serves) {
			findings = append(findings, finding(Fail, "record", "no venue in the settings has %s: set up a broker, or remove it", symbol))
			break
		}
	}
	return append(findings, replies.check(), checkDisk(c, now()), socket, checkAlerts(c))
}

func onExchanges(symbols []market.Symbol, exchanges []string) []market.Symbol {
	others := func(symbol market.Symbol) bool { return !slices.Contains(exchanges, symbol.Exchange()) }
	return slices.Compact(slices.Sorted(slices.Values(slices.DeleteFunc(slices.Clone(symbols), others))))
}
