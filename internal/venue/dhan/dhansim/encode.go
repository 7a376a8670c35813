package dhansim

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/tickmux/tickmux/internal/venue/simkit"
	"github.com/tickmux/tickmux/market"
)

const modeTicker, modeQuote, modeFull = "ticker", "quote", "full"

var le = binary.LittleEndian

// wire implements simkit.Wire.
type wire struct{}

// Pack implements simkit.Wire.
func (wire) Pack(body []byte, _ int) []byte { return bytes.Clone(body) }

// AppendPacket implements simkit.Wire. An index gets nothing in full mode, for which Dhan
// makes no promise. A contract's open interest comes as a packet of its own as well.
func (wire) AppendPacket(b []byte, in *simkit.Instrument, mode string, s *simkit.State) []byte {
	e := encoder{bytes: b, key: in.Key}
	stamp := s.TradeTime
	if in.Index {
		stamp = s.Time
	}
	switch {
	case mode == modeTicker:
		e.header(2, 16)
		e.prices(s.Last)
		e.time(stamp)
		return e.bytes
	case mode == modeQuote:
		e.header(4, 50)
		e.trading(s, stamp)
		e.prices(s.Open, s.PrevClose, s.High, s.Low)
	case !in.Index:
		e.header(8, 162)
		e.trading(s, stamp)
		e.numbers(simkit.Whole(s.OpenInterest), simkit.Whole(s.OpenInterest), simkit.Whole(s.OpenInterest))
		e.prices(s.Open, s.PrevClose, s.High, s.Low)
		e.depth(s)
	}
	if s.OpenInterest.Known() {
		e.header(5, 12)
		e.numbers(simkit.Whole(s.OpenInterest))
	}
	return e.bytes
}

func disconnection(reason uint16) []byte {
	var e encoder
	e.header(50, 10)
	return le.AppendUint16(e.bytes, reason)
}

type encoder struct {
	bytes []byte
	key   uint64
}

func (e *encoder) header(code byte, length uint16) {
	e.bytes = le.AppendUint16(append(e.bytes, code), length)
	e.bytes = le.AppendUint32(append(e.bytes, byte(e.key>>32)), uint32(e.key))
}

// trading writes what a quote and a full packet start with.
func (e *encoder) trading(s *simkit.State, stamp market.Time) {
	e.prices(s.Last)
	e.bytes = le.AppendUint16(e.bytes, uint16(s.LastSize))
	e.time(stamp)
	e.prices(s.AveragePrice)
	e.numbers(simkit.Whole(s.Volume), simkit.TotalSize(s.Asks), simkit.TotalSize(s.Bids))
}

func (e *encoder) depth(s *simkit.State) {
	for i, bid := range s.Bids {
		ask := s.Asks[i]
		e.numbers(simkit.Whole(market.Some(bid.Size)), simkit.Whole(market.Some(ask.Size)))
		e.bytes = le.AppendUint16(e.bytes, uint16(bid.Size.Sign())) // one order
		e.bytes = le.AppendUint16(e.bytes, uint16(ask.Size.Sign()))
		e.prices(market.Some(bid.Price), market.Some(ask.Price))
	}
}

// time writes India's wall clock as if it were UTC.
func (e *encoder) time(t market.Time) {
	_, offset := t.UTC().In(simkit.IST).Zone()
	e.numbers(t.UTC().Unix() + int64(offset))
}

func (e *encoder) numbers(values ...int64) {
	for _, n := range values {
		e.bytes = le.AppendUint32(e.bytes, uint32(n))
	}
}

func (e *encoder) prices(values ...market.Optional) {
	for _, price := range values {
		e.bytes = le.AppendUint32(e.bytes, math.Float32bits(float32(price.OrZero().Float64())))
	}
}
