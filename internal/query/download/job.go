package download

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/tickmux/tickmux/internal/feed"
	"github.com/tickmux/tickmux/internal/india/calendar"
	"github.com/tickmux/tickmux/internal/query"
	"github.com/tickmux/tickmux/internal/store"
	"github.com/tickmux/tickmux/market"
)

const (
	// A commit rewrites the files of its dates, so it gets a fifth of the time at most.
	commitEvery = 2 * time.Second
	commitShare = 5

	// failuresMax calls that fail in a row show that the broker is down.
	failuresMax = 3
)

var errDown = errors.New("not asked for, since the calls before it failed")

// job is the downloading from one broker.
type job struct {
	Options
	broker *query.Broker
	tasks  []*task

	tx       *store.Import
	asked    ledger
	commitAt time.Time
}

// task is one period of a job.
type task struct {
	*Result
	schedule *calendar.Schedule
	days     span // those of the period that are over
	hasOlder bool // the broker has given a candle of an earlier day than the one in hand
}

// run returns only the errors that no other broker would avoid. The rest are the tasks'.
func (j *job) run(ctx context.Context) (err error) {
	if err := j.begin(); err != nil {
		return err
	}
	defer func() {
		if j.tx != nil {
			err = errors.Join(err, j.tx.Close())
		}
	}()
	j.commitAt = time.Now().Add(commitEvery)

	var pages []page
	for _, t := range j.tasks {
		t.schedule, t.Err = j.broker.Lookup(ctx, t.Symbol)
		if t.Err == nil {
			pages = append(pages, j.plan(t)...)
		}
	}
	// By date rather than by symbol, so that a commit touches few files.
	slices.SortStableFunc(pages, func(a, b page) int { return cmp.Compare(a.From, b.From) })
	if err := j.fetchAll(ctx, pages); err != nil {
		return err
	}
	if err := j.commit(ctx); err != nil {
		return err
	}
	for _, t := range j.tasks {
		if t.Err == nil {
			t.Err = j.sumUp(ctx, t)
		}
	}
	return ctx.Err()
}

func (j *job) fetchAll(ctx context.Context, pages []page) error {
	var outage error
	failures := 0
	for i, p := range pages {
		p.Err = cmp.Or(p.Err, outage)
		if p.Err != nil {
			continue
		}
		j.Progress(i, len(pages))
		reach := j.reach(p)
		candles, err := j.broker.Candles(ctx, p.Symbol, p.Timeframe, reach.From, reach.To)
		p.Err = err
		if err == nil || errors.Is(err, feed.ErrNoCandles) {
			failures = 0
		} else {
			failures++
		}
		if query.IsAccountWide(err) || ctx.Err() != nil {
			outage = cmp.Or(err, ctx.Err())
		} else if failures == failuresMax {
			outage = errDown
		}
		if err != nil {
			continue
		}
		// A call is spent, so its answer is kept even if ctx has just ended.
		if err := j.take(context.WithoutCancel(ctx), p, candles); err != nil {
			return err
		}
		if time.Now().After(j.commitAt) {
			if err := j.commit(ctx); err != nil {
				return err
			}
		}
	}
	j.Progress(len(pages), len(pages))
	return nil
}

func (j *job) begin() (err error) {
	j.tx, err = store.BeginImport(j.DataDir, store.Downloaded.Of(j.broker.Name()), store.Options{Log: j.Log})
	if err != nil {
		return err
	}
	j.asked, err = loadLedger(j.tx.NotePath(ledgerName))
	if err != nil {
		err = errors.Join(err, j.tx.Close())
		j.tx = nil
	}
	return err
}

// commit stores the candles before the ledger, so that a kill between them costs only calls.
func (j *job) commit(ctx context.Context) error {
	start := time.Now()
	if _, _, err := j.tx.Commit(context.WithoutCancel(ctx)); err != nil {
		return err
	}
	if err := j.asked.save(j.tx.NotePath(ledgerName)); err != nil {
		return err
	}
	if err := j.tx.Close(); err != nil {
		return err
	}
	j.commitAt = time.Now().Add(max(commitEvery, commitShare*time.Since(start)))
	return j.begin()
}

// sumUp notes what the store now has of a task's days.
func (j *job) sumUp(ctx context.Context, t *task) error {
	opening := t.schedule.NextOpen(t.days.From)
	for e, err := range j.tx.Stored().Read(ctx, t.Symbol, t.Timeframe, t.days.From, t.days.To) {
		if err != nil {
			return err
		}
		t.Oldest = t.schedule.Day(e.Start).Start
		t.Cut = opening < t.Oldest || e.Reason == market.GapUnsubscribed
		return nil
	}
	if opening < min(t.days.To, t.schedule.Day(market.TimeOf(time.Now())).Start) {
		return ErrNone
	}
	return nil
}
