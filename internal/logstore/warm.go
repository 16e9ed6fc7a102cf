package logstore

import (
	"cmp"
	"context"
	"errors"
	"slices"
)

const (
	parallelDownloads = 2
	// warmBatch is how many files are fetched before their order is worked out again.
	warmBatch = 64
)

// Warm makes one attempt to fetch all that the folder lacks and has room for.
// The files that were read last come first.
func (f *Files) Warm(ctx context.Context) error {
	tried := map[*entry]bool{}
	var final error
	for {
		batch := f.coldest(tried)
		if len(batch) == 0 {
			return final
		}
		err := forEach(f.limit(parallelDownloads), batch, func(e *entry) error {
			err := f.warmOne(ctx, e)
			f.mu.Lock()
			defer f.mu.Unlock()
			tried[e] = true
			// One bad file must not keep the others cold.
			if IsFinal(err) {
				final = err
				return nil
			}
			return err
		})
		if err != nil {
			return err
		}
	}
}

func (f *Files) coldest(tried map[*entry]bool) []*entry {
	f.mu.Lock()
	room := f.roomToWarm()
	cold := f.where(func(e *entry) bool { return !tried[e] && e.isCold() && e.Size <= room })
	slices.SortStableFunc(cold, func(a, b *entry) int { return cmp.Compare(b.lastRead, a.lastRead) })
	f.mu.Unlock()
	return cold[:min(len(cold), warmBatch)]
}

func (e *entry) isCold() bool { return e.listed && !e.local && (e.inStore() || e.origin != nil) }

func (f *Files) warmOne(ctx context.Context, e *entry) error {
	f.mu.Lock()
	wanted := e.isCold() && e.Size <= f.roomToWarm()
	sources := e.sources()
	f.mu.Unlock()
	if !wanted {
		return nil
	}
	var err error
	for _, from := range sources {
		err = f.download(ctx, e, from)
		if err == nil || isDiskFull(err) {
			return nil
		}
	}
	if ctx.Err() == nil {
		f.counters.errors.Add(1)
	}
	return err
}

func (f *Files) download(ctx context.Context, e *entry, from source) error {
	w, err := f.begin()
	if err != nil {
		return err
	}
	defer w.Abort()
	body, err := from.open(ctx, 0, e.Size)
	if err != nil {
		return from.explain(err)
	}
	defer body.Close()
	err = copyVerified(w, body, e.File)
	f.countFetch(from, w.size)
	if err != nil {
		return from.explain(errors.Join(err, ctx.Err()))
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if e.local || !f.isCurrent(e) {
		return nil
	}
	if err := w.becomeLocal(e); !errors.Is(err, ErrLost) {
		return err
	}
	return nil // the store still has it, for the next pass
}
