package kite

import (
	"encoding/binary"

	"github.com/tickmux/tickmux/internal/venue/brokerkit"
	"github.com/tickmux/tickmux/market"
)

// A packet's size alone gives its layout. These are the two of full mode.
const indexSize, tradableSize = 32, 184

// The offsets of the fields that we use. Each is 4 bytes, big-endian and unsigned.
const (
	atLast = 4

	atIndexHigh      = 8
	atIndexLow       = 12
	atIndexOpen      = 16
	atIndexPrevClose = 20
	atIndexTime      = 28

	atLastSize     = 8
	atAverage      = 12
	atVolume       = 16
	atOpen         = 28
	atHigh         = 32
	atLow          = 36
	atPrevClose    = 40
	atTradeTime    = 44
	atOpenInterest = 48
	atTime         = 60

	// A level is a size, a price and a count of orders.
	atBids    = 64
	atAsks    = 124
	levelSize = 12
)

// Split implements brokerkit.Protocol. It skips the packets of the lesser modes, which
// come between subscribing and setting the mode: with no time, one could pass
// yesterday's total off as today's.
func Split(message []byte, each func(key brokerkit.Key, packet []byte)) error {
	if len(message) < 2 { // a heartbeat
		return nil
	}
	rest := message[2:]
	for range binary.BigEndian.Uint16(message) {
		if len(rest) < 2 {
			return brokerkit.ErrDamaged
		}
		end := 2 + int(binary.BigEndian.Uint16(rest))
		if end > len(rest) {
			return brokerkit.ErrDamaged
		}
		if packet := rest[2:end]; len(packet) == indexSize || len(packet) == tradableSize {
			each(brokerkit.Key(binary.BigEndian.Uint32(packet)), packet)
		}
		rest = rest[end:]
	}
	return nil
}

// Decode implements brokerkit.Protocol.
func Decode(packet []byte, _ *brokerkit.Instrument, s *brokerkit.State) {
	f := fields{packet: packet, places: placesOf(packet[3])}
	s.Last = f.price(atLast)
	if len(packet) == indexSize {
		s.Time = f.time(atIndexTime)
		s.Open = f.price(atIndexOpen)
		s.High = f.price(atIndexHigh)
		s.Low = f.price(atIndexLow)
		s.PrevClose = f.price(atIndexPrevClose)
		return
	}
	s.Time = f.time(atTime)
	s.TradeTime = f.time(atTradeTime)
	s.LastSize = market.Int(f.number(atLastSize))
	s.Open = f.price(atOpen)
	s.High = f.price(atHigh)
	s.Low = f.price(atLow)
	s.PrevClose = f.price(atPrevClose)
	s.AveragePrice = f.price(atAverage)
	s.Volume = f.quantity(atVolume)
	s.OpenInterest = f.quantity(atOpenInterest)
	s.Depth.Places = f.places
	for i := range brokerkit.Levels {
		s.Depth.Bids[i] = f.level(atBids + i*levelSize)
		s.Depth.Asks[i] = f.level(atAsks + i*levelSize)
	}
	s.SetBest()
}

// placesOf returns the decimal places of the prices of a segment, which is a token's low byte.
func placesOf(segment byte) int {
	const nseCurrencies, bseCurrencies, nseCommodities = 3, 6, 12
	switch segment {
	case nseCurrencies:
		return 7
	case bseCurrencies, nseCommodities:
		return 4
	}
	return 2
}

type fields struct {
	packet []byte
	places int
}

func (f fields) number(at int) int64 { return int64(binary.BigEndian.Uint32(f.packet[at:])) }

func (f fields) price(at int) market.Optional { return brokerkit.Price(f.number(at), f.places) }

func (f fields) quantity(at int) market.Optional { return market.Some(market.Int(f.number(at))) }

func (f fields) time(at int) market.Time { return market.Time(f.number(at) * 1000) }

func (f fields) level(at int) brokerkit.Level {
	return brokerkit.Level{Size: f.number(at), Price: f.number(at + 4)}
}
