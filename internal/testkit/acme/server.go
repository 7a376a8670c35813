package acme

import (
	"fmt"
	"net/http"
	"sync"

	"github.com/tickmux/tickmux/internal/venue/simkit"
	"github.com/tickmux/tickmux/market"
)

// backlogMax is how many lines a request may fall behind before it is cut.
const backlogMax = 1000

// Server is Acme's own end. It answers GET /SYMBOL with a line for the present
// state of a stock, and then one for each change.
type Server struct {
	exchange simkit.Exchange

	mu      sync.Mutex
	readers map[chan string]market.Symbol
}

// NewServer relays exchange.
func NewServer(exchange simkit.Exchange) *Server {
	s := &Server{exchange: exchange, readers: map[chan string]market.Symbol{}}
	exchange.Watch(s.relay)
	return s
}

func (s *Server) relay(state *simkit.State) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for lines, symbol := range s.readers {
		if symbol != state.Symbol {
			continue
		}
		select {
		case lines <- line(state):
		default:
			close(lines)
			delete(s.readers, lines)
		}
	}
}

func line(state *simkit.State) string {
	return fmt.Sprintln(int64(state.Time), int64(state.TradeTime), state.Last, state.Volume)
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	symbol := market.Symbol(r.URL.Path[1:])
	lines := make(chan string, backlogMax)
	lines <- line(new(s.exchange.State(symbol)))
	s.mu.Lock()
	s.readers[lines] = symbol
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.readers, lines)
	}()

	for {
		select {
		case <-r.Context().Done():
			return
		case next, open := <-lines:
			if !open {
				return
			}
			fmt.Fprint(w, next)
			w.(http.Flusher).Flush()
		}
	}
}
