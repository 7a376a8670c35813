package kitesim

import (
	"encoding/binary"

	"github.com/tickmux/tickmux/internal/venue/simkit"
	"github.com/tickmux/tickmux/market"
)

const modeLTP, modeQuote, modeFull = "ltp", "quote", "full"

// wire implements simkit.Wire.
type wire struct{}

// Pack implements simkit.Wire.
func (wire) Pack(body []byte, packets int) []byte {
	return append(binary.BigEndian.AppendUint16(make([]byte, 0, 2+len(body)), uint16(packets)), body...)
}

// AppendPacket implements simkit.Wire.
func (wire) AppendPacket(b []byte, in *simkit.Instrument, mode string, s *simkit.State) []byte {
	e := encoder{bytes: append(b, 0, 0), places: exchanges[in.Segment].places}
	e.numbers(int64(in.Key))
	e.prices(s.Last)
	switch {
	case mode == modeLTP:
	case in.Index:
		e.index(mode, s)
	default:
		e.tradable(mode, s)
	}
	binary.BigEndian.PutUint16(e.bytes[len(b):], uint16(len(e.bytes)-len(b)-2))
	return e.bytes
}

type encoder struct {
	bytes  []byte
	places int
}

func (e *encoder) index(mode string, s *simkit.State) {
	change := s.Last.OrZero().Sub(s.PrevClose.OrZero())
	e.prices(s.High, s.Low, s.Open, s.PrevClose, market.Some(change))
	if mode == modeFull {
		e.numbers(int64(s.Time / 1000))
	}
}

func (e *encoder) tradable(mode string, s *simkit.State) {
	e.numbers(s.LastSize)
	e.prices(s.AveragePrice)
	e.numbers(simkit.Whole(s.Volume), simkit.TotalSize(s.Bids), simkit.TotalSize(s.Asks))
	e.prices(s.Open, s.High, s.Low, s.PrevClose)
	if mode != modeFull {
		return
	}
	interest := simkit.Whole(s.OpenInterest)
	e.numbers(int64(s.TradeTime/1000), interest, interest, interest, int64(s.Time/1000))
	for _, side := range [][5]market.Level{s.Bids, s.Asks} {
		for _, level := range side {
			size := simkit.Whole(market.Some(level.Size))
			e.numbers(size)
			e.prices(market.Some(level.Price))
			e.numbers(min(size, 1) << 16) // one order, and two bytes of padding
		}
	}
}

func (e *encoder) numbers(values ...int64) {
	for _, n := range values {
		e.bytes = binary.BigEndian.AppendUint32(e.bytes, uint32(n))
	}
}

func (e *encoder) prices(values ...market.Optional) {
	for _, price := range values {
		digits, _ := price.OrZero().Scaled(e.places)
		e.numbers(digits)
	}
}
