package store

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/market"
)

// lostOf checks that got is want but for store gaps, that each missing entry lies
// in one, and that no gap supersedes an entry that is there. It returns how many are missing.
func lostOf(t *testing.T, got, want []series.Entry) (lost int) {
	t.Helper()
	var end market.Time
	for _, e := range got {
		if e.Reason != market.GapStore {
			expect(t, []series.Entry{e}, want[:min(1, len(want))])
			want = want[1:]
		} else if e.Start < end || !e.VolumeUnknown {
			t.Fatalf("after an entry that ends at %v comes %+v", end, e)
		}
		for e.Reason == market.GapStore && len(want) > 0 && e.Start <= want[0].Start && want[0].End <= e.End {
			want = want[1:]
			lost++
		}
		end = e.End
	}
	expect(t, nil, want)
	return lost
}

func flipBit(t *testing.T, path string, offset, bit int64) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	check(t, err)
	var b [1]byte
	_, err = file.ReadAt(b[:], offset)
	check(t, err)
	b[0] ^= 1 << bit
	_, err = file.WriteAt(b[:], offset)
	check(t, errors.Join(err, file.Close()))
}

// eachFlip runs test with one bit of a Parquet file flipped, for every few bits
// of its pages and every few bytes of its trailer.
func eachFlip(t *testing.T, path string, pageStep, trailerStep int64, test func(offset int64, inPage bool)) {
	content, err := os.ReadFile(path)
	check(t, err)
	size := int64(len(content))
	trailer, _, err := readTrailer(bytes.NewReader(content), size)
	check(t, err)
	pagesEnd := size - int64(len(trailer))
	try := func(offset, bit int64) {
		flipBit(t, path, offset, bit)
		test(offset, int64(len("PAR1")) <= offset && offset < pagesEnd)
		flipBit(t, path, offset, bit)
	}
	for bit := int64(0); bit < 8*pagesEnd; bit += pageStep {
		try(bit/8, bit%8)
	}
	for offset := pagesEnd; offset < size; offset += trailerStep {
		try(offset, offset%8)
	}
}

func TestFlippedBitOfAStoredFileIsNeverTakenForData(t *testing.T) {
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS("testdata/format1")))
	path, want := files(t, dir+"/bars/provider=gemini_live", ".parquet")[0], sample(btc, market.Second1, opening)
	eachFlip(t, path, 3, 1, func(offset int64, inPage bool) {
		got, err := collect(readOnly(t, dir, geminiLive).Read(t.Context(), btc, market.Second1, 0, Forever))
		if lost := lostOf(t, got, want); (lost > 0) != (err != nil) || lost > 0 && !inPage {
			t.Errorf("byte %d: lost %d entries, with error %v", offset, lost, err)
		}
	})
}

// A read that skips pages still needs their dictionary, which holds the prices.
func TestNoFlippedBitIsTakenForDataPastTheFirstPage(t *testing.T) {
	dir, first, want := t.TempDir(), bars(sbin, market.Second1, 0, blockRows), bars(tcs, market.Second1, 0, 10)
	for i := range first {
		first[i].Bar = market.Bar{Symbol: sbin, Start: first[i].Start, End: first[i].End} // which keeps the file small
	}
	record(t, dir, append(first, want...)...)
	r := readOnly(t, dir, fyersLive)
	eachFlip(t, files(t, dir, ".parquet")[0], 7, 100, func(offset int64, _ bool) {
		r.footers.Purge()
		got, err := collect(r.Read(t.Context(), tcs, market.Second1, 0, Forever))
		if lost := lostOf(t, got, want); lost > 0 && err == nil {
			t.Errorf("byte %d: lost %d entries with no error", offset, lost)
		}
	})
}

func TestFlippedBitCostsOnePageAtMost(t *testing.T) {
	const perSymbol = blockRows * 3 / 5
	var symbols []market.Symbol
	var all []series.Entry
	for i := range 5 {
		symbols = append(symbols, market.Symbol(fmt.Sprint("NSE.S", i)))
		all = append(all, bars(symbols[i], market.Second1, 0, perSymbol)...)
	}
	lostIn := func(t *testing.T, r *Reader) (lost int) {
		for i, symbol := range symbols {
			got, err := collect(r.Read(t.Context(), symbol, market.Second1, 0, Forever))
			check(t, unlessDamage(err))
			lost += lostOf(t, got, all[i*perSymbol:(i+1)*perSymbol])
		}
		return lost
	}
	sound := t.TempDir()
	record(t, sound, all...)
	importAll(t, sound, all...)
	file, err := openSealed(files(t, sound+"/bars/provider="+fyersLive, ".parquet")[0])
	check(t, err)
	endOfPage := func(column, page int) int64 {
		at := file.groups[0].chunks[column].pages[page]
		return at.Offset + int64(at.CompressedPageSize) - 8
	}
	for _, c := range []struct {
		name   string
		offset int64
		lost   int
	}{
		{"symbols", endOfPage(symbolColumn, 1), blockRows},
		{"ends", endOfPage(endColumn, 0), blockRows},
		{"prices", endOfPage(decimalsColumn, 1), blockRows},
		{"dictionary", file.groups[0].chunks[decimalsColumn].pages[0].Offset - 20, 0},
		{"footer", file.info.Size() - 300, 0},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				dir := t.TempDir()
				check(t, os.CopyFS(dir, os.DirFS(sound)))
				for _, provider := range []string{ImportProvider, fyersLive} {
					flipBit(t, files(t, dir+"/bars/provider="+provider, ".parquet")[0], c.offset, 3)
					if lost := lostIn(t, readOnly(t, dir, provider)); lost != c.lost {
						t.Errorf("a reader of %s lost %d entries, want %d", provider, lost, c.lost)
					}
				}
				s, r := openStore(t, dir, Options{})
				defer s.Close()
				if lost := lostIn(t, r.Reader); lost != c.lost || len(s.Health().Damaged) != 1 {
					t.Errorf("a gateway lost %d entries, want %d; its health is %+v", lost, c.lost, s.Health())
				}
				check(t, scanFile(files(t, dir+"/bars/provider="+fyersLive, ".parquet")[0], func(*series.Entry) {}))
			})
		})
	}
}

func TestFlippedBitOfALogCostsOneBatchAtMost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, want := crashed(t), bars(sbin, market.Second1, 0, 20)
		path := files(t, dir, ".log")[0]
		log := []byte(contents(t, dir)[path])
		for start := 0; start < len(log); {
			end := start + batchHeader + int((*header)(log[start:]).word(1))
			for offset := start; offset < end; offset++ {
				flipBit(t, path, int64(offset), int64(offset%8))
				r := readOnly(t, dir, fyersLive)
				got := readAll(t, r, sbin, market.Second1)
				switch mark, _ := r.State(sbin); {
				case len(r.Damage()) != 1:
					t.Errorf("byte %d: the damage is %v", offset, r.Damage())
				case offset < start+batchHeader:
					expect(t, got, want)
				case end == len(log) && mark.Through == want[18].End: // where the restart gap will start
					expect(t, got, want[:19])
				case lostOf(t, got, want) != 1:
					t.Errorf("byte %d: got %+v", offset, got)
				}
				flipBit(t, path, int64(offset), int64(offset%8))
			}
			start = end
		}
	})
}

func TestLostBatchLeavesAGapInASeriesThatOnlyAMarkGoesOnWith(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		s, r := openStore(t, dir, Options{})
		defer s.Close()
		for i := range 2 {
			appendSecond(r, i)
			time.Sleep(time.Second)
		}
		path := files(t, dir, ".log")[0]
		lastByte := int64(len(contents(t, dir)[path]) - 1)
		r.Append(nil, []series.Mark{{Symbol: sbin, Through: opening + 9000}}, nil)
		time.Sleep(time.Second)
		flipBit(t, path, lastByte, 0)
		want := slices.Concat(bars(sbin, market.Second1, 0, 1), []series.Entry{gap(sbin, 1, 9, market.Optional{}, market.GapStore)})
		expect(t, readAll(t, readOnly(t, dir, fyersLive), sbin, market.Second1), want)
	})
}
