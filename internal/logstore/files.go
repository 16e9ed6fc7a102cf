// Package logstore keeps an encoder's sealed files: in a temporary folder for a
// command, or in a local cache and a durable [Store] for a live shard.
//
// What always holds:
//
//   - A file is verified against its name before it is uploaded, so damage on the
//     local disk never reaches the store.
//   - A checkpoint lists only files that the store has. A crash can thus lose only
//     files that a recovery makes again, and so nothing local is ever synced.
//   - An object is deleted only as [Files.Collect] says.
//
// Nothing runs by itself. [Files.Maintain] drives the background work, and the
// simulation calls its parts one by one.
package logstore

import (
	"cmp"
	"context"
	"errors"
	"io"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/streamenc/streamenc/encoder"
)

// Options describes a live shard's files.
type Options struct {
	// Dir is state.dir. Shards and instances may share it.
	Dir   string
	Shard Shard
	// Log defaults to [slog.Default].
	Log *slog.Logger
	// Counters, if set, outlives these files and may be shared with others.
	Counters *Counters
	// Disk, if set, is shared with the instance's other shards.
	Disk *Disk

	// The rest is for tests and the simulation.

	// Serial keeps all work on the caller's goroutine, in a fixed order.
	Serial bool
	// Pause replaces the sleep between the attempts of a read. False gives up.
	Pause func(ctx context.Context, d time.Duration) bool
	// DiskLimit, unless it is 0, makes the disk seem full at that many bytes.
	DiskLimit int64
}

// Files implements [encoder.Files] for one encoder. Its methods may be called concurrently.
type Files struct {
	options Options
	// committed wakes the uploads.
	committed chan struct{}
	// warming is closed by StartWarming.
	warming      chan struct{}
	startWarming func()
	counters     *Counters
	// warned has when each warning was last logged.
	warned sync.Map

	// mu guards all below, and every entry. It is never held during a call to the store.
	mu      sync.Mutex
	ctx     context.Context
	closed  bool
	entries map[string]*entry
	folder  folder
	open    descriptors
	// reads counts the reads, to order the entries by their last.
	reads uint64
	// owner is nil until Own.
	owner *owner
	// busy has the names that are being uploaded or deleted. Each channel is closed when that ends.
	busy map[string]chan struct{}
}

// entry is a file that the encoder lists or that is pinned.
type entry struct {
	encoder.File
	listed bool
	pins   int

	// local means that the folder has it.
	local bool
	// version changes with the local copy, so that a late verdict on an old one is ignored.
	version int
	// descriptor is nil unless it is among Files.open.
	descriptor *os.File
	lastRead   uint64

	// origin is its copy within a snapshot, or nil.
	origin io.ReaderAt
	// object is its place in the store, or nil if it has never been there.
	object *storeSource
	// vanished means that the store has lost the object.
	vanished bool
}

func (e *entry) inStore() bool { return e.object != nil && !e.vanished }

// sources lists the other copies, nearest first.
func (e *entry) sources() []source {
	var sources []source
	if e.origin != nil {
		sources = append(sources, originSource{e.Name, e.origin})
	}
	if e.object != nil {
		sources = append(sources, *e.object)
	}
	return sources
}

var errClosed = errors.New("the state's files have been closed")

// Temp returns files in a private folder in TMPDIR, which is made for the first
// of them. A read that waits for a store ends with ctx.
func Temp(ctx context.Context) *Files { return newFiles(ctx, Options{}) }

// Open returns a shard's files, with the cache that an earlier run left, if no one
// else is using that. It does not touch the store.
func Open(ctx context.Context, options Options) (*Files, error) {
	if options.Dir == "" || options.Shard.Store == nil {
		return nil, errors.New("a shard's files need both a folder and a store")
	}
	f := newFiles(ctx, options)
	if err := f.folder.acquire(); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

func newFiles(ctx context.Context, options Options) *Files {
	if options.Log == nil {
		options.Log = slog.Default()
	}
	if options.Pause == nil {
		options.Pause = sleep
	}
	if options.Disk == nil {
		options.Disk = new(Disk)
	}
	f := &Files{
		options:   options,
		committed: make(chan struct{}, 1),
		warming:   make(chan struct{}),
		counters:  cmp.Or(options.Counters, new(Counters)),
		ctx:       ctx,
		entries:   map[string]*entry{},
		folder:    newFolder(options),
		busy:      map[string]chan struct{}{},
	}
	f.startWarming = sync.OnceFunc(func() { close(f.warming) })
	options.Disk.join(f)
	return f
}

// SetContext replaces the context that bounds the encoder's waits.
func (f *Files) SetContext(ctx context.Context) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.ctx = ctx
}

func (f *Files) context() context.Context {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.ctx
}

// FromStore says that the encoder lists these files, as its checkpoint did.
func (f *Files) FromStore(shard Shard, files []Stored) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, file := range files {
		f.list(encoder.File{Name: file.Name, Size: file.Size}).object = &storeSource{shard, file}
	}
}

// FromOrigin says that the encoder lists these files, and that a snapshot has
// them. That must stay open until [Files.Close].
func (f *Files) FromOrigin(files []encoder.File, content func(name string) io.ReaderAt) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, file := range files {
		f.list(file).origin = content(file.Name)
	}
}

// list notes that the encoder lists a file.
func (f *Files) list(file encoder.File) *entry {
	e := f.entry(file)
	e.listed = true
	return e
}

// entry finds or makes a file's entry.
func (f *Files) entry(file encoder.File) *entry {
	e := f.entries[file.Name]
	if e == nil {
		e = &entry{File: file, local: f.folder.claim(file)}
		f.entries[file.Name] = e
	}
	return e
}

// where returns the entries that pass a test, in order of name.
func (f *Files) where(test func(*entry) bool) []*entry {
	var found []*entry
	for e := range maps.Values(f.entries) {
		if test(e) {
			found = append(found, e)
		}
	}
	slices.SortFunc(found, func(a, b *entry) int { return strings.Compare(a.Name, b.Name) })
	return found
}

// isCurrent is false for an entry that has been dropped.
func (f *Files) isCurrent(e *entry) bool { return f.entries[e.Name] == e }

// Release implements [encoder.Files].
func (f *Files) Release(file encoder.File) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if e := f.entries[file.Name]; e != nil {
		e.listed = false
		f.dropIfUnused(e)
	}
}

// dropIfUnused forgets the file's object too. If the same content comes again it
// is uploaded again, since the old object may have been collected by then.
func (f *Files) dropIfUnused(e *entry) {
	if !e.listed && e.pins == 0 && f.isCurrent(e) {
		f.removeLocal(e)
		delete(f.entries, e.Name)
	}
}

func (f *Files) removeLocal(e *entry) {
	if e.local {
		f.forgetLocal(e)
		f.folder.remove(e.File)
	}
}

func (f *Files) forgetLocal(e *entry) {
	f.open.close(e)
	e.local = false
	e.version++
}

// Close removes a temporary folder. A shard's cache stays for the next [Open].
// It may be called again, and on nil.
func (f *Files) Close() error {
	if f == nil {
		return nil
	}
	f.options.Disk.leave(f)
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, e := range f.entries {
		f.forgetLocal(e)
	}
	clear(f.entries)
	f.folder.release()
	f.closed = true
	f.owner = nil
	return nil
}
