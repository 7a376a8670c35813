package client

import (
	"bytes"
	"context"
	stdjson "encoding/json"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"pgregory.net/rapid"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/market"
)

const typicalBar = `{"t":"bar","s":"NSE.SBIN-EQ","start":1797998400000,"end":1797998401000,"o":812.5,"h":812.65,"l":812.4,"c":812.6,"v":250}`

// agree fails if the scanner takes a frame and the JSON library reads it otherwise.
func agree(t interface{ Fatalf(string, ...any) }, frame []byte) (bar market.Bar, id int64, ok bool) {
	symbol, id, ok := scanBar(frame, &bar)
	bar.Symbol = market.Symbol(symbol)
	if ok {
		m, err := decode[entryMessage](frame)
		if want := m.event(wire.ChannelBar).Bar; err != nil || bar != want || id != m.ID {
			t.Fatalf("%s\nscanned %+v, id %d\nlibrary %+v, id %d, %v", frame, bar, id, want, m.ID, err)
		}
	}
	return bar, id, ok
}

func TestScannerReadsEveryBarThatTheGatewayWrites(t *testing.T) {
	decimal := rapid.Map(rapid.StringMatching(`-?[0-9]{1,18}(\.[0-9]{1,20})?`), market.MustDecimal)
	rapid.Check(t, func(t *rapid.T) {
		want := market.Bar{
			Symbol:    market.Symbol(rapid.StringMatching(`[A-Z]+\.[A-Z0-9&. -]+`).Draw(t, "symbol")),
			Timeframe: market.Timeframe(rapid.IntRange(0, int(market.Day1)).Draw(t, "tf")),
			Flags:     market.Flags(rapid.IntRange(0, 63).Draw(t, "flags")),
			Start:     market.Time(rapid.Int64Range(0, 1e15).Draw(t, "start")),
			End:       market.Time(rapid.Int64Range(0, 1e15).Draw(t, "end")),
		}
		for _, d := range []*market.Decimal{&want.Open, &want.High, &want.Low, &want.Close, &want.Volume} {
			*d = decimal.Draw(t, "decimal")
		}
		if rapid.Bool().Draw(t, "has oi") {
			want.OpenInterest = market.Some(decimal.Draw(t, "oi"))
		}
		frame, wantID := wire.AppendEntry(nil, &series.Entry{Bar: want}), rapid.Int64Range(0, 1000).Draw(t, "id")
		if wantID != 0 {
			frame = wire.AppendPast(nil, &series.Entry{Bar: want}, wantID)
		}
		frame = frame[wire.HeaderSize:]
		if got, id, ok := agree(t, frame); !ok || got != want || id != wantID {
			t.Fatalf("%s: got %+v, id %d, %v", frame, got, id, ok)
		}
		frame[rapid.IntRange(0, len(frame)-1).Draw(t, "at")] = rapid.SampledFrom([]byte(`0-.e",\}] `)).Draw(t, "damage")
		agree(t, frame)
	})
}

func FuzzScanBar(f *testing.F) {
	f.Add([]byte(typicalBar))
	f.Add([]byte(`{"t":"bar","s":"A.B","tf":"1m","start":0,"end":1,"o":-0.5,"h":0.00000000000000000001,"l":0,"c":1,"v":123456789012345678,"oi":5,"f":["flat","new"],"id":3}`))
	f.Fuzz(func(t *testing.T, frame []byte) { agree(t, frame) })
}

// flow returns a function that sends n bars over a real socket and returns once
// a stream's loop has had them.
func flow(t testing.TB) func(n int) {
	dir, err := os.MkdirTemp("", "tickmux") // t.TempDir can be too long for a socket
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	path := filepath.Join(dir, "md.sock")
	listener, err := net.Listen("unix", path)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	c := Open(Options{Socket: path})
	seen, stopped := make(chan struct{}, 1), make(chan struct{})
	go func() {
		defer close(stopped)
		for e := range c.Stream(context.Background(), Subscription{Symbols: []string{"NSE.SBIN-EQ"}, Timeframe: market.Minute1}) {
			if e.Bar.Flags.Has(market.Late) { // the last of each run
				seen <- struct{}{}
			}
		}
	}()
	t.Cleanup(func() { c.Close(); <-stopped })
	conn, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	write := func(frames []byte) {
		if _, err := conn.Write(frames); err != nil {
			t.Fatal(err)
		}
	}
	write(wire.Frame(wire.Welcome{}))
	for requests := wire.NewReader(conn, wire.MaxClientFrame); ; {
		if frame, err := requests.Next(); err != nil {
			t.Fatal(err)
		} else if bytes.Contains(frame, []byte(`"sub"`)) {
			break
		}
	}
	write(wire.Frame(wire.Ack{ID: 1}))

	var e series.Entry
	scanBar([]byte(typicalBar), &e.Bar)
	e.Symbol = "NSE.SBIN-EQ"
	e.Timeframe = market.Minute1
	e.OpenInterest = market.Some(market.Int(5))
	var frames []byte
	return func(n int) {
		frames = frames[:0]
		e.Flags = 0
		for ; n > 0; n-- {
			e.End++
			if n == 1 {
				e.Flags = market.Late | market.OffSession
			}
			frames = wire.AppendEntry(frames, &e)
		}
		write(frames)
		<-seen
	}
}

func TestNoAllocationFromSocketToLoop(t *testing.T) {
	send := flow(t)
	send(1000)
	send(1000) // both of the stream's buffers have now grown
	if n := testing.AllocsPerRun(200, func() { send(50) }); n != 0 {
		t.Errorf("%v allocations for every 50 bars", n)
	}
}

func TestImportsNothingHeavy(t *testing.T) {
	imports, err := exec.Command("go", "list", "-deps", ".").Output()
	if err != nil {
		t.Fatal(err)
	}
	if heavy := regexp.MustCompile(`.*(parquet|prometheus|nats|cobra|net/http).*`).FindAll(imports, -1); heavy != nil {
		t.Errorf("the client pulls in %s", heavy)
	}
}

func BenchmarkDecodeBar(b *testing.B) {
	frame := []byte(typicalBar)
	b.Run("client", func(b *testing.B) {
		b.ReportAllocs()
		var bar market.Bar
		for b.Loop() {
			if _, _, ok := scanBar(frame, &bar); !ok {
				b.Fatal("not scanned")
			}
		}
	})
	b.Run("encoding-json", func(b *testing.B) {
		b.ReportAllocs()
		var bar struct { // with floats, which are the library's fastest
			T, S          string
			Start, End    int64
			O, H, L, C, V float64
		}
		for b.Loop() {
			if err := stdjson.Unmarshal(frame, &bar); err != nil {
				b.Fatal(err)
			}
		}
	})
}

// BenchmarkSocketToLoop times a bar's whole way, its encoding and writing included.
func BenchmarkSocketToLoop(b *testing.B) {
	const run = 1000
	send := flow(b)
	b.ReportAllocs()
	for b.Loop() {
		send(run)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*run), "ns/bar")
}
