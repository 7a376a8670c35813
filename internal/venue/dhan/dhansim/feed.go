package dhansim

import (
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tickmux/tickmux/internal/venue/simkit"
)

const (
	maxConnections = 5
	maxInstruments = 5000 // on each
	maxPerRequest  = 100
	pingInterval   = 10 * time.Second
	pongTimeout    = 40 * time.Second

	requestDisconnect = 12
)

// The reasons for a disconnection.
const (
	tooManyInstruments = 804
	tooManyConnections = 805
	noPlan             = 806
	badLogin           = 808
	badRequest         = 814
)

// modes is keyed by the code that subscribes. One more unsubscribes.
var modes = map[int]string{15: modeTicker, 17: modeQuote, 21: modeFull}

// serveFeed accepts the upgrade whatever the login, as Dhan does.
func (v *Venue) serveFeed(w http.ResponseWriter, r *http.Request) {
	loggedIn := v.Accepts(r.FormValue("token")) && r.FormValue("clientId") == ClientID && r.FormValue("version") == "2" && r.FormValue("authType") == "2"
	v.ServeFeed(w, r, func(s *simkit.Session) {
		s.Every(pingInterval, func() { s.Ping(pongTimeout) })
		if reason := v.refusalOfLogin(loggedIn); reason != 0 {
			s.Stall()
			v.refuse(s, reason)
		} else if open := v.Conns(); len(open) > maxConnections {
			open[0].Farewell(disconnection(tooManyConnections))
		}
		for request := range s.Requests() {
			if reason := obey(s, request); reason != 0 {
				v.refuse(s, reason)
			}
			s.Settle()
		}
	})
}

func (v *Venue) refusalOfLogin(loggedIn bool) (reason uint16) {
	if !loggedIn {
		return badLogin
	}
	if v.Faults().NoPlan {
		return noPlan
	}
	return 0
}

func (v *Venue) refuse(s *simkit.Session, reason uint16) {
	v.Faults().Manner.Refuse(s.Conn, func() { s.Farewell(disconnection(reason)) })
}

// obey carries out a request, and returns the reason to refuse it, or 0.
func obey(s *simkit.Session, text []byte) (reason uint16) {
	var request struct {
		RequestCode, InstrumentCount int
		InstrumentList               []struct {
			Segment string `json:"ExchangeSegment"`
			ID      string `json:"SecurityId"`
		}
	}
	err := json.Unmarshal(text, &request)
	if err != nil || request.InstrumentCount != len(request.InstrumentList) || request.InstrumentCount > maxPerRequest {
		return badRequest
	}
	var keys []uint64
	for _, entry := range request.InstrumentList {
		id, _ := strconv.ParseUint(entry.ID, 10, 32)
		keys = append(keys, keyOf(entry.Segment, uint32(id)))
	}
	switch code := request.RequestCode; {
	case code == requestDisconnect:
		s.Drop()
	case modes[code-1] != "":
		s.Unsubscribe(keys)
	case modes[code] == "":
		return badRequest
	default:
		if overLimit := s.Subscribe(keys, modes[code], maxInstruments); overLimit > 0 {
			return tooManyInstruments
		}
	}
	return 0
}
