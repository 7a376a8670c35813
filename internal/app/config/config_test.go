package config_test

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/venue/drivers"
	"github.com/tickmux/tickmux/internal/venue/fyers"
	"github.com/tickmux/tickmux/market"
)

func load(t *testing.T, text string) (config.Config, string, error) {
	t.Helper()
	dir := t.TempDir()
	file := filepath.Join(dir, "config.toml")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := drivers.Load(file)
	return c, dir, err
}

func TestFileAsPeopleTypeIt(t *testing.T) {
	t.Setenv("HOME", "/home/trader")
	got, dir, err := load(t, "\ufeffdata_dir = '~/ticks'\r\n\r\nRecord = [\" nse:m&m-eq \",]\r\n[store]\r\nretention = \"90 D\"\r\n"+
		"[fyers]\r\nplan = \"Prime \"\r\ntoken_file = \"token\"\r\napi_url = \"http://127.0.0.1:1/\"")
	want := drivers.Default()
	want.DataDir = "/home/trader/ticks"
	want.Record = []market.Symbol{"NSE.M&M-EQ"}
	want.Store.Retention.Duration = 90 * 24 * time.Hour
	want.Prefer = []string{"fyers"}
	broker := want.Venues["fyers"].(*fyers.Settings)
	broker.Plan = "prime"
	broker.TokenFile = config.Path(filepath.Join(dir, "token"))
	broker.APIURL = "http://127.0.0.1:1"
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v, %v\nwant %+v", got, err, want)
	}
}

func TestEnvironmentOverridesTheFile(t *testing.T) {
	t.Setenv("TICKMUX_SOCKET", "/run/b.sock")
	t.Setenv("TICKMUX_HTTP_LISTEN", "")
	t.Setenv("TICKMUX_LIMITS_LINGER", "5s")
	c, _, err := load(t, "socket = '/run/a.sock'\n[limits]\nmax_clients = 3")
	if err != nil || c.Socket != "/run/b.sock" || c.HTTP.Listen != "" || c.Limits.Linger.Duration != 5*time.Second || c.Limits.MaxClients != 3 {
		t.Errorf("got %+v, %v", c, err)
	}
}

func TestVenuesArePreferredAsListedAndThenInTheOrderOfTheFile(t *testing.T) {
	for text, want := range map[string]string{
		"[fyers]\n[gemini]":                         "fyers",
		"[gemini]\n[fyers]":                         "gemini",
		"gemini.rest_url = 'http://local'\n[fyers]": "gemini",
		"prefer = [' Gemini']\n[fyers]\n[gemini]":   "gemini",
	} {
		c, _, err := load(t, text)
		if got := drivers.Accounts(c)[0].Name; err != nil || got != want {
			t.Errorf("%q prefers %s (%v), want %s", text, got, err, want)
		}
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"\n[limits]\nmax_client = 8":        `config.toml:3: unknown key "limits.max_client"; did you mean max_clients, under [limits]?`,
		"[fyers]\nrecord = []":              "did you mean record, above the first [section]?",
		"socket = “a”":                      `config.toml:1: unexpected U+201C "“"`,
		"\nsocket =\u00a0'a'":               `config.toml:2: unexpected U+00A0`,
		"record = 'NSE.SBIN-EQ'":            "config.toml:1: this key takes a list",
		"[limits]\nmax_clients = '8'":       "config.toml:2: this key takes a whole number",
		"[store]\nquotes = 'yes'":           "config.toml:2: this key takes true or false",
		"[limits]\nlinger = '60'":           "with a unit",
		"[limits]\nlinger = 60":             "with a unit",
		"[limits]\nmax_clients = 0":         "limits.max_clients is 0",
		"[store]\nretention = '3M'":         "m means minutes",
		"record = ['SBIN']":                 `record has "SBIN"`,
		"[fyers]\nplan = 'gold'":            "use standard or prime",
		"prefer = ['zerodha']":              `prefer is "zerodha": use`,
		"[nats]\nrole = 'edge'":             "nats.role needs nats.url",
		"[http]\nlisten = '7420'":           "write host:port",
		"[gemini]\nws_url = 'http://local'": "ws:// or wss://",
	} {
		if _, _, err := load(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, want %s", text, err, want)
		}
	}
}
