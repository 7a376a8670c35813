package store

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/gofrs/flock"

	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/india/instrument"
	"github.com/tickmux/tickmux/internal/store/atomicfile"
	"github.com/tickmux/tickmux/market"
)

// instrumentsName is the layout of a file's name, for package time. A retention
// leaves these small files, since imports and downloads may need them too.
const instrumentsName = "2006-01-02.jsonl"

func instrumentsPath(dir string, at market.Time) string {
	return filepath.Join(dir, "instruments", at.UTC().In(calendar.IST()).Format(instrumentsName))
}

// InstrumentLists is the lists of a data folder, which a gateway and a command may both add to.
type InstrumentLists struct {
	dir    string
	opts   Options
	saving sync.Mutex
}

// InstrumentsIn returns the lists in dir.
func InstrumentsIn(dir string, opts Options) *InstrumentLists {
	return &InstrumentLists{dir: filepath.Clean(dir), opts: opts.withDefaults()}
}

// KeepInstruments adds to the instruments of the Indian date that holds a time,
// so that a replay knows them after they have left the masters. It waits for the
// disk, unless they are all there already.
func (s *InstrumentLists) KeepInstruments(at market.Time, specs []instrument.Spec) error {
	s.saving.Lock()
	defer s.saving.Unlock()
	lock := flock.New(filepath.Join(s.dir, "instruments.lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	path := instrumentsPath(s.dir, at)
	kept, damage := readInstruments(path)
	if unlessDamage(damage) != nil {
		return damage
	}
	before := maps.Clone(kept)
	for _, spec := range specs {
		kept[spec.Symbol] = spec
	}
	if maps.Equal(kept, before) {
		return nil
	}
	if damage != nil {
		f := folder{root: s.dir, fault: s.opts.Fault}
		aside := f.asidePath(path)
		s.opts.Log.Warn("setting a damaged file aside", "err", damage, "now", aside)
		if err := f.rename(path, aside); err != nil {
			return err
		}
	}
	var lines bytes.Buffer
	for _, spec := range bySymbol(kept) {
		if err := json.MarshalWrite(&lines, spec); err != nil {
			return err
		}
		lines.WriteByte('\n')
	}
	return atomicfile.Write(path, &lines)
}

// Instruments returns, by symbol, those that were kept on the Indian date that
// holds a time. With a DamageError it still returns what could be read.
func Instruments(dir string, at market.Time) ([]instrument.Spec, error) {
	kept, err := readInstruments(instrumentsPath(dir, at))
	return bySymbol(kept), err
}

// InstrumentDays returns the start of each date that has instruments, oldest first.
func InstrumentDays(dir string) ([]market.Time, error) {
	return list(filepath.Dir(instrumentsPath(dir, 0)), func(name string) (market.Time, bool) {
		day, err := time.ParseInLocation(instrumentsName, name, calendar.IST())
		return market.TimeOf(day), err == nil
	})
}

func readInstruments(path string) (kept map[market.Symbol]instrument.Spec, damage error) {
	kept = map[market.Symbol]instrument.Spec{}
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var number int
	for line := range bytes.Lines(text) {
		number++
		var spec instrument.Spec
		if err := json.Unmarshal(line, &spec); err != nil {
			damage = &DamageError{Path: path, Cause: fmt.Errorf("line %d: %w", number, err)}
			continue
		}
		kept[spec.Symbol] = spec
	}
	return kept, damage
}

func bySymbol(kept map[market.Symbol]instrument.Spec) (specs []instrument.Spec) {
	for _, symbol := range slices.Sorted(maps.Keys(kept)) {
		specs = append(specs, kept[symbol])
	}
	return specs
}
