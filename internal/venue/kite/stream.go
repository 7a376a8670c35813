package kite

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tickmux/tickmux/internal/venue/brokerkit"
)

const (
	connections          = 3
	symbolsPerConnection = 3000
	tokensPerRequest     = 500 // Kite states no limit
)

func (a api) socket() brokerkit.Protocol {
	return brokerkit.Protocol{
		Connections: connections, Symbols: symbolsPerConnection, Patience: 15 * time.Second,
		Address: a.feedAddress, Subscribe: subscribe, Unsubscribe: unsubscribe,
		Split: Split, Decode: Decode, Complaint: complaint,
	}
}

func (a api) feedAddress() (address, token string, err error) {
	t, err := a.tokens.ForCall()
	if err != nil {
		return "", "", err
	}
	return a.FeedURL + "?" + url.Values{"api_key": {a.APIKey}, "access_token": {t.Text}}.Encode(), t.Text, nil
}

// subscribe asks for full mode, the only one that has times and open interest.
func subscribe(instruments []*brokerkit.Instrument) (messages [][]byte) {
	for _, tokens := range tokenLists(instruments) {
		messages = append(messages,
			fmt.Appendf(nil, `{"a":"subscribe","v":[%s]}`, tokens),
			fmt.Appendf(nil, `{"a":"mode","v":["full",[%s]]}`, tokens))
	}
	return messages
}

func unsubscribe(instruments []*brokerkit.Instrument) (messages [][]byte) {
	for _, tokens := range tokenLists(instruments) {
		messages = append(messages, fmt.Appendf(nil, `{"a":"unsubscribe","v":[%s]}`, tokens))
	}
	return messages
}

func tokenLists(instruments []*brokerkit.Instrument) (lists []string) {
	for chunk := range slices.Chunk(instruments, tokensPerRequest) {
		var tokens []string
		for _, in := range chunk {
			tokens = append(tokens, in.Key.String())
		}
		lists = append(lists, strings.Join(tokens, ","))
	}
	return lists
}

// complaint returns errors alone. Other messages include the user's orders, which are private.
func complaint(message []byte) string {
	var text struct {
		Type string `json:"type"`
		Data string `json:"data"`
	}
	if err := json.Unmarshal(message, &text); err != nil || text.Type != "error" {
		return ""
	}
	return text.Data
}
