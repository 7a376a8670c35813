package main

import (
	"maps"
	"math"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tickmux/tickmux/internal/serve/wire"
)

func TestMain(m *testing.M) {
	playRole()
	os.Exit(m.Run())
}

// Of the programs it runs only "chain", which has one of each kind: `go test -bench` checks the others.
func TestWorkloadsRunAndVerify(t *testing.T) {
	if _, err := exec.LookPath("redis-server"); err != nil {
		t.Skip(err)
	}
	if out, err := exec.Command(python(), "-c", "import scipy, websockets").CombinedOutput(); err != nil {
		t.Skipf("%v: %s", err, out)
	}
	leftOut := func(name string) bool {
		return name != "chain" && slices.ContainsFunc(programs, func(p program) bool { return p.name == name })
	}
	o := options{
		workloads:  slices.DeleteFunc(workloadNames(), leftOut),
		contenders: slices.Collect(maps.Keys(contenders)),
		rounds:     1, trial: 20 * time.Millisecond, short: time.Millisecond, long: time.Millisecond, symbols: 100, log: t.Output(),
	}
	found, err := run(t.Context(), o)
	if err != nil {
		t.Fatal(err)
	}
	for _, target := range targets {
		if slices.Contains(o.workloads, target.of.workload) && math.IsNaN(target.value(found)) {
			t.Errorf("no figure for %q", target.title)
		}
	}
}

func barOf(symbol int) []byte {
	return wire.AppendEntry(nil, new(firstBar(symbol)))[wire.HeaderSize:]
}

func TestEveryBarIsTheStatedSize(t *testing.T) {
	for symbol := range maxSymbols {
		if bar := barOf(symbol); len(bar) != barBytes || symbolOf(bar) != symbol {
			t.Fatalf("symbol %d has a bar of %d bytes: %s", symbol, len(bar), bar)
		}
	}
}

func TestOnlyAWholeDeliveryVerifies(t *testing.T) {
	for name, c := range map[string]struct {
		got []int
		ok  bool
	}{
		"whole":     {[]int{0, 1, 2}, true},
		"lost":      {[]int{0, 2}, false},
		"cut short": {[]int{0, 1}, false},
		"repeated":  {[]int{0, 1, 1, 2}, false},
		"one more":  {[]int{0, 1, 2, 0}, false},
	} {
		m := &member{holds: []int{0, 1, 2}}
		run := &trial{fanout: fanout{readers: 1}, members: []*member{m}, passes: 1, passed: make(chan struct{}, 1)}
		wrong := slices.ContainsFunc(c.got, func(symbol int) bool { return run.receive(m, barOf(symbol), time.Time{}) != nil })
		if ok := !wrong && run.verify() == nil; ok != c.ok {
			t.Errorf("%s: verified is %v", name, ok)
		}
	}
}

func TestTargetsAreJudgedOnMedians(t *testing.T) {
	var r results
	for _, rate := range []float64{20, 90, 10} {
		r.add("", "every", ours, figures{throughput: rate})
		r.add("", "every", nats, figures{throughput: 2})
		r.add("", "every", redis, figures{throughput: 5})
	}
	var out strings.Builder
	printTargets(&out, &r, []string{"every"})
	for _, want := range []string{
		"every symbol, over NATS's | 10 | at least 8 | met |",
		"every symbol, over Redis's | 4 | at least 4.5 | **missed** |",
		"every symbol, Redis's over ours |  | at least 4 | not measured |",
	} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in %s", want, &out)
		}
	}
}
