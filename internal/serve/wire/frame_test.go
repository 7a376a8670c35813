package wire

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/tickmux/tickmux/market"
)

func TestReaderSplitsFramesHoweverTheyArrive(t *testing.T) {
	sent := []Message{Ping{}, Error{Reason: strings.Repeat("x", 600_000)}, Pong{}}
	var stream []byte
	for _, m := range sent {
		stream = append(stream, Frame(m)...)
	}
	for name, src := range map[string]io.Reader{
		"whole":          bytes.NewReader(stream),
		"halves":         iotest.HalfReader(bytes.NewReader(stream)),
		"bytes":          iotest.OneByteReader(bytes.NewReader(stream)),
		"end with bytes": iotest.DataErrReader(bytes.NewReader(stream)),
	} {
		r := NewReader(src, MaxClientFrame)
		for _, m := range sent {
			if got, err := r.Next(); err != nil || !bytes.Equal(got, Frame(m)[HeaderSize:]) {
				t.Fatalf("%s: got %.40q, %v; want a %s", name, got, err, m.Type())
			}
		}
		if _, err := r.Next(); !errors.Is(err, io.EOF) {
			t.Errorf("%s: ended with %v", name, err)
		}
	}
}

func TestReaderTrustsNoHeader(t *testing.T) {
	if _, err := NewReader(strings.NewReader("\xff\xff\xff\xff"), MaxClientFrame).Next(); !errors.Is(err, ErrFrameTooLarge) {
		t.Errorf("4 GiB gave %v", err)
	}
	r := NewReader(strings.NewReader("\x00\x10\x00\x00{"), MaxClientFrame)
	if _, err := r.Next(); !errors.Is(err, io.ErrUnexpectedEOF) || len(r.buf) > 4096 {
		t.Errorf("a torn frame of 1 MiB gave %v and a buffer of %d bytes", err, len(r.buf))
	}
}

func TestParseRequest(t *testing.T) {
	for text, want := range map[string]Message{
		`{"t":"ping","extra":[1]}`:                 &Ping{},
		`{"symbols":["a"],"after":5,"t":"sub"}`:    &Sub{Symbols: []string{"a"}, After: &After{All: 5}},
		`{"t":"sub","symbols":[],"after":{"a":7}}`: &Sub{Symbols: []string{}, After: &After{Each: map[string]market.Time{"a": 7}}},
		`{"t":"later","id":3}`:                     &Unknown{"later", 3},
		`{"t":"later","id":"x"}`:                   &Unknown{"later", 0},
		`{"t":"sub","symbols":"a"}`:                nil,
		`{"t":"sub","after":"yesterday"}`:          nil,
		`{"t":7}`:                                  nil,
		`[]`:                                       nil,
		`null`:                                     nil,
		``:                                         nil,
		`{"t":"ping"}{}`:                           nil,
		"{\"t\":\"hello\",\"name\":\"\xff\"}":      nil,
		`{"x":` + strings.Repeat("[", 500_000) + `}`: nil,
	} {
		got, err := ParseRequest([]byte(text))
		if (err != nil) != (want == nil) || err == nil && !reflect.DeepEqual(got, want) {
			t.Errorf("%.60s gave %#v, %v; want %#v", text, got, err, want)
		}
	}
}

// FuzzReader checks that the frames read, put together again, are the input.
func FuzzReader(f *testing.F) {
	f.Add(append(Frame(Ping{}), Frame(Hello{Version: 1})...))
	f.Add([]byte("\x00\x00\x00\x00\x00\x00\x01\x00{"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		r, rest := NewReader(iotest.HalfReader(bytes.NewReader(stream)), 200), stream
		for {
			frame, err := r.Next()
			if err != nil {
				if errors.Is(err, io.EOF) != (len(rest) == 0) {
					t.Fatalf("%v with %d bytes left", err, len(rest))
				}
				return
			}
			var ok bool
			rest, ok = bytes.CutPrefix(rest, append([]byte{0, 0, 0, byte(len(frame))}, frame...))
			if !ok {
				t.Fatalf("%q is not what came next", frame)
			}
		}
	})
}

// FuzzParseRequest checks that whatever is accepted keeps its type when sent on.
func FuzzParseRequest(f *testing.F) {
	f.Add([]byte(`{"t":"sub","id":1,"symbols":["NSE.SBIN-EQ"],"ch":["bar"],"tf":"1m","after":{"NSE.SBIN-EQ":5}}`))
	f.Add([]byte(`{"t":"hello","v":1,"name":"\u00e9"}`))
	f.Fuzz(func(t *testing.T, frame []byte) {
		m, err := ParseRequest(frame)
		if _, unknown := m.(*Unknown); err != nil || unknown {
			return
		}
		if again, err := ParseRequest(Frame(m)[HeaderSize:]); err != nil || again.Type() != m.Type() {
			t.Fatalf("%#v came back as %#v, %v", m, again, err)
		}
	})
}
