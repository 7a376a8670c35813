package web

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/india/rolling"
	"github.com/tickmux/tickmux/internal/serve/hub"
	"github.com/tickmux/tickmux/internal/serve/table"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

const (
	// rangesAtOnce bounds the memory of replies, each of which holds a page of bars.
	// Further requests wait their turn.
	rangesAtOnce = 8

	chunkBytes = 64 << 10
)

// desk answers the routes under /v1.
type desk struct {
	hub   *hub.Hub
	turns chan struct{}
	log   *slog.Logger
}

func newDesk(h *hub.Hub, log *slog.Logger) *desk {
	return &desk{hub: h, turns: make(chan struct{}, rangesAtOnce), log: log}
}

func (d *desk) quotes(w http.ResponseWriter, r *http.Request) {
	out := &reply{ResponseWriter: w}
	q, err := parseQuestion(r.URL.RawQuery, "json")
	if err != nil {
		out.refuse(err)
		return
	}
	quotes, rejected, err := d.hub.Quotes(r.Context(), q.symbols)
	for _, no := range rejected {
		err = errors.Join(err, fmt.Errorf("%.100s: %w", no.Symbol, &feed.Refusal{Code: feed.Code(no.Code), Reason: no.Reason}))
	}
	if err != nil {
		out.refuse(err)
		return
	}
	out.setFormat(q.format)
	if q.format == "csv" {
		_ = table.WriteQuotes(out, quotes, d.hub.Now()) // fails only if the client has gone
		return
	}
	var objects []jsontext.Value
	for i := range quotes {
		objects = append(objects, wire.QuoteObject(&quotes[i], d.hub.Now()))
	}
	_ = json.MarshalWrite(out, objects) // the same
}

func (d *desk) bars(w http.ResponseWriter, r *http.Request) {
	out := &reply{ResponseWriter: w}
	q, err := parseQuestion(r.URL.RawQuery, "csv", "tf", "from", "to", "session", "gaps")
	gapsOnly, flagErr := q.flag("gaps")
	if err := cmp.Or(err, flagErr); err != nil {
		out.refuse(err)
		return
	}
	parts, err := d.open(r.Context(), q)
	if err != nil {
		out.refuse(err)
		return
	}
	select {
	case d.turns <- struct{}{}:
		defer func() { <-d.turns }()
	case <-r.Context().Done():
		return
	}

	var incomplete []string
	var unshownGaps int
	entries := func(yield func(series.Entry, error) bool) {
		for _, part := range parts {
			for e, err := range part {
				wanted := e.IsGap() == gapsOnly || e.IsGap() && q.format == "json"
				switch {
				case err != nil:
					incomplete = append(incomplete, err.Error())
				case wanted:
					if !yield(e, nil) {
						return
					}
				case e.IsGap():
					unshownGaps++
				}
			}
		}
	}
	out.setFormat(q.format)
	body := bufio.NewWriterSize(out, chunkBytes)
	if q.format == "csv" {
		err = table.WriteEntries(unflushed{body}, layoutOf(q.symbols, gapsOnly), entries)
	} else {
		err = writeArray(body, entries)
	}
	if err != nil || r.Context().Err() != nil {
		panic(http.ErrAbortHandler) // so that no client takes a part for the whole
	}
	if len(incomplete) > 0 {
		causes := fmt.Sprintf("%.1000s", strings.Join(incomplete, "; "))
		d.log.Warn("a reply of /v1/bars is incomplete", "symbols", len(incomplete), "err", causes)
		out.setLast("Tickmux-Incomplete", causes)
	}
	if unshownGaps > 0 {
		out.setLast("Tickmux-Gaps", strconv.Itoa(unshownGaps))
	}
	_ = body.Flush() // fails only if the client has gone
}

// open checks every symbol before any is read, so that a refusal comes at once.
func (d *desk) open(ctx context.Context, q question) (parts []iter.Seq2[series.Entry, error], err error) {
	ranges, err := q.ranges(d.hub.Now())
	if err != nil {
		return nil, err
	}
	for _, r := range ranges {
		part, err := d.hub.Bars(ctx, r)
		if err != nil {
			return nil, err
		}
		parts = append(parts, part)
	}
	return parts, nil
}

func layoutOf(names []string, gapsOnly bool) table.Layout {
	isRolling := func(name string) bool {
		symbol, _ := market.ParseSymbol(name) // the hub has accepted it
		return rolling.Is(symbol)
	}
	switch {
	case gapsOnly:
		return table.Gaps
	case slices.ContainsFunc(names, isRolling):
		return table.RollingBars
	}
	return table.Bars
}

// unflushed hides a bufio.Writer from package csv, which would adopt and flush it.
type unflushed struct{ io.Writer }

// writeArray writes the protocol's own messages as one JSON array.
func writeArray(w io.Writer, entries iter.Seq2[series.Entry, error]) error {
	text := []byte("[")
	separator := "\n"
	var frame []byte
	for e := range entries {
		frame = wire.AppendEntry(frame[:0], &e)
		text = append(text, separator...)
		text = append(text, frame[wire.HeaderSize:]...)
		if _, err := w.Write(text); err != nil {
			return err
		}
		text = text[:0]
		separator = ",\n"
	}
	_, err := w.Write(append(text, "\n]\n"...))
	return err
}
