package alerts

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/venue/login"
	"github.com/tickmux/tickmux/internal/venue/rest"
)

// ErrOff means that the settings name no endpoint.
var ErrOff = errors.New("alerts are off: set alerts.url, or put the address in the file that alerts.url_file names")

// Endpoint is where alerts are posted. Its address is a secret, so errors name only its host.
type Endpoint struct {
	url    string
	sender string
	client *http.Client
}

// NewEndpoint returns that of the settings, or ErrOff. client may be nil.
func NewEndpoint(c config.Config, client *http.Client) (*Endpoint, error) {
	if c.Alerts == (config.Alerts{}) {
		return nil, ErrOff
	}
	address := c.Alerts.URL
	if address == "" {
		var err error
		address, err = login.Secret{What: "the address for alerts", Variable: "TICKMUX_ALERTS_URL", Key: "alerts.url_file", File: string(c.Alerts.URLFile)}.Read()
		if err != nil {
			return nil, err
		}
	}
	if u, err := url.Parse(address); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("alerts.url, or the one line of alerts.url_file, must be a URL that starts with http:// or https://")
	}

	// A redirect would turn the post into a GET, which succeeds and delivers nothing.
	direct := rest.Identified(cmp.Or(client, http.DefaultClient))
	direct.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

	machine, _ := os.Hostname() // the alert matters more than its sender
	sender := "tickmux on " + cmp.Or(machine, "this machine")
	if c.Origin() != config.Real {
		sender += " (simulated)"
	}
	return &Endpoint{url: address, sender: sender, client: direct}, nil
}

// inert keeps a strategy's name from becoming a link or a mention in Slack.
var inert = strings.NewReplacer("<", "‹", ">", "›")

// Post sends text once.
func (e *Endpoint) Post(ctx context.Context, text string) error {
	body, err := json.Marshal(map[string]string{"text": e.sender + ": " + inert.Replace(text)}, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	reply, err := rest.Call(e.client, request)
	if err != nil {
		return err
	}
	if reply.Status/100 != 2 {
		return fmt.Errorf("%s answered %d %s", request.URL.Host, reply.Status, http.StatusText(reply.Status))
	}
	return nil
}
