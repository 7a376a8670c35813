package store

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"time"

	"github.com/tickmux/tickmux/internal/feed/series"
	"github.com/tickmux/tickmux/internal/feed/wake"
)

// mendWait is how long reads wait, in all, for the gaps that replace a damaged file.
const mendWait = time.Minute

// suspect is a file that waits to be set aside.
type suspect struct {
	*DamageError
	tried   <-chan struct{} // closed after the keeper's first attempt, or mendWait
	release context.CancelFunc
}

func (r *Recorder) suspect(damage *DamageError) (tried <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, known := r.suspects[damage.Path]; !known {
		ctx, release := context.WithTimeout(r.life, mendWait)
		r.suspects[damage.Path] = suspect{DamageError: damage, tried: ctx.Done(), release: release}
	}
	wake.Up(r.keepWake)
	return r.suspects[damage.Path].tried
}

// awaitMend reports damage to the keeper, and waits for it to try its remedy.
func (r *Recorder) awaitMend(ctx context.Context, damage *DamageError) {
	select {
	case <-r.suspect(damage):
	case <-ctx.Done():
	}
}

// setAside keeps a copy of each damaged file in a folder of its own, and repairs it.
func (r *Recorder) setAside() error {
	r.mu.Lock()
	suspects := maps.Clone(r.suspects)
	r.mu.Unlock()
	for path, s := range suspects {
		r.losses.Add(1)
		aside, err := r.repair(path)
		r.mu.Lock()
		if err == nil {
			delete(r.suspects, path)
		}
		if aside != "" {
			r.setAsides = append(r.setAsides, aside)
		}
		r.mu.Unlock()
		s.release()
		if err != nil {
			return err
		}
		if aside != "" {
			r.opts.Log.Warn("set a damaged file aside", "file", path, "cause", s.Cause, "now", aside)
		}
	}
	return nil
}

// repair copies a damaged file aside and returns the copy's path, or "" if the
// file has gone or is sound. A Parquet file is then written again, with the rows
// that can be read and gaps for the rest. A log or a state file stays until the
// next seal replaces it. Only the one that writes the provider may call this.
func (r *Reader) repair(path string) (aside string, err error) {
	defer r.footers.Remove(path)
	isParquet := filepath.Ext(path) == ".parquet"
	if isParquet {
		err := scanFile(path, func(*series.Entry) {})
		if _, damaged := errors.AsType[*DamageError](err); !damaged {
			return "", unlessGone(err)
		}
	}
	aside = r.folder.asidePath(path)
	if err := r.folder.copy(path, aside); err != nil {
		return "", unlessGone(err)
	}
	if isParquet {
		if err := r.rewrite(path); err != nil {
			_ = os.Remove(aside) // the next attempt makes another
			return "", err
		}
	}
	return aside, nil
}

// errNoRows stops the writing of a file that would be empty.
var errNoRows = errors.New("no rows")

func (r *Reader) rewrite(path string) error {
	err := r.folder.create(path, func(w io.Writer) error { return writeIndexed(w, r.salvage(path)) })
	if errors.Is(err, errNoRows) {
		return r.folder.removePart(path)
	}
	return err
}

// salvage yields the rows of a file, with gaps for those that cannot be read.
func (r *Reader) salvage(path string) iter.Seq2[series.Entry, error] {
	return func(yield func(series.Entry, error) bool) {
		file, err := openSealed(path)
		blocks := 1 // with no footer, all of it is one loss
		if file != nil {
			blocks = len(file.Blocks)
		}
		var rows int
		for block := range blocks {
			var entries []series.Entry
			if file != nil {
				entries, err = file.readBlock(block, nil)
			}
			if _, damaged := errors.AsType[*DamageError](err); damaged {
				entries, err = r.gapsFor(path, file, block)
			}
			if err != nil {
				yield(series.Entry{}, err)
				return
			}
			for _, e := range entries {
				if !yield(e, nil) {
					return
				}
			}
			rows += len(entries)
		}
		if rows == 0 {
			yield(series.Entry{}, errNoRows)
		}
	}
}

func (r *Reader) gapsFor(path string, file *sealedFile, block int) ([]series.Entry, error) {
	lost, err := r.lossOf(path, file, block)
	if err != nil {
		return nil, err
	}
	return lost.gaps()
}

func unlessGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
