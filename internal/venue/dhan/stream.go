package dhan

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/venue/brokerkit"
)

const (
	connections           = 5
	symbolsPerConnection  = 5000
	instrumentsPerRequest = 100

	// The codes that subscribe; the next code after each unsubscribes. Only full mode has
	// a book, but Dhan promises an index only quote mode.
	requestQuote = 17
	requestFull  = 21

	// A thin instrument's first packet can be slow.
	patience = 45 * time.Second

	// Dhan may block a user who keeps dialling, and a connection past its limit ends the
	// oldest, which may be that of the user's order program.
	cooldown = 2 * time.Minute
)

func (a api) socket() brokerkit.Protocol {
	mcx := &mcxZone{now: a.env.Now}
	return brokerkit.Protocol{
		Connections: connections, Symbols: symbolsPerConnection, Patience: patience, Cooldown: cooldown,
		Address: a.feedAddress, Subscribe: subscribe, Unsubscribe: unsubscribe, Split: Split, Decode: mcx.decode,
	}
}

func (a api) feedAddress() (address, secret string, err error) {
	t, err := a.tokens.ForCall()
	if err != nil {
		return "", "", err
	}
	return a.FeedURL + "?" + url.Values{"version": {"2"}, "token": {t.Text}, "clientId": {a.ClientID}, "authType": {"2"}}.Encode(), t.Text, nil
}

// Stream implements feed.Venue. Dhan may refuse a login by hanging up without a word,
// and then only REST can say so.
func (v *Venue) Stream(ctx context.Context, changes <-chan []feed.Interest, deliver func(*feed.Update)) error {
	err := v.Account.Stream(ctx, changes, deliver)
	if !errors.Is(err, brokerkit.ErrUnanswered) {
		return err
	}
	if why := v.checkProfile(ctx); errors.Is(why, feed.ErrToken) {
		return why
	}
	return err
}

func subscribe(instruments []*brokerkit.Instrument) [][]byte { return requests(instruments, 0) }

func unsubscribe(instruments []*brokerkit.Instrument) [][]byte { return requests(instruments, 1) }

func requests(instruments []*brokerkit.Instrument, addToCode int) (messages [][]byte) {
	entries := map[int][]string{}
	for _, in := range instruments {
		code := requestFull
		if in.IsIndex() {
			code = requestQuote
		}
		entries[code] = append(entries[code], fmt.Sprintf(`{"ExchangeSegment":%q,"SecurityId":"%d"}`, segmentOf(in), idOf(in)))
	}
	for _, code := range []int{requestQuote, requestFull} {
		for chunk := range slices.Chunk(entries[code], instrumentsPerRequest) {
			messages = append(messages,
				fmt.Appendf(nil, `{"RequestCode":%d,"InstrumentCount":%d,"InstrumentList":[%s]}`, code+addToCode, len(chunk), strings.Join(chunk, ",")))
		}
	}
	return messages
}
