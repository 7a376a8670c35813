package cluster

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/tickmux/tickmux/internal/config"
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
	for cause, settings := range map[string]config.NATS{
		"nats.url":      {URL: "nats://me:hunter2@127.0.0.1:port"},
		"missing.creds": {URL: "nats://me:hunter2@127.0.0.1:0", CredentialsFile: config.Path(filepath.Join(t.TempDir(), "missing.creds"))},
	} {
		if _, err := Connect(settings, quiet); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want an error that names %s", err, cause)
		}
	}
}
