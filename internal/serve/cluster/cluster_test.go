package cluster

import (
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	natsd "github.com/nats-io/nats-server/v2/server"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/market"
)

func TestSubjects(t *testing.T) {
	for symbol, want := range map[market.Symbol]string{
		"NSE.M&M-EQ":                "NSE.M%26M-EQ",
		"NSE.M%26M-EQ":              "NSE.M%2526M-EQ",
		"NSE.NIFTY50 EQL WGT-INDEX": "NSE.NIFTY50%20EQL%20WGT-INDEX",
		"BSE.ITC25NOV407.5PE":       "BSE.ITC25NOV407%2E5PE",
		"NSE.*.>":                   "NSE.%2A%2E%3E",
	} {
		equal(t, "the subject", subjectOf(symbol), "tickmux.v1.data."+want)
	}
}

func TestBadSettingsFailAtOnceAndKeepThePasswordSecret(t *testing.T) {
	for cause, settings := range map[error]config.NATS{
		errBadURL:      {URL: "nats://me:hunter2@127.0.0.1:port"},
		fs.ErrNotExist: {URL: "nats://me:hunter2@127.0.0.1:0", CredentialsFile: config.Path(filepath.Join(t.TempDir(), "missing.creds"))},
	} {
		if _, err := Connect(settings, quiet); !errors.Is(err, cause) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %v, without the password", err, cause)
		}
	}
}

func TestWrongPasswordIsReportedAndNotShown(t *testing.T) {
	r := &rig{T: t}
	node, err := natsd.NewServer(&natsd.Options{Host: "127.0.0.1", Port: -1, NoLog: true, NoSigs: true, Username: "me", Password: "right"})
	r.must(err)
	node.Start()
	defer node.Shutdown()
	equal(t, "NATS has started", node.ReadyForConnections(time.Minute), true)
	file, err := os.Create(filepath.Join(t.TempDir(), "log"))
	r.must(err)
	defer file.Close()
	nc, err := Connect(config.NATS{URL: "nats://me:hunter2@" + node.Addr().String()}, slog.New(slog.NewTextHandler(file, nil)))
	r.must(err)
	defer nc.Close()

	var logged []byte
	for deadline := time.Now().Add(time.Minute); !strings.Contains(string(logged), "Authorization Violation"); time.Sleep(10 * time.Millisecond) {
		logged, err = os.ReadFile(file.Name())
		if err != nil || time.Now().After(deadline) {
			t.Fatalf("the log reads %s, %v", logged, err)
		}
	}
	equal(t, "the password is in the log", strings.Contains(string(logged), "hunter2"), false)
	_, status := NewEdge(nc, feed.Info{}, quiet).claim(t.Context(), deaf{}, nil)
	equal(t, "the detail", status.Detail, "not connected to NATS: the gateway's log says why")
}

type deaf struct{ feed.Sink }

func (deaf) Publish(*feed.Batch) {}
