package store

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/feed/tally"
	"github.com/tickmux/tickmux/market"
)

// inMemory returns a Reader of entries that are in order.
func inMemory(dir, provider string, entries ...series.Entry) *Reader {
	j := newJournal()
	for i := range entries {
		j.addEntry(&entries[i], appendEntry(nil, &entries[i]))
	}
	return newReader(folder{root: dir, provider: provider}, j)
}

// imported marks bars so that a test can tell them from the gateway's.
func imported(entries []series.Entry) []series.Entry {
	for i := range entries {
		entries[i].OpenInterest = market.Some(market.Int(1))
	}
	return entries
}

func TestMergedSeries(t *testing.T) {
	const nextDay = 86_400
	seconds := func(from, to int) []series.Entry { return bars(sbin, market.Second1, from, to) }
	minutes := func(from, to int) []series.Entry { return bars(sbin, market.Minute1, from, to) }
	traded := func(from, to int) market.Optional { return market.Some(volumeOf(seconds(from, to))) }
	unknown := market.Optional{}
	away := func(tf market.Timeframe, from, to int, volume market.Optional) []series.Entry {
		e := gap(sbin, from, to, volume, market.GapRestart)
		e.Timeframe = tf
		return []series.Entry{e}
	}
	pastBar := func(gap []series.Entry) []series.Entry {
		gap[0].End += tie
		return gap
	}
	wholeDay := series.Entry{Bar: market.Bar{Symbol: sbin, Timeframe: market.Day1, Start: opening - 33_300_000, End: opening - 33_300_000 + day}}
	join := slices.Concat[[]series.Entry]
	for _, c := range []struct {
		name              string
		live, other, want []series.Entry
	}{
		{
			"an imported day before, within and after the recording",
			join(seconds(0, 3), seconds(2*nextDay, 2*nextDay+3)),
			imported(join(seconds(-nextDay, 3-nextDay), seconds(0, 3), seconds(nextDay, nextDay+3), seconds(3*nextDay, 3*nextDay+3))),
			join(imported(seconds(-nextDay, 3-nextDay)), seconds(0, 3), imported(seconds(nextDay, nextDay+3)),
				seconds(2*nextDay, 2*nextDay+3), imported(seconds(3*nextDay, 3*nextDay+3))),
		},
		{
			"an imported day in a gap, whose volume is that of its last day",
			join(seconds(0, 3), away(0, 3, 2*nextDay, traded(0, 9)), seconds(2*nextDay, 2*nextDay+3)),
			imported(seconds(nextDay, nextDay+3)),
			join(seconds(0, 3), away(0, 3, nextDay, unknown), imported(seconds(nextDay, nextDay+3)),
				away(0, nextDay+3, 2*nextDay, traded(0, 9)), seconds(2*nextDay, 2*nextDay+3)),
		},
		{
			"a gap that the import fills, and a second that the gateway saw was quiet",
			join(seconds(2, 4), pastBar(away(0, 4, 8, traded(4, 8))), seconds(8, 9), seconds(10, 11)),
			imported(seconds(0, 13)),
			join(imported(seconds(0, 2)), seconds(2, 4), imported(seconds(4, 8)), seconds(8, 9), seconds(10, 11), imported(seconds(11, 13))),
		},
		{
			"a gap that the import fills in part",
			join(seconds(0, 4), away(0, 4, 20, traded(4, 20)), seconds(20, 21)),
			imported(seconds(2, 10)),
			join(seconds(0, 4), imported(seconds(4, 10)), away(0, 10, 20, traded(10, 20)), seconds(20, 21)),
		},
		{
			"a gap that the import cuts in two",
			join(seconds(0, 4), away(0, 4, 20, traded(4, 20)), seconds(20, 21)),
			imported(seconds(8, 10)),
			join(seconds(0, 4), away(0, 4, 8, unknown), imported(seconds(8, 10)), away(0, 10, 20, unknown), seconds(20, 21)),
		},
		{
			"a gap that supersedes bars",
			join(seconds(0, 6), away(0, 4, 9, traded(4, 9)), seconds(9, 10)),
			imported(seconds(0, 10)),
			join(seconds(0, 6), pastBar(away(0, 4, 6, traded(4, 6))), imported(seconds(6, 9)), seconds(9, 10)),
		},
		{
			"a gap that reaches into a bar on each side",
			join(minutes(0, 1), away(market.Minute1, 30, 200, traded(0, 9)), minutes(3, 4)),
			imported(minutes(0, 4)),
			join(minutes(0, 1), pastBar(away(market.Minute1, 30, 60, unknown)), imported(minutes(1, 3)), away(market.Minute1, 180, 200, unknown), minutes(3, 4)),
		},
		{
			"a gap that the import shares",
			join(seconds(0, 4), away(0, 4, 8, traded(4, 8)), seconds(8, 9)),
			join(imported(seconds(0, 2)), away(0, 2, 9, traded(2, 9))),
			join(seconds(0, 4), away(0, 4, 8, traded(4, 8)), seconds(8, 9)),
		},
		{
			"a day whose bar the gateway never closed",
			away(market.Day1, 30, 60, traded(30, 60)),
			[]series.Entry{wholeDay},
			[]series.Entry{wholeDay},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			m := Merged{inMemory(t.TempDir(), fyersLive, c.live...), inMemory(t.TempDir(), geminiLive), inMemory(t.TempDir(), ImportProvider, c.other...)}
			got, err := collect(m.Read(t.Context(), sbin, c.want[0].Timeframe, 0, Forever))
			check(t, err)
			expect(t, got, c.want)
		})
	}
}

// drawWatcher returns what one provider saw of the traded seconds, in 5-second
// bars: it watches some stretches, and has gaps between them.
func drawWatcher(t *rapid.T, traded []int) (entries []series.Entry) {
	var open series.Entry
	var missed *series.Entry
	watching := false
	add := func(e series.Entry) {
		if n := len(entries); n > 0 {
			e.End = max(e.End, entries[n-1].End+tie)
		}
		entries = append(entries, e)
	}
	for _, i := range traded {
		second := bar(sbin, market.Second1, i)
		if open.End != 0 && open.End <= second.Start {
			add(open)
			open = series.Entry{}
		}
		if rapid.IntRange(0, 5).Draw(t, "toggle") == 0 {
			watching = !watching
			if !watching {
				missed = new(gap(sbin, i, i, market.Some(market.Decimal{}), market.GapRestart))
				missed.Timeframe = market.Second5
			} else if missed != nil {
				missed.End = second.Start
				add(*missed)
			}
		}
		switch {
		case watching && open.End == 0:
			open = bar(sbin, market.Second5, i/5)
			open.Volume = second.Volume
		case watching:
			open.Volume = open.Volume.Add(second.Volume)
		case missed != nil:
			missed.Volume = missed.Volume.Add(second.Volume)
		}
	}
	if open.End != 0 {
		add(open)
	}
	return entries
}

func TestMergedSeriesKeepsOrderAndVolumeWhateverTheBounds(outer *testing.T) {
	dir := outer.TempDir()
	rapid.Check(outer, func(t *rapid.T) {
		var traded []int
		var total market.Decimal
		for i := 0; i < 90; i += rapid.IntRange(1, 4).Draw(t, "pause") {
			traded = append(traded, i)
			total = total.Add(bar(sbin, market.Second1, i).Volume)
		}
		live, other := drawWatcher(t, traded), imported(drawWatcher(t, traded))
		m := Merged{inMemory(dir, fyersLive, live...), inMemory(dir, ImportProvider, other...)}
		read := func(after, until market.Time) []series.Entry {
			entries, err := collect(m.Read(t.Context(), sbin, market.Second5, after, until))
			check(t, err)
			return entries
		}
		whole := read(0, Forever)
		var sum tally.Tally
		for i, e := range whole {
			if i > 0 && e.End <= whole[i-1].End {
				t.Fatalf("%+v follows %+v", e, whole[i-1])
			}
			sum.Add(&e)
		}
		if total.Less(sum.KnownVolume()) {
			t.Fatalf("a volume of %v, where %v traded", sum.KnownVolume(), total)
		}
		for _, e := range live {
			if !e.IsGap() && !slices.Contains(whole, e) {
				t.Fatalf("the gateway's %+v is missing", e)
			}
		}
		for _, e := range other {
			overlaps := func(got series.Entry) bool { return spanOf(&got).overlaps(spanOf(&e)) }
			if !e.IsGap() && !slices.ContainsFunc(whole, overlaps) {
				t.Fatalf("nothing stands for the imported %+v", e)
			}
		}
		for cut := opening; cut < opening+95_000; cut += 1000 {
			expect(t, append(read(0, cut), read(cut, Forever)...), whole)
		}
	})
}
