package dhan

import (
	"encoding/binary"
	"fmt"
	"math"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/venue/brokerkit"
	"github.com/tickmux/tickmux/market"
)

// The packets that we use. Those of open interest and the previous close only repeat these.
const (
	packetQuote      = 4
	quoteSize        = 50
	packetFull       = 8
	fullSize         = 162
	packetDisconnect = 50
	disconnectSize   = 10
)

// The offsets of the fields that we use. All are little-endian, and prices are float32.
const (
	atCode     = 0
	atLength   = 1
	atSegment  = 3
	atID       = 4
	headerSize = 8

	atReason = 8

	atLast         = 8
	atTradeTime    = 14
	atAverage      = 18
	atVolume       = 22
	atLastSize     = 12 // of 16 bits
	atQuoteDay     = 34
	atOpenInterest = 34
	atFullDay      = 46
	atLevels       = 62

	dayOpen      = 0
	dayPrevClose = 4
	dayHigh      = 8
	dayLow       = 12

	levelBidSize = 0
	levelAskSize = 4
	levelBid     = 12
	levelAsk     = 16
	levelSize    = 20
)

// zoneSeconds is what the socket adds to Unix time, so that it reads as India's.
const zoneSeconds = 19_800

// Split implements brokerkit.Protocol.
func Split(message []byte, each func(key brokerkit.Key, packet []byte)) error {
	for len(message) > 0 {
		if len(message) < headerSize {
			return brokerkit.ErrDamaged
		}
		code := message[atCode]
		if code == packetDisconnect && len(message) >= disconnectSize {
			return disconnection(int(binary.LittleEndian.Uint16(message[atReason:])))
		}
		length := int(binary.LittleEndian.Uint16(message[atLength:]))
		if length < headerSize || length > len(message) {
			return brokerkit.ErrDamaged
		}
		if code == packetQuote && length >= quoteSize || code == packetFull && length >= fullSize {
			each(keyOf(message[atSegment], binary.LittleEndian.Uint32(message[atID:])), message[:length])
		}
		message = message[length:]
	}
	return nil
}

func disconnection(code int) error {
	switch {
	case code == codeNoPlan:
		return errNoPlan
	case isLoginCode(code):
		return fmt.Errorf("%w by Dhan's socket (code %d), as expired or not of dhan.client_id", feed.ErrToken, code)
	case code == codeTooManyRequests:
		return fmt.Errorf("%w (code %d)", brokerkit.ErrTooMany, code)
	case code == codeTooManyInstruments:
		return fmt.Errorf("%w: too many instruments (code %d), so lower dhan.max_symbols", feed.ErrRefused, code)
	}
	return fmt.Errorf("the connection was ended by Dhan with code %d", code)
}

// Decode implements brokerkit.Protocol. The only time is that of the last trade, which
// for an index is the time of its value.
func Decode(packet []byte, in *brokerkit.Instrument, s *brokerkit.State) {
	f := fields{packet: packet, in: in}
	s.Last = f.price(atLast)
	if in.IsIndex() {
		s.Time = f.time(atTradeTime)
	} else {
		s.TradeTime = f.time(atTradeTime)
		s.LastSize = market.Int(int64(binary.LittleEndian.Uint16(packet[atLastSize:])))
		s.AveragePrice = f.price(atAverage)
		s.Volume = f.quantity(atVolume)
	}
	day := atQuoteDay
	if packet[atCode] == packetFull {
		day = atFullDay
		s.OpenInterest = f.quantity(atOpenInterest)
		s.Depth.Places = in.Precision
		for i := range brokerkit.Levels {
			at := atLevels + i*levelSize
			s.Depth.Bids[i] = brokerkit.Level{Price: f.units(at + levelBid), Size: f.number(at + levelBidSize)}
			s.Depth.Asks[i] = brokerkit.Level{Price: f.units(at + levelAsk), Size: f.number(at + levelAskSize)}
		}
		s.SetBest()
	}
	s.Open = f.price(day + dayOpen)
	s.High = f.price(day + dayHigh)
	s.Low = f.price(day + dayLow)
	s.PrevClose = f.price(day + dayPrevClose)
}

type fields struct {
	packet []byte
	in     *brokerkit.Instrument
}

func (f fields) number(at int) int64 { return int64(binary.LittleEndian.Uint32(f.packet[at:])) }

func (f fields) units(at int) int64 { return f.in.Units(math.Float32frombits(uint32(f.number(at)))) }

func (f fields) price(at int) market.Optional { return brokerkit.Price(f.units(at), f.in.Precision) }

func (f fields) quantity(at int) market.Optional { return market.Some(market.Int(f.number(at))) }

func (f fields) time(at int) market.Time { return market.Time(max(f.number(at)-zoneSeconds, 0) * 1000) }
