package fyersim

import (
	"encoding/binary"
	"fmt"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
)

// The types of message.
const (
	typeAuth        = 1
	typeAck         = 3
	typeSubscribe   = 4
	typeUnsubscribe = 5
	typeData        = 6
	typePause       = 7
	typeResume      = 8
	typePing        = 11
	typeMode        = 12
	typeNotice      = 51
)

const (
	dataHeaderSize = 9
	ackInterval    = 2
	noticeOverCap  = 51001
	authReplySize  = 26176 // FYERS's own, which is past some libraries' default limit
)

var (
	be       = binary.BigEndian
	accepted = []byte("K")
	refused  = []byte("N")

	// A layout lists the positions in the state of a topic's values.
	quoteLayout = positions(last, bidPrices)
	depthLayout = positions(bidPrices, stateSize)
	indexLayout = []int{last, prevClose, feedTime, high, low, open}
)

func positions(from, to int) (list []int) {
	for at := from; at < to; at++ {
		list = append(list, at)
	}
	return list
}

// message encodes any type but data.
func message(kind byte, fields ...[]byte) []byte {
	b := []byte{0, 0, kind, byte(len(fields))}
	for i, field := range fields {
		b = be.AppendUint16(append(b, byte(i+1)), uint16(len(field)))
		b = append(b, field...)
	}
	be.PutUint16(b, uint16(len(b)-2))
	return b
}

// dataMessage puts a header before packets.
func dataMessage(number uint32, packets int, body []byte) []byte {
	b := be.AppendUint16(make([]byte, 0, dataHeaderSize+len(body)), uint16(dataHeaderSize+len(body)-2))
	b = be.AppendUint32(append(b, typeData), number)
	return append(be.AppendUint16(b, uint16(packets)), body...)
}

func appendText(b []byte, text string) []byte {
	return append(append(b, byte(len(text))), text...)
}

func appendSnapshot(b []byte, s *subscription) []byte {
	t, in := s.topic, s.topic.instrument
	b = appendText(be.AppendUint16(append(b, 'S'), s.id), t.name)
	b = append(b, byte(len(t.layout)))
	for i, at := range t.layout {
		s.sent[i] = in.state[at]
		b = be.AppendUint32(b, uint32(s.sent[i]))
	}
	display := in.ticker()
	if in.index {
		display = t.key
	}
	trailer := append(be.AppendUint16(nil, uint16(in.Multiplier)), byte(in.Precision))
	trailer = appendText(appendText(appendText(trailer, in.segment.feed), t.key), display)
	return append(be.AppendUint16(b, uint16(len(trailer))), trailer...)
}

// appendUpdate encodes the first n values. Nobody has published how FYERS sends
// the unchanged ones, so a subscription's updates take turns: they repeat them,
// mark them, or mark them and cut them off the end.
func appendUpdate(b []byte, s *subscription, n int) []byte {
	t := s.topic
	s.style = (s.style + 1) % 3
	if s.style != 2 {
		n = len(t.layout)
	}
	b = append(be.AppendUint16(append(b, 'U'), s.id), byte(n))
	for i, at := range t.layout[:n] {
		value := t.instrument.state[at]
		if value != s.sent[i] {
			s.sent[i] = value
		} else if s.style != 0 {
			value = noValue
		}
		b = be.AppendUint32(b, uint32(value))
	}
	return b
}

func appendLite(b []byte, s *subscription) []byte {
	s.sent[0] = s.topic.instrument.state[last]
	return be.AppendUint32(be.AppendUint16(append(b, 'L'), s.id), uint32(s.sent[0]))
}

// authReply accepts a client and gives it the schema, which FYERS's Node client
// decodes by.
var authReply = sync.OnceValue(func() []byte {
	const price, number, stamp = "ConvNumber", "Number", "timestamp"
	var fields []map[string]string
	define := func(dataType, id, name string) string {
		fields = append(fields, map[string]string{"fid": id, "fld": name, "dataType": dataType})
		return id
	}
	scrip := []string{
		define(price, "s105", "ltp"), define(number, "s104", "v"), define(stamp, "s103", "ltt"),
		define(stamp, "s102", "fdtm"), define(number, "s111", "bq"), define(number, "s112", "bs"),
		define(price, "s109", "bp"), define(price, "s110", "sp"), define(number, "s106", "ltq"),
		define(number, "s107", "tbq"), define(number, "s108", "tsq"), define(price, "s113", "ap"),
		define(number, "s122", "oi"), define(price, "s114", "lo"), define(price, "s115", "h"),
		define(price, "s118", "yh"), define(price, "s119", "yl"), define(price, "s116", "lcl"),
		define(price, "s117", "ucl"), define(price, "s120", "op"), define(price, "s121", "c"),
	}
	index := []string{
		define(price, "i102", "iv"), define(price, "i103", "ic"), define(stamp, "i104", "tvalue"),
		define(price, "i105", "highPrice"), define(price, "i106", "lowPrice"), define(price, "i107", "openingPrice"),
		define(price, "i108", "yh"), define(price, "i109", "yl"),
	}
	var depth []string
	for i, name := range strings.Fields(`bp bp1 bp2 bp3 bp4 sp sp1 sp2 sp3 sp4 bq bq1 bq2 bq3 bq4 bs bs1 bs2 bs3 bs4
		bno1 bno2 bno3 bno4 bno5 sno1 sno2 sno3 sno4 sno5`) {
		dataType := number
		if i < 2*levels {
			dataType = price
		}
		depth = append(depth, define(dataType, fmt.Sprint("d", 102+i), name))
	}
	define(price, "f101", "cng")
	define(number, "f102", "nc")
	define(number, "f103", "to")
	define(price, "f104", "cng")
	define(number, "f105", "nc")

	lite := map[string]int{"hfid": 1}
	schema, err := json.Marshal(map[string]any{
		"fields": fields, "scrip": scrip, "index": index, "depth": depth, "scrip_lite": lite, "index_lite": lite,
	}, json.Deterministic(true))
	must(err)
	interval := be.AppendUint16(nil, ackInterval)
	room := authReplySize - len(message(typeAuth, accepted, interval, nil))
	return message(typeAuth, accepted, interval, fmt.Appendf(nil, "%-*s", room, schema))
})
