package catalog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"github.com/tickmux/tickmux/internal/india/calendar"
)

const (
	maxDownloadBytes = 128 << 20 // several times the largest master
	downloadTimeout  = time.Minute
	refreshTimeout   = 15 * time.Second // when there is an older copy to fall back on
	retryAfter       = 30 * time.Second // between failed downloads
)

var errNotPublished = errors.New("HTTP 404")

// file is one download and the latest good copy of it.
type file struct {
	*Options
	name string
	read func(body io.Reader, add func(row)) (skipped int, err error)

	turn     chan struct{} // its holder owns the rest, and may be downloading
	table    *table
	failure  error
	failedAt time.Time
}

// get returns a table that was fetched today and within maxAge or, failing that,
// the last good one. Callers take turns, so however many ask there is one
// download; if its caller leaves, the next starts it again.
func (f *file) get(ctx context.Context, maxAge time.Duration) (*table, error) {
	select {
	case f.turn <- struct{}{}:
		defer func() { <-f.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if f.table == nil {
		f.table = load(f.cachePath())
	}
	now := f.Now()
	if f.table != nil && endOfDay(f.table.fetched).Equal(endOfDay(now)) && now.Sub(f.table.fetched) < maxAge {
		return f.table, nil
	}
	if now.Sub(f.failedAt).Abs() >= retryAfter {
		t, err := f.download(ctx)
		switch {
		case err == nil:
			f.table = t
			if err := t.save(f.cachePath()); err != nil {
				f.Log.Warn("cannot cache a list of symbols", "error", err)
			}
		case errors.Is(ctx.Err(), context.Canceled):
			return nil, ctx.Err()
		default:
			f.failure = fmt.Errorf("cannot download FYERS's list %s: %w", f.name, err)
			f.failedAt = f.Now()
			if f.table != nil {
				f.Log.Warn("using an older list of symbols", "from", f.table.fetched.In(calendar.IST()).Format(time.DateTime), "error", f.failure)
			}
		}
	}
	if f.table == nil {
		return nil, f.failure
	}
	return f.table, nil
}

func (f *file) download(ctx context.Context) (*table, error) {
	timeout := downloadTimeout
	if f.table != nil {
		timeout = refreshTimeout
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, f.URL+"/sym_details/"+f.name, nil)
	if err != nil {
		return nil, err
	}
	response, err := f.Client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotFound {
		return nil, errNotPublished
	}
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("HTTP %d", response.StatusCode)
	}
	var rows builder
	skipped, err := f.read(http.MaxBytesReader(nil, response.Body, maxDownloadBytes), rows.add)
	if err != nil {
		return nil, err
	}
	if skipped > 0 {
		f.Log.Warn("skipped unreadable rows in a list of symbols", "list", f.name, "rows", skipped)
	}
	if t := rows.table(f.Now()); t != nil {
		return t, nil
	}
	return nil, errors.New("it lists no instrument")
}

func (f *file) cachePath() string {
	return filepath.Join(f.Dir, strings.TrimSuffix(f.name, filepath.Ext(f.name))+".gz")
}
