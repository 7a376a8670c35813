package india

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/india/catalog"
	"github.com/tickmux/tickmux/internal/store/atomicfile"
	"github.com/tickmux/tickmux/market"
)

// LearnHours gives the calendar the usual hours that today's master lists for the
// symbol's market.
func (m *Market) LearnHours(ctx context.Context, symbol market.Symbol) error {
	in, err := m.Catalog.FindPublished(ctx, symbol)
	if err != nil {
		return err
	}
	m.noteHours(in)
	return nil
}

// noteHours gives the calendar what a master says of an instrument's market. That
// is for the day of the download, so an old copy says nothing of today.
func (m *Market) noteHours(in catalog.Instrument) {
	m.Calendar.SetSegment(in.Symbol, in.Segment.Class())
	schedule := m.Calendar.For(in.Symbol)
	hours, err := calendar.ParseHours(in.Hours)
	if err != nil {
		return
	}
	if schedule.ReportHours(market.TimeOf(in.Fetched), hours) {
		m.options.Log.Info("the symbol master lists other hours than the calendar, and they are used", "market", schedule.Market(), "hours", hours)
		m.SaveHours()
	}
}

// SaveHours keeps what the calendar has learnt for the next run. A failing disk must
// not stop the feed, so it only warns.
func (m *Market) SaveHours() {
	m.saving.Lock()
	defer m.saving.Unlock()
	saved, err := m.Calendar.Save()
	if err == nil {
		err = atomicfile.Write(m.hoursFile(), bytes.NewReader(saved))
	}
	if err != nil {
		m.options.Log.Warn("cannot save the hours that were learnt, so a restart would forget them", "error", err)
	}
}

func (m *Market) restoreHours() {
	saved, err := os.ReadFile(m.hoursFile())
	if err == nil {
		err = m.Calendar.Restore(saved)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		m.options.Log.Warn("cannot read the hours that were learnt, so past days have the calendar's", "file", m.hoursFile(), "error", err)
	}
}

func (m *Market) hoursFile() string { return filepath.Join(m.options.DataDir, folder, "hours.json") }
