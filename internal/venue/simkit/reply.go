package simkit

import (
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"

	"github.com/tickmux/tickmux/market"
)

// Object is a JSON object.
type Object = map[string]any

// WriteJSON answers with a body.
func WriteJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, body, json.Deterministic(true)) // fails only if the caller has left
}

// Unavailable answers with an outage's page, which is not JSON.
func Unavailable(w http.ResponseWriter) {
	http.Error(w, http.StatusText(http.StatusServiceUnavailable), http.StatusServiceUnavailable)
}

// Blocked answers as the firewall in front of a broker does.
func Blocked(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "text/html")
	w.WriteHeader(http.StatusForbidden)
	fmt.Fprint(w, "<!DOCTYPE html><title>Blocked</title>")
}

// DepthObject returns the book as Kite's and Dhan's quotes both have it.
func (s *State) DepthObject() Object {
	return Object{"buy": levelObjects(s.Bids), "sell": levelObjects(s.Asks)}
}

func levelObjects(side [5]market.Level) (levels []Object) {
	for _, level := range side {
		levels = append(levels, Object{"price": level.Price, "quantity": level.Size, "orders": level.Size.Sign()})
	}
	return levels
}
