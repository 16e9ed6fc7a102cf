package logstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sync/errgroup"
)

const (
	parallelUploads = 4
	parallelDeletes = 8
)

// Own says that this process now owns the shard, and may upload under that epoch.
// What an earlier run left in the cache and the state does not list is removed.
func (f *Files) Own(epoch int64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.closed || f.options.Shard.Store == nil {
		return
	}
	f.owner = newOwner(epoch)
	f.folder.clearLeftovers()
	f.wakeUploads()
}

func (f *Files) wakeUploads() {
	select {
	case f.committed <- struct{}{}:
	default:
	}
}

// UploadNew makes one attempt to put into the store all that it lacks. Before
// [Files.Own] it does nothing.
func (f *Files) UploadNew(ctx context.Context) error {
	f.mu.Lock()
	o := f.owner
	due := f.where(func(e *entry) bool { return !e.inStore() && (e.local || e.origin != nil) })
	f.mu.Unlock()
	if o == nil {
		return nil
	}
	return f.upload(ctx, o, due)
}

func (f *Files) upload(ctx context.Context, o *owner, entries []*entry) error {
	return forEach(f.limit(parallelUploads), entries, func(e *entry) error {
		return f.exclusively(ctx, e.Name, func() error { return f.uploadOne(ctx, o, e) })
	})
}

func (f *Files) uploadOne(ctx context.Context, o *owner, e *entry) error {
	f.mu.Lock()
	due := f.isCurrent(e) && !e.inStore()
	// An object that has vanished gets its old key, which is what checkpoints list.
	object := e.object
	f.mu.Unlock()
	if !due {
		return nil
	}
	if object == nil {
		object = &storeSource{f.options.Shard, Stored{Name: e.Name, Size: e.Size, Epoch: o.epoch}}
	}
	err := f.withVerified(e, func(content io.ReaderAt) error {
		if err := object.shard.Store.Put(ctx, object.shard.Key(object.file), io.NewSectionReader(content, 0, e.Size)); err != nil {
			return fmt.Errorf("upload %s: %w", object.shard.address(object.file), err)
		}
		return nil
	})
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case err == nil:
		if e.object == nil {
			e.object = object
		}
		e.vanished = false
		o.usage.set(object.shard.Key(object.file), e.Size)
		f.counters.uploaded.Add(e.Size)
	case !f.isCurrent(e):
		return nil // it was released meanwhile
	case ctx.Err() == nil:
		f.counters.errors.Add(1)
	}
	return err
}

// withVerified calls use with a copy that has been checked against the name.
func (f *Files) withVerified(e *entry, use func(io.ReaderAt) error) error {
	local, localErr := f.openVerified(e)
	if localErr == nil {
		defer local.Close()
		return use(local)
	}
	f.mu.Lock()
	origin := originSource{e.Name, e.origin}
	object := e.object
	lost := f.lost(e.Name, localErr)
	f.mu.Unlock()
	switch {
	case origin.content != nil:
		if err := verify(origin, e.File); err != nil {
			return origin.explain(err)
		}
		return use(origin)
	case !isBadCopy(localErr) && !errors.Is(localErr, errNotLocal):
		return localErr
	case object != nil:
		return object.explain(ErrMissing)
	}
	return lost
}

// openVerified opens a local copy for the caller alone, once all of it has been checked.
func (f *Files) openVerified(e *entry) (*os.File, error) {
	f.mu.Lock()
	version := e.version
	file, err := f.openLocal(e)
	f.mu.Unlock()
	if err == nil {
		err = verify(file, e.File)
	}
	if err != nil {
		file.Close()
		f.condemn(e, version, err)
		return nil, err
	}
	return file, nil
}

// exclusively runs work once no other work of that name is under way.
func (f *Files) exclusively(ctx context.Context, name string, work func() error) error {
	done := make(chan struct{})
	f.mu.Lock()
	for f.busy[name] != nil {
		other := f.busy[name]
		f.mu.Unlock()
		select {
		case <-other:
		case <-ctx.Done():
			return ctx.Err()
		}
		f.mu.Lock()
	}
	f.busy[name] = done
	f.mu.Unlock()
	defer func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.busy, name)
		close(done)
	}()
	return work()
}

func (f *Files) limit(parallel int) int {
	if f.options.Serial {
		return 1
	}
	return parallel
}

// forEach works on some items at a time, and begins none after a failure. With a
// limit of 1 it starts no goroutine.
func forEach[T any](limit int, items []T, work func(T) error) error {
	if limit == 1 {
		for _, item := range items {
			if err := work(item); err != nil {
				return err
			}
		}
		return nil
	}
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(limit)
	for _, item := range items {
		group.Go(func() error {
			if failed.Err() != nil {
				return nil
			}
			return work(item)
		})
	}
	return group.Wait()
}
