package hsm_test

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tickmux/tickmux/internal/venue/fyers/hsm"
)

func unhex(text string) []byte {
	b, err := hex.DecodeString(strings.Join(strings.Fields(text), ""))
	if err != nil {
		panic(err)
	}
	return b
}

func TestRequests(t *testing.T) {
	topics := []string{hsm.Scrip.Topic("nse_cm", "3045")}
	for want, got := range map[string][]byte{
		"0015 01 04 01 0003 4b4559 02 0001 50 03 0001 01 04 0002 6777":       hsm.Auth("KEY", "gw"),
		"0011 0c 02 01 0008 0000000000000800 02 0001 46":                     hsm.FullMode(),
		"001a 04 02 01 0011 0001 0e 73667c6e73655f636d7c33303435 02 0001 0b": hsm.Subscribe(topics)[0],
		"001a 05 02 01 0011 0001 0e 73667c6e73655f636d7c33303435 02 0001 0b": hsm.Unsubscribe(topics)[0],
		"0009 03 01 01 0004 00000002":                                        hsm.Ack(2),
		"0001 0b":                                                            hsm.Ping(),
	} {
		if !bytes.Equal(got, unhex(want)) {
			t.Errorf("got %x, want %s", got, want)
		}
	}
}

func TestLongSubscriptionsAreSplit(t *testing.T) {
	for _, c := range []struct {
		topic  string
		n      int
		counts []int
	}{
		{"sf|nse_cm|1", 0, nil},
		{"sf|nse_cm|1", 3001, []int{1500, 1500, 1}},
		{strings.Repeat("x", 255), 300, []int{235, 65}},
	} {
		var counts []int
		for _, m := range hsm.Subscribe(slices.Repeat([]string{c.topic}, c.n)) {
			counts = append(counts, int(binary.BigEndian.Uint16(m[7:])))
			if stated := int(binary.BigEndian.Uint16(m)); stated != len(m)-2 {
				t.Errorf("a message of %d bytes states %d", len(m), stated)
			}
		}
		if !slices.Equal(counts, c.counts) {
			t.Errorf("%d topics went as %v, want %v", c.n, counts, c.counts)
		}
	}
}

func TestReplies(t *testing.T) {
	for message, want := range map[string]string{
		"000b 01 02 01 0001 4b 02 0002 0002":                "{true 2} <nil>",
		"0000 01 03 09 0001 ff 01 0001 4b 02 0004 00000005": "{true 5} <nil>",
		"0006 01 01 01 0001 4b":                             "{true 0} <nil>",
		"0006 01 01 01 0001 4e":                             "{false 0} <nil>",
		"0006 01 01 01 0001 3f":                             "{false 0} <nil>",
		"000b 04 02 01 0001 4b 02 0002 ffff":                "{true 0} <nil>",
		"000b 01 02 01 0001 4b 02 0002 00":                  "{false 0} the message ends early",
	} {
		if got := fmt.Sprint(hsm.ParseReply(unhex(message))); got != want {
			t.Errorf("%s: got %s, want %s", message, got, want)
		}
	}
	notice, err := hsm.ParseNotice(unhex("0011 33 02 01 0004 0000c739 02 0005 6c696d6974"))
	if want := (hsm.Notice{Code: 51001, Text: "limit"}); notice != want || err != nil {
		t.Errorf("got %v, %v, want %v", notice, err, want)
	}
}
