// Package daily keeps a list of instruments that is published anew each day. It is
// downloaded when first needed, cached on disk, and held in memory compressed.
package daily

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"time"

	"github.com/tickmux/tickmux/internal/india/calendar"
)

// Ages for File.Get.
const (
	// Today accepts any copy that was fetched today.
	Today = 24 * time.Hour

	// Recent is for checking a miss: the day's new contracts are added at an hour that
	// nobody states.
	Recent = time.Hour
)

// RetryAfter is the least time between a failed download and the next.
const RetryAfter = 30 * time.Second

const (
	maxDownloadBytes = 128 << 20 // several times the largest list
	downloadTimeout  = time.Minute
	refreshTimeout   = 15 * time.Second // when there is an older copy to fall back on
)

// ErrNotPublished is a list that its site does not have.
var ErrNotPublished = errors.New("HTTP 404")

// Source says where a list comes from and how to read it. All fields are required.
type Source struct {
	Name  string // for messages: "the symbol master NSE_CM.csv"
	URL   string
	Cache string // the path of its file

	// Read adds the rows of a download, and counts those that it cannot use.
	Read func(body io.Reader, add func(Row)) (skipped int, err error)

	// Format names the fields of the rows. A cache in another format serves only while
	// the download fails, so fields may be added at the end but never changed.
	Format string

	Client *http.Client
	Now    func() time.Time
	Log    *slog.Logger
}

// File is a list and the latest good copy of it. Its methods may run concurrently.
type File struct {
	source Source

	turn     chan struct{}     // its holder owns the rest, and may be downloading
	tables   map[string]*Table // by each prefix that was asked for; nil while there is no copy
	failure  error
	failedAt time.Time
}

// New returns a File that has read nothing yet.
func New(source Source) *File {
	return &File{source: source, turn: make(chan struct{}, 1), tables: map[string]*Table{}}
}

// Get returns the rows whose keys start with prefix. Other rows stay on disk. They are
// from a copy fetched today and within maxAge or, failing that, the last good one.
//
// Callers take turns, so however many ask there is one download. If its caller
// leaves, the next starts it again.
func (f *File) Get(ctx context.Context, prefix string, maxAge time.Duration) (*Table, error) {
	select {
	case f.turn <- struct{}{}:
		defer func() { <-f.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if f.tables[prefix] == nil {
		f.tables[prefix] = readCache(f.source.Cache, f.source.Format, prefix)
	}
	old := f.tables[prefix]
	now := f.source.Now()
	if old.fresh(now, maxAge) {
		return old, nil
	}
	if now.Sub(f.failedAt).Abs() >= RetryAfter {
		if err := f.refresh(ctx, old); err != nil {
			return nil, err
		}
	}
	if f.tables[prefix] == nil {
		return nil, f.failure
	}
	return f.tables[prefix], nil
}

func (t *Table) fresh(now time.Time, maxAge time.Duration) bool {
	return t != nil && !t.Outdated && EndOfDay(t.Fetched).Equal(EndOfDay(now)) && now.Sub(t.Fetched) < maxAge
}

// EndOfDay returns the first Indian midnight after t.
func EndOfDay(t time.Time) time.Time {
	year, month, day := t.In(calendar.IST()).Date()
	return time.Date(year, month, day+1, 0, 0, 0, 0, calendar.IST())
}

// refresh downloads the list, or notes why it could not. Its only error is that the
// caller has left.
func (f *File) refresh(ctx context.Context, old *Table) error {
	timeout := downloadTimeout
	if old != nil {
		timeout = refreshTimeout
	}
	err := f.download(ctx, timeout)
	if err == nil {
		return nil
	}
	if errors.Is(ctx.Err(), context.Canceled) {
		return ctx.Err()
	}
	f.failure = fmt.Errorf("cannot download %s: %w", f.source.Name, err)
	f.failedAt = f.source.Now()
	if old != nil {
		f.source.Log.Warn("using an older list of symbols", "from", old.Fetched.In(calendar.IST()).Format(time.DateTime), "error", f.failure)
	}
	return nil
}

func (f *File) download(ctx context.Context, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, f.source.URL, nil)
	if err != nil {
		return err
	}
	response, err := f.source.Client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotFound {
		return ErrNotPublished
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("HTTP %d", response.StatusCode)
	}
	return f.replace(http.MaxBytesReader(nil, response.Body, maxDownloadBytes))
}

// replace takes a download as the new copy, or changes nothing.
func (f *File) replace(body io.Reader) error {
	fetched := f.source.Now()
	cache := newCacheWriter(f.source.Format, fetched)
	var builders []*builder
	for prefix := range f.tables {
		builders = append(builders, &builder{prefix: prefix})
	}
	rows := 0
	skipped, err := f.source.Read(body, func(row Row) {
		rows++
		cache.add(row)
		for _, b := range builders {
			b.add(row)
		}
	})
	if err != nil {
		return err
	}
	if skipped > 0 {
		f.source.Log.Warn("skipped unreadable rows in a list of symbols", "list", f.source.Name, "rows", skipped)
	}
	if rows == 0 {
		return errors.New("it lists no instrument")
	}
	for _, b := range builders {
		f.tables[b.prefix] = b.table(fetched)
	}
	if err := cache.save(f.source.Cache); err != nil {
		f.source.Log.Warn("cannot cache a list of symbols", "error", err)
	}
	return nil
}
