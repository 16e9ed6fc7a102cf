package logstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/streamenc/streamenc/encoder"
)

// errNotLocal means that the folder is known not to have a file.
var errNotLocal = errors.New("the folder no longer has it")

// Read implements [encoder.Files]. What the folder lacks or has damaged is fetched
// by range. While the store is down it waits, until the context ends.
func (f *Files) Read(file encoder.File, offset int64, into []byte, sound func() bool) error {
	if offset < 0 || offset+int64(len(into)) > file.Size {
		return fmt.Errorf("the file %s has %d bytes, so not %d at %d", file.Name, file.Size, len(into), offset)
	}
	e, localErr := f.readLocal(file, offset, into, sound)
	if localErr == nil || e == nil {
		return localErr
	}
	return f.fetch(f.context(), e, localErr, func(ctx context.Context, from source) error {
		if err := readRange(ctx, from, offset, into); err != nil {
			return err
		}
		f.countFetch(from, int64(len(into)))
		if !sound() {
			return ErrDamaged
		}
		return nil
	})
}

// readLocal returns no entry if the file is unknown.
func (f *Files) readLocal(file encoder.File, offset int64, into []byte, sound func() bool) (*entry, error) {
	for {
		f.mu.Lock()
		e, err := f.find(file)
		if err != nil {
			f.mu.Unlock()
			return nil, err
		}
		f.touch(e)
		version := e.version
		descriptor, err := f.descriptorOf(e)
		f.mu.Unlock()
		if err == nil {
			_, err = descriptor.ReadAt(into, offset)
		}
		if errors.Is(err, os.ErrClosed) {
			continue // it was evicted just now
		}
		if err == nil && !sound() {
			err = ErrDamaged
		}
		if err != nil {
			f.condemn(e, version, err)
		}
		return e, err
	}
}

func (f *Files) find(file encoder.File) (*entry, error) {
	e := f.entries[file.Name]
	switch {
	case f.closed:
		return nil, errClosed
	case e == nil:
		return nil, fmt.Errorf("the file %s is not among the state's files", file.Name)
	}
	return e, nil
}

func (f *Files) touch(e *entry) {
	f.reads++
	e.lastRead = f.reads
}

func (f *Files) descriptorOf(e *entry) (*os.File, error) {
	if e.descriptor == nil {
		file, err := f.openLocal(e)
		if err != nil {
			return nil, err
		}
		f.open.add(e, file)
	}
	return e.descriptor, nil
}

func (f *Files) openLocal(e *entry) (*os.File, error) {
	if !e.local {
		return nil, errNotLocal
	}
	return f.folder.root.Open(e.Name)
}

// isBadCopy tells a file's own fault from one such as too many open files.
func isBadCopy(err error) bool {
	return errors.Is(err, ErrDamaged) || errors.Is(err, io.EOF) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.EIO)
}

// condemn deletes a local copy that has failed, so that it is fetched again.
func (f *Files) condemn(e *entry, version int, cause error) {
	if !isBadCopy(cause) {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if e.local && e.version == version {
		f.removeLocal(e)
		f.warn("a local state file is damaged or gone; using another copy if there is one", fmt.Errorf("%s in %s: %w", e.Name, f.folder.place(), cause))
	}
}

// lost is the error of a file that has no other copy than the local one, which failed.
func (f *Files) lost(name string, cause error) error {
	cure := "check that disk; a restart makes the file again from the checkpoint and the journal"
	if f.folder.isTemporary() {
		cure = "check that disk and that nothing cleans it, and run the command again"
	}
	// The cause is not wrapped, as ErrDamaged would blame the store.
	return fmt.Errorf("the state's file %s in %s: %w (%s); %s", name, f.folder.place(), ErrLost, cause.Error(), cure)
}

// fetch tries a file's other copies in turn.
func (f *Files) fetch(ctx context.Context, e *entry, localErr error, read func(context.Context, source) error) error {
	f.mu.Lock()
	sources := e.sources()
	err := f.lost(e.Name, localErr)
	f.mu.Unlock()
	for _, from := range sources {
		err = f.persist(ctx, from, read)
		if !IsFinal(err) {
			break
		}
	}
	return err
}

// persist repeats a read until it succeeds or its failure is final.
func (f *Files) persist(ctx context.Context, from source, read func(context.Context, source) error) error {
	// Bytes can also be damaged on their way.
	const damagedReplies = 3
	damaged := 0
	for attempt := 0; ; attempt++ {
		err := read(ctx, from)
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		err = from.explain(err)
		if errors.Is(err, ErrDamaged) {
			damaged++
			if damaged < damagedReplies {
				continue
			}
		}
		if IsFinal(err) {
			f.counters.errors.Add(1)
			return err
		}
		f.warn("cannot read from the state's store; waiting for it", err)
		if !f.options.Pause(ctx, backoff(attempt)) {
			return errors.Join(ctx.Err(), err)
		}
	}
}

func backoff(attempt int) time.Duration {
	return min(50*time.Millisecond<<min(attempt, 10), 5*time.Second)
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
