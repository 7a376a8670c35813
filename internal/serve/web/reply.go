package web

import (
	"errors"
	"net/http"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
)

// chunkTimeout is how long a client may take to read a part of a reply.
const chunkTimeout = time.Minute

// reply is a response that may take any time to make, but not to read.
type reply struct {
	http.ResponseWriter
	begun bool
}

func (r *reply) Write(chunk []byte) (int, error) {
	r.begun = true
	if err := http.NewResponseController(r.ResponseWriter).SetWriteDeadline(time.Now().Add(chunkTimeout)); err != nil {
		return 0, err
	}
	return r.ResponseWriter.Write(chunk)
}

func (r *reply) setFormat(format string) {
	types := map[string]string{"csv": "text/csv; charset=utf-8", "json": "application/json"}
	r.Header().Set("Content-Type", types[format])
}

// setLast sets a header or, once those have gone, a trailer.
func (r *reply) setLast(name, value string) {
	if r.begun {
		name = http.TrailerPrefix + name
	}
	r.Header().Set(name, value)
}

// refuse takes any error but a feed.Refusal for a bad request.
func (r *reply) refuse(err error) {
	status := http.StatusBadRequest
	if refusal, ok := errors.AsType[*feed.Refusal](err); ok {
		status = http.StatusServiceUnavailable
		if refusal.Code == feed.Unknown || refusal.Code == feed.Unsupported {
			status = http.StatusNotFound
		}
	}
	http.Error(r, err.Error(), status)
}
