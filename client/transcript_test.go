package client_test

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/client"
	"github.com/tickmux/tickmux/internal/serve/wire"
	"github.com/tickmux/tickmux/internal/testkit/wiretest"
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
				p := player{rig: r, listener: r.listen(), loops: map[string]*loop{}}
				defer p.listener.Close()
				for n, line := range strings.Split(string(text), "\n") {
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
	loops    map[string]*loop
	where    string
}

func (p *player) play(line string) {
	verb, rest, _ := strings.Cut(line, " ")
	switch verb {
	case "", "#":
	case "connect":
		p.peer = p.accept(p.listener)
	case "cut":
		p.peer.Close()
	case "<":
		p.peer.Send("%s", rest)
	case "bars":
		first, last, keys := p.span(rest)
		if keys != "" {
			keys = "," + strings.TrimSuffix(keys[1:], "}")
		}
		for n := first; n <= last; n++ {
			p.peer.Send(`{"t":"bar","s":"NSE.A-EQ","start":%d,"end":%d,"o":1,"h":1,"l":1,"c":1,"v":1%s}`, 1000*(n-1), 1000*n, keys)
		}
	case ">":
		if got := p.peer.Next(); !reflect.DeepEqual(wiretest.Decode[any](p, got), wiretest.Decode[any](p, rest)) {
			p.Fatalf("%s: the client sent %s", p.where, got)
		}
	case "wait":
		for range wiretest.Decode[int](p, rest) {
			p.peer.Send(`{"t":"pong"}`)
			time.Sleep(time.Second)
		}
	case "open":
		name, options, _ := strings.Cut(rest, " ")
		p.loops[name+":"] = p.stream(subscriptionOf(wiretest.Decode[wire.Sub](p, options)))
	default:
		p.expectEvents(p.loops[verb], rest)
	}
}

func (p *player) span(text string) (first, last int, rest string) {
	words := append(strings.Fields(text), "")
	return wiretest.Decode[int](p, words[0]), wiretest.Decode[int](p, words[1]), words[2]
}

func subscriptionOf(sub wire.Sub) client.Subscription {
	channels := client.Bars
	for _, name := range sub.Channels {
		channels |= map[string]client.Channels{wire.ChannelQuote: client.Quotes, wire.ChannelTick: client.Ticks}[name]
	}
	return client.Subscription{Symbols: sub.Symbols, Channels: channels, History: sub.History, Session: sub.Session}
}

func (p *player) expectEvents(l *loop, want string) {
	run, isRun := strings.CutPrefix(want, "bars ")
	if !isRun {
		equal(p, p.where, describeNext(l), want)
		return
	}
	first, last, past := p.span(run)
	for n := first; n <= last; n++ {
		equal(p, p.where, describeNext(l), words("bar", n, past))
	}
}

func describeNext(l *loop) string {
	e, err, ok := l.pull()
	if rejected, is := errors.AsType[*client.RejectedError](err); is {
		return words("rejected", rejected.Symbol, rejected.Code)
	}
	switch {
	case !ok:
		return "end"
	case err != nil:
		return words("error", codeOf(err))
	case e.Kind == client.KindBar && e.Past:
		return words("bar", int64(e.Bar.End)/1000, "past")
	case e.Kind == client.KindBar:
		return words("bar", int64(e.Bar.End)/1000)
	case e.Kind == client.KindGap:
		return words("gap", int64(e.Gap.Start), int64(e.Gap.End), cmp.Or(e.Gap.Volume.String(), "unknown"))
	case e.Kind == client.KindLive:
		return words("live", strings.Trim(fmt.Sprint(e.Short), "[]"))
	case e.Kind == client.KindLagged:
		return words("lagged", e.Dropped)
	case e.Kind == client.KindStatus:
		return words("status", e.Status.State, e.Status.Code)
	}
	return fmt.Sprintf("%+v", e)
}

func words(values ...any) string { return strings.TrimSpace(fmt.Sprintln(values...)) }
