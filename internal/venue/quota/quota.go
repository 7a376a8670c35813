// Package quota keeps all the REST calls to one venue within its limits.
//
// Every window slides, the day included, because a venue does not say when its
// own counters reset. Nor is it known when a call reaches the venue, so a call
// counts from before it is sent until a whole window after it has returned.
package quota

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

const (
	day = 24 * time.Hour

	// margin lengthens each window, for a call that was given up on and still
	// arrives, and for a venue whose clock runs slow.
	margin = 100 * time.Millisecond

	pauseSuffix = ".pause" // after Options.File
)

// Limits are numbers of calls. In Options, 0 means no limit.
type Limits struct {
	PerSecond, PerMinute, PerDay int
}

// ErrSpent means that no call is left for today.
var ErrSpent = errors.New("the day's REST quota is spent")

// Exceeded is a reply that there were too many calls, from the venue or its firewall.
type Exceeded struct {
	Message    string        // the venue's own
	RetryAfter time.Duration // 0 if it did not say
	Breach     bool          // the venue counts it towards locking the user out
}

func (e *Exceeded) Error() string { return "rate limit: " + e.Message }

// Options configure a Budget.
type Options struct {
	Limits Limits
	File   string           // where calls are noted, for other processes and the next run; "" for nowhere
	Now    func() time.Time // the wall clock; time.Now if nil
}

// Budget admits calls. All methods may run concurrently.
type Budget struct {
	limits Limits
	now    func() time.Time
	turn   chan struct{} // a lock that callers queue for in order of arrival

	behindPolls chan struct{} // a like one that all but polls queue for first, so that polls overtake them

	mu       sync.Mutex
	today    ledger
	running  int
	returned []time.Time // within the last minute, oldest first, on the monotonic clock
	pause    pause
	polledAt time.Time
	bulkAt   time.Time // when the latest bulk call began
}

// Open returns a Budget that counts the calls already noted in o.File, and
// carries on with a pause that an earlier run began.
func Open(o Options) (*Budget, error) {
	b := &Budget{
		limits: o.Limits, now: o.Now, today: ledger{path: o.File},
		turn: make(chan struct{}, 1), behindPolls: make(chan struct{}, 1),
	}
	if b.now == nil {
		b.now = time.Now
	}
	if o.File == "" {
		return b, nil
	}
	if _, err := loadPause(o.File+pauseSuffix, b.now()); err != nil {
		return nil, fmt.Errorf("cannot read the pause of REST calls: %w; delete %s", err, o.File+pauseSuffix)
	}
	if err := b.readOthers(); err != nil {
		return nil, fmt.Errorf("cannot read the count of REST calls: %w", err)
	}
	return b, nil
}

// Do waits until the limits allow one more call, and makes it. It fails at once
// with ErrSpent, and with an *Exceeded if a pause outlasts ctx's deadline. If
// call returns an *Exceeded, all callers are paused.
func (b *Budget) Do(ctx context.Context, call func() error) (err error) {
	if err := b.admit(ctx); err != nil {
		return err
	}
	defer func() { b.finish(err) }()
	return call()
}

func (b *Budget) admit(ctx context.Context) error {
	if deadline, ok := ctx.Deadline(); ok {
		if pause := b.Paused(); pause > max(0, time.Until(deadline)) {
			return &Exceeded{Message: "calls are paused for " + pause.Round(time.Second).String(), RetryAfter: pause}
		}
	}
	if !isPoll(ctx) {
		select {
		case b.behindPolls <- struct{}{}:
			defer func() { <-b.behindPolls }()
			b.yieldToPolls(ctx)
		case <-ctx.Done():
		}
	}
	select {
	case b.turn <- struct{}{}:
		defer func() { <-b.turn }()
	case <-ctx.Done():
	}
	for ctx.Err() == nil {
		wait, err := b.try(ctx)
		if err != nil || wait <= 0 {
			return err
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// try counts and saves one call, or says how long to wait before trying again. It
// uses the disk without mu, so that nobody who asks what is left waits for that.
func (b *Budget) try(ctx context.Context) (time.Duration, error) {
	unlock := b.lockFile(ctx)
	defer unlock()
	_ = b.readOthers() // save warns of a failing disk
	if !isBulk(ctx) {
		b.noteWanted()
	}
	wait, err := b.take(ctx, isBulk(ctx) && b.wantedLately())
	if err == nil && wait <= 0 {
		b.today.save()
	}
	return wait, err
}

func (b *Budget) take(ctx context.Context, othersWant bool) (time.Duration, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if isPoll(ctx) {
		b.polledAt = time.Now()
	}
	if b.limits.PerDay > 0 && b.leftToday() == 0 {
		return 0, ErrSpent
	}
	wait := max(time.Until(b.pause.until), b.wait(time.Second, b.limits.PerSecond), b.wait(time.Minute, b.limits.PerMinute))
	if isBulk(ctx) {
		longer, err := b.bulkWait(othersWant)
		if err != nil {
			return 0, err
		}
		wait = max(wait, longer)
	}
	if wait > 0 {
		return wait, nil
	}
	if isBulk(ctx) {
		b.bulkAt = time.Now()
	}
	b.running++
	b.today.note(b.now())
	return 0, nil
}

func (b *Budget) wait(window time.Duration, limit int) time.Duration {
	recent := b.within(window)
	switch room := limit - b.running; {
	case limit == 0 || len(recent) < room:
		return 0
	case room <= 0:
		return window
	default:
		return time.Until(recent[len(recent)-room].Add(window + margin))
	}
}

// within returns the calls that have returned and still count against a window.
func (b *Budget) within(window time.Duration) []time.Time {
	first, _ := slices.BinarySearchFunc(b.returned, time.Now().Add(1-window-margin), time.Time.Compare)
	return b.returned[first:]
}

func (b *Budget) finish(err error) {
	if begun, ok := b.release(err); ok && b.today.path != "" {
		begun.save(b.today.path+pauseSuffix, b.now())
	}
}

// release notes that a call has returned, and returns the pause if it began one.
func (b *Budget) release(err error) (pause, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.running--
	b.returned = append(b.within(time.Minute), time.Now())
	slices.SortFunc(b.returned, time.Time.Compare) // another process's call may be yet to arrive
	if time.Now().Before(b.pause.until) {
		return pause{}, false // this call began before the pause, so it tells nothing new
	}
	exceeded, ok := errors.AsType[*Exceeded](err)
	if ok {
		b.pause.begin(exceeded)
	}
	return b.pause, ok
}

// Limits returns the limits that the Budget was opened with.
func (b *Budget) Limits() Limits { return b.limits }

// Left returns how many more calls each limit allows just now.
func (b *Budget) Left() Limits {
	b.mu.Lock()
	defer b.mu.Unlock()
	return Limits{
		PerSecond: max(0, b.limits.PerSecond-b.running-len(b.within(time.Second))),
		PerMinute: max(0, b.limits.PerMinute-b.running-len(b.within(time.Minute))),
		PerDay:    b.leftToday(),
	}
}

func (b *Budget) leftToday() int {
	return max(0, b.limits.PerDay-len(b.today.since(b.now().Add(-day))))
}

// Paused returns how much longer calls are held back after an *Exceeded.
func (b *Budget) Paused() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	return max(0, time.Until(b.pause.until))
}

// Pace returns the shortest steady interval between calls that can be kept up
// for span while leaving reserve of the day's calls. It counts on yesterday's
// calls leaving the window meanwhile. It is false if no call can be spared now.
func (b *Budget) Pace(span time.Duration, reserve int) (time.Duration, bool) {
	if b.limits.PerDay == 0 {
		return 0, true
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	spare := b.leftToday() - reserve
	if spare <= 0 {
		return 0, false
	}
	var interval time.Duration
	yesterday := b.now().Add(-day)
	for _, began := range b.today.since(yesterday) {
		freed := time.UnixMilli(began).Sub(yesterday)
		if freed >= span {
			break
		}
		interval = max(interval, freed/time.Duration(spare))
		spare++
	}
	return max(interval, span/time.Duration(spare)), true
}
