package logstore

import (
	"context"
	"sync"
	"time"
)

// warmEvery is how soon a local copy that was lost is fetched again.
const warmEvery = 10 * time.Second

// StartWarming lets [Files.Maintain] fill the cache. A new owner calls it after
// its first output, so that what it needs at once has the network to itself.
func (f *Files) StartWarming() { f.startWarming() }

// Maintain uploads, warms and tidies until ctx ends; see [Files.Tidy] for its
// arguments. It only logs failures: one that matters also fails a read or a save.
func (f *Files) Maintain(ctx context.Context, journalID string, grace time.Duration, confirm func(context.Context) error) {
	var tasks sync.WaitGroup
	tasks.Go(func() {
		f.repeat(ctx, time.Minute, f.committed, "cannot upload to the state's store; encoding goes on while the disk has room", f.UploadNew)
	})
	tasks.Go(func() {
		select {
		case <-f.warming:
			f.repeat(ctx, warmEvery, nil, "cannot fill the cache of state files; reading them from the store meanwhile", f.Warm)
		case <-ctx.Done():
		}
	})
	every := min(max(grace/4, 100*time.Millisecond), 5*time.Minute)
	f.repeat(ctx, every, nil, "cannot tidy the state's store", func(ctx context.Context) error {
		return f.Tidy(ctx, journalID, time.Now(), grace, confirm)
	})
	tasks.Wait()
}

// repeat runs a task at an interval and when woken, and after a failure with back-off.
func (f *Files) repeat(ctx context.Context, every time.Duration, wake <-chan struct{}, warning string, task func(context.Context) error) {
	failures := 0
	for {
		err := task(ctx)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			f.logSeldom(warning, err)
		}
		if err != nil && !IsFinal(err) {
			sleep(ctx, backoff(failures))
			failures++
			continue
		}
		failures = 0
		select {
		case <-ctx.Done():
			return
		case <-wake:
		case <-time.After(every):
		}
	}
}
