package kitesim

import (
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tickmux/tickmux/internal/venue/simkit"
)

const (
	maxConnections    = 3
	maxInstruments    = 3000 // on each
	heartbeatInterval = 3 * time.Second
)

func (v *Venue) serveFeed(w http.ResponseWriter, r *http.Request) {
	faults, full := v.Faults(), len(v.Conns()) >= maxConnections
	switch {
	case !v.Accepts(r.FormValue("access_token")) || r.FormValue("api_key") != APIKey || faults.NoPlan:
		v.Refuse(w, http.StatusForbidden)
	case full && faults.Manner == simkit.Explain:
		v.Refuse(w, http.StatusTooManyRequests)
	default:
		v.ServeFeed(w, r, func(s *simkit.Session) {
			if full && faults.Manner == simkit.HangUp {
				return
			}
			if full {
				s.Stall()
			}
			v.converse(s)
		})
	}
}

func (v *Venue) converse(s *simkit.Session) {
	s.Every(heartbeatInterval, func() { s.Heartbeat([]byte{0}) })
	s.Text([]byte(`{"type":"instruments_meta","data":{"count":1,"etag":"W/\"0\""}}`))
	for request := range s.Requests() {
		if problem := obey(s, request); problem != "" {
			v.Faults().Manner.Refuse(s.Conn, func() { s.Text(fmt.Appendf(nil, `{"type":"error","data":%q}`, problem)) })
		}
	}
}

// obey carries out a command, and returns what was wrong with it, if anything.
func obey(s *simkit.Session, request []byte) (problem string) {
	action, mode, tokens, err := parseCommand(request)
	if action != "subscribe" { // which a mode may follow
		defer s.Settle()
	}
	switch {
	case err != nil:
		return "Error parsing request."
	case action == "unsubscribe":
		s.Unsubscribe(tokens)
		return ""
	case action == "subscribe":
		tokens = slices.DeleteFunc(tokens, s.Holds)
	case action == "mode" && slices.Contains([]string{modeLTP, modeQuote, modeFull}, mode):
		tokens = slices.DeleteFunc(tokens, func(token uint64) bool { return !s.Holds(token) })
	default:
		return "Unknown action or mode."
	}
	if overLimit := s.Subscribe(tokens, mode, maxInstruments); overLimit > 0 {
		return fmt.Sprint("Can't subscribe to more than ", maxInstruments, " instruments.")
	}
	return ""
}

func parseCommand(request []byte) (action, mode string, tokens []uint64, err error) {
	var command struct {
		Action string         `json:"a"`
		Value  jsontext.Value `json:"v"`
	}
	if err := json.Unmarshal(request, &command); err != nil {
		return "", "", nil, err
	}
	mode = modeQuote
	if command.Action == "mode" {
		var pair [2]jsontext.Value
		if err := json.Unmarshal(command.Value, &pair); err != nil {
			return "", "", nil, err
		}
		if err := json.Unmarshal(pair[0], &mode); err != nil {
			return "", "", nil, err
		}
		command.Value = pair[1]
	}
	err = json.Unmarshal(command.Value, &tokens)
	return command.Action, mode, tokens, err
}
