package gemini

import "github.com/go-json-experiment/json"

// kind is the type of a frame.
type kind uint8

const (
	kindUnknown kind = iota // valid, and of no use to us
	kindGarbage             // not a JSON object
	kindReply
	kindTrade
	kindTicker
	kindDiff
	kindPartial
	kindContract
	kindRFQ
	kindDelivery
	kindOrder
	kindBalance
	kindPosition
)

// route is all that a frame says about the subscription it belongs to. Frames
// do not name their variant, so one connection can hold only one per route.
type route struct {
	kind   kind
	symbol string // in lower case; empty for streams of all symbols
}

// frame is a decoded message. If err is set, only a reply has a usable value.
type frame struct {
	route route
	value any
	err   error
}

type reply struct {
	id   int64 // 0 if it is not one that we could have sent
	body object
}

// decoder decodes the frames of one socket. A *DepthUpdate that it returns is
// valid until the next call.
type decoder struct {
	update DepthUpdate
}

func (d *decoder) decode(text []byte) frame {
	if scanDepthUpdate(text, &d.update) {
		return frame{route: route{kindDiff, d.update.Symbol}, value: &d.update}
	}
	return decodeAny(text)
}

func decodeAny(text []byte) frame {
	var o object
	if json.Unmarshal(text, &o) != nil || o == nil {
		return frame{route: route{kind: kindGarbage}, err: errorf(ErrMalformed, "not a JSON object")}
	}
	f := newFields(o)
	at := route{kind: classify(o)}
	var value any
	switch at.kind {
	case kindReply:
		value = readReply(f)
	case kindTrade:
		at.symbol = f.symbol("s")
		value = readTrade(f)
	case kindTicker:
		at.symbol = f.symbol("s")
		value = readBookTicker(f)
	case kindDiff:
		at.symbol = f.symbol("s")
		value = readDepthUpdate(f)
	case kindPartial:
		at.symbol = f.symbol("symbol")
		value = readDepth(f)
	case kindContract:
		value = readContractStatus(f)
	case kindRFQ:
		value = readRFQ(f)
	case kindDelivery:
		value = readRFQDelivery(f)
	case kindOrder:
		value = readOrderUpdate(f)
	case kindBalance:
		value = readBalanceUpdate(f)
	case kindPosition:
		value = readPositionReport(f)
	}
	return frame{route: at, value: value, err: *f.err}
}

var eventKinds = map[string]kind{
	"trade":           kindTrade,
	"bookTicker":      kindTicker,
	"depthUpdate":     kindDiff,
	"contractStatus":  kindContract,
	"requestForQuote": kindRFQ,
	"orderUpdate":     kindOrder,
	"balanceUpdate":   kindBalance,
	"positionReport":  kindPosition,
}

// classify goes by the event name before the shape, since an order update has
// all the keys of a trade. Shapes are matched loosely, so that a frame short of
// a field is reported instead of ignored.
func classify(o object) kind {
	switch {
	case o.has("status") && o["id"] != nil:
		return kindReply
	case o.has("e"):
		k := eventKinds[newFields(o).text("e")]
		if k == kindRFQ && o.has("i") {
			return kindDelivery
		}
		return k
	case o.has("lastUpdateId"), o.has("bids", "asks"):
		return kindPartial
	case o.has("U"):
		return kindDiff
	case o.has("s", "t"), o.has("p", "q"):
		return kindTrade
	case o.has("s", "u"), o.has("B", "A"):
		return kindTicker
	}
	return kindUnknown
}

// readReply leaves a refusal as f's error.
func readReply(f *fields) *reply {
	status := int(f.int("status"))
	if *f.err == nil && (status/100 != 2 || f.has("error")) {
		details := newFields(f.object).child("error") // a refusal stands even if these are unreadable
		*f.err = &APIError{Status: status, Code: int(details.int("code")), Message: details.text("msg")}
	}
	return &reply{newFields(f.object).int("id"), f.object}
}
