package client_test

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/client"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/internal/testkit/wiretest"
	"github.com/tickmux/tickmux/market"
)

// The Python client plays the same files. Their README explains the lines.
func TestTranscripts(t *testing.T) {
	files, err := filepath.Glob("testdata/transcripts/*.txt")
	if len(files) == 0 {
		t.Fatal("no transcripts:", err)
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		t.Run(filepath.Base(file), func(t *testing.T) {
			bubble(t, func(r *rig) {
				p := player{rig: r, listener: r.listen(), streams: map[string]*playedStream{}}
				defer p.listener.Close()
				for n, line := range strings.Split(string(text)+"quiet", "\n") {
					p.where = fmt.Sprintf("line %d", n+1)
					p.play(line)
					synctest.Wait()
				}
			})
		})
	}
}

type player struct {
	*rig
	listener net.Listener
	peer     *wiretest.Peer
	streams  map[string]*playedStream
	checked  int // of the client's requests
	where    string
}

// playedStream has a loop that takes one event each time that it is asked to.
type playedStream struct {
	*client.Stream
	pull    func() (client.Event, error, bool)
	pending chan string // has the event once it comes; nil if the loop is not waiting
}

func (p *player) play(line string) {
	verb, rest, _ := strings.Cut(line, " ")
	args := append(strings.Fields(rest), "", "")
	switch verb {
	case "", "#":
	case "connect":
		p.peer = p.accept(p.listener)
		go io.Copy(io.Discard, p.peer) //nolint:errcheck // the rig keeps what was sent
	case "cut":
		p.peer.Close()
	case "<":
		p.peer.Send("%s", rest)
	case "bars":
		for n := p.number(args[0]); n <= p.number(args[1]); n++ {
			p.sendBar("A", market.Second1, n, args[2])
		}
	case "bar":
		p.sendBar(args[0], p.timeframe(args[1]), p.number(args[2]), args[3])
	case ">":
		p.sameJSON(append(p.requests(), `"nothing"`)[p.checked], rest)
		p.checked++
	case "quiet":
		equal(p, p.where, fmt.Sprint(p.requests()[p.checked:]), "[]")
	case "heartbeat":
		pings := p.sentOf("ping")
		p.sameJSON(pings[len(pings)-1], rest)
	case "wait":
		for range p.number(rest) {
			p.peer.Send(`{"t":"pong"}`)
			time.Sleep(time.Second)
		}
	case "open":
		p.open(args[0], args[1])
	case "ask":
		p.ask(args[0], args[1], symbolNamed(args[2]))
	case "add":
		p.streams[args[0]].Add(symbolNamed(args[1]))
	case "remove":
		p.streams[args[0]].Remove(symbolNamed(args[1]))
	case "close":
		p.streams[args[0]].Close()
	default:
		p.expectEvents(p.streams[strings.TrimSuffix(verb, ":")], rest, args)
	}
}

func (p *player) number(text string) int { return wiretest.Decode[int](p, text) }

func (p *player) timeframe(name string) market.Timeframe {
	return wiretest.Decode[market.Timeframe](p, `"`+name+`"`)
}

func (p *player) sameJSON(got, want string) {
	if !reflect.DeepEqual(wiretest.Decode[any](p, got), wiretest.Decode[any](p, want)) {
		p.Fatalf("%s: the client sent %s", p.where, got)
	}
}

func (p *player) requests() (frames []string) {
	p.locked(func() { frames = slices.Clone(p.sent) })
	return slices.DeleteFunc(frames, func(frame string) bool {
		kind, _ := wire.TypeOf([]byte(frame))
		return kind == "hello" || kind == "ping" || kind == "pong"
	})
}

func symbolNamed(letter string) string { return "NSE." + letter + "-EQ" }

func (p *player) sendBar(letter string, tf market.Timeframe, second int, keys string) {
	if keys != "" {
		keys = "," + strings.Trim(keys, "{}")
	}
	end := market.Time(1000 * second)
	p.peer.Send(`{"t":"bar","s":%q,"tf":"%v","start":%d,"end":%d,"o":1,"h":1,"l":1,"c":1,"v":1%s}`,
		symbolNamed(letter), tf, end.Add(-tf.Duration()), end, keys)
}

func (p *player) open(name, text string) {
	options := wiretest.Decode[struct {
		Symbols    []string                      `json:"symbols"`
		Channels   []string                      `json:"ch"`
		Timeframes []market.Timeframe            `json:"tf"`
		History    int                           `json:"history"`
		After      map[market.Symbol]market.Time `json:"after"`
		Session    bool                          `json:"session"`
		Closed     bool                          `json:"closed"`
		Slices     bool                          `json:"slices"`
		Expiry     string                        `json:"expiry"`
		Strikes    int                           `json:"strikes"`
		Timeout    int                           `json:"timeout"`
	}](p, text)
	sub := client.Subscription{
		Symbols: options.Symbols, Timeframes: options.Timeframes, History: options.History, After: options.After,
		Session: options.Session, Closed: options.Closed, Slices: options.Slices, Timeout: time.Duration(options.Timeout) * time.Second,
		Expiry: options.Expiry, Strikes: options.Strikes,
	}
	for _, name := range options.Channels {
		sub.Channels |= map[string]client.Channels{"bar": client.Bars, "tick": client.Ticks, "chain": client.Chains}[name]
	}
	sub.Channels = cmp.Or(sub.Channels, client.Bars)
	stream := p.Subscribe(sub)
	pull, stop := iter.Pull2(stream.Events(p.Context()))
	p.Cleanup(func() {
		synctest.Wait()
		stop()
	})
	p.streams[name] = &playedStream{Stream: stream, pull: pull}
}

func (p *player) ask(name, kind, symbol string) {
	answer := make(chan string, 1)
	p.streams[name] = &playedStream{pending: answer}
	go func() {
		text, err := p.answerTo(kind, symbol)
		if err != nil {
			text = describe(client.Event{}, err, true)
		}
		answer <- text
	}()
}

func (p *player) answerTo(kind, symbol string) (string, error) {
	if kind == "quote" {
		quotes, err := p.Quote(p.Context(), symbol)
		if err != nil {
			return "", err
		}
		return fmt.Sprint("quote age=", quotes[0].Age.Milliseconds()), nil
	}
	expiries, err := p.Expiries(p.Context(), symbol)
	return "expiries " + strings.Trim(fmt.Sprintf("%d", expiries), "[]"), err
}

func (p *player) expectEvents(s *playedStream, want string, args []string) {
	if args[0] != "bars" {
		equal(p, p.where, s.next(), want)
		return
	}
	for n := p.number(args[1]); n <= p.number(args[2]); n++ {
		equal(p, p.where, s.next(), words("bar A 1s", n, args[3]))
	}
}

func (s *playedStream) next() string {
	if s.pending == nil {
		pending := make(chan string, 1)
		s.pending = pending
		go func() { pending <- describe(s.pull()) }()
	}
	synctest.Wait()
	select {
	case event := <-s.pending:
		s.pending = nil
		return event
	default:
		return "waits"
	}
}

func describe(e client.Event, err error, ok bool) string {
	if rejected, is := errors.AsType[*client.RejectedError](err); is {
		return words("rejected", rejected.Symbol, rejected.Code)
	}
	if err != nil {
		return words("error", codeOf(err))
	}
	if !ok {
		return "end"
	}
	past := map[bool]string{true: "past"}[e.Past]
	switch e.Kind {
	case client.KindBar:
		return words("bar", letterOf(e.Bar.Symbol), e.Bar.Timeframe, int64(e.Bar.End)/1000, past, e.Bar.Contract)
	case client.KindGap:
		return words("gap", int64(e.Gap.Start), int64(e.Gap.End), cmp.Or(e.Gap.Volume.String(), "unknown"))
	case client.KindQuote:
		return words("quote", past, fmt.Sprint("age=", e.Age.Milliseconds()))
	case client.KindTick:
		return words("tick", fmt.Sprint("age=", e.Age.Milliseconds()))
	case client.KindClosed:
		return words("closed", e.Closed.Timeframe, int64(e.Closed.End)/1000, past, letters("missing", e.Closed.Missing))
	case client.KindSlice:
		return words("slice", e.Slice.Timeframe, int64(e.Slice.End)/1000, past, contents(e.Slice))
	case client.KindLive:
		return words("live", strings.Trim(fmt.Sprint(e.Short), "[]"), strings.Join(slices.Sorted(maps.Values(e.Failed)), " "))
	case client.KindLagged:
		return words("lagged", e.Dropped)
	case client.KindStatus:
		return words("status", e.Status.State, e.Status.Code)
	case client.KindUnrecorded:
		return words("unrecorded", int64(e.Unrecorded.Start), int64(e.Unrecorded.End))
	case client.KindRoll:
		return words("roll", int64(e.Roll.At), e.Roll.From, e.Roll.To, past)
	case client.KindChain:
		values := []any{"chain", int64(e.Chain.Expiry), map[bool]string{true: "stale"}[e.Chain.Stale]}
		for _, row := range e.Chain.Rows {
			values = append(values, fmt.Sprintf("%v:%s/%s", row.Strike, row.Call.Symbol, row.Put.Symbol))
		}
		return words(values...)
	case client.KindStarved:
		return "starved"
	default:
		return fmt.Sprintf("%+v", e)
	}
}

func contents(slice *client.Slice) string {
	var late, gaps []market.Symbol
	for _, bar := range slice.Late {
		late = append(late, bar.Symbol)
	}
	for _, gap := range slice.Gaps {
		gaps = append(gaps, gap.Symbol)
	}
	return words(letters("bars", slices.Sorted(maps.Keys(slice.Bars))), letters("missing", slice.Missing), letters("late", late), letters("gaps", gaps))
}

func letterOf(symbol market.Symbol) string { return strings.TrimSuffix(symbol.Name(), "-EQ") }

func letters(label string, symbols []market.Symbol) string {
	if len(symbols) == 0 {
		return ""
	}
	var names []string
	for _, symbol := range symbols {
		names = append(names, letterOf(symbol))
	}
	return label + "=" + strings.Join(names, ",")
}

func words(values ...any) string { return strings.Join(strings.Fields(fmt.Sprintln(values...)), " ") }
