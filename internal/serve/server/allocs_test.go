//go:build !race

// The race detector makes a sync.Pool drop some of what it is given.

package server_test

import (
	"bytes"
	"net"
	"testing"

	"github.com/tickmux/tickmux/internal/app/config"
	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

// The count is of the whole process: the hub, the encoder, the queues and their writers.
func TestFanOutDoesNotAllocate(t *testing.T) {
	for _, ticks := range []int{3, 1000} { // written at once, and queued
		g := start(t, config.Limits{})
		var readers []*wire.Reader
		for range 4 {
			readers = append(readers, tickReader(t, g))
		}
		var batch feed.Batch
		for range ticks {
			batch.Quotes = append(batch.Quotes, market.Quote{Symbol: sbin, Last: market.Some(market.Int(812))})
		}
		n := testing.AllocsPerRun(200, func() {
			g.Publish(&batch)
			for _, r := range readers {
				for range ticks {
					skipTo(t, r, `{"t":"tick"`)
				}
			}
		})
		if n != 0 {
			t.Errorf("%v allocations for %d ticks", n, ticks)
		}
	}
}

func tickReader(t *testing.T, g *gateway) *wire.Reader {
	nc, err := net.Dial("unix", g.path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { nc.Close() })
	sub := wire.Sub{Symbols: []string{sbin}, Channels: []string{wire.ChannelTick}}
	if _, err := nc.Write(append(wire.Frame(wire.Hello{Version: wire.Version}), wire.Frame(sub)...)); err != nil {
		t.Fatal(err)
	}
	r := wire.NewReader(nc, wire.MaxServerFrame)
	skipTo(t, r, `{"t":"snapshot"`)
	return r
}

func skipTo(t *testing.T, r *wire.Reader, prefix string) {
	for {
		frame, err := r.Next()
		if err != nil {
			t.Fatal(err)
		}
		if bytes.HasPrefix(frame, []byte(prefix)) {
			return
		}
	}
}
