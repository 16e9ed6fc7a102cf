package session

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/logstore"
	"github.com/streamenc/streamenc/internal/reference"
	"github.com/streamenc/streamenc/pipeline/internal/replica"
	"github.com/streamenc/streamenc/pipeline/kafka"
	"github.com/streamenc/streamenc/pipeline/seed"
	"github.com/streamenc/streamenc/pipeline/step"
	"github.com/streamenc/streamenc/statestore"
)

// What the schedules with files must meet, beside the faults that are named where they are caused.
const (
	filesSealed    = "files: a page of rows is in the store"
	filesMerged    = "files: a merged run of ids is in the store"
	filesExpired   = "files: expired rows collected"
	filesInherited = "files: an earlier owner's collected"
	filesFetched   = "files: read from the store"
	filesAdded     = "files: state added to a running pipeline"
	filesInSeed    = "files: a seed has some"
	filesLost      = "files: a session ended for a lost file"
	filesFull      = "files: a run stopped for a full disk"
	filesSpared    = "files: a zombie collected beside a successor's uploads"
	filesOutlived  = "files: a zombie collected after a successor's checkpoint"
)

var simFileCases = []string{
	filesSealed, filesMerged, filesExpired, filesInherited, filesFetched, filesAdded, filesInSeed, filesLost, filesFull, filesSpared, filesOutlived, standbyWithFiles,
	"disk: lost", "disk: a file damaged", "disk: a file cut short", "disk: a file deleted", "disk: inherited",
	"store: down", "store: an object lost", "store: an upload's answer lost", "store: a read waited", "a takeover amid a collection", "a collection amid a takeover",
	"the disk is full; dropping cached files, which are then read from the store, more slowly",
}

// simMergeScale gives one shard enough ids at a time for four files of them to be merged.
const simMergeScale = 100

// simDisk is an instance's state.dir. One owner uses it at a time.
type simDisk struct {
	path  string
	shard int
}

// stateSection has files of a single page.
func (w *simWorld) stateSection() simObject {
	return simObject{"dir": "/cache", "store": "/store", "keep_rows": 0, "file_rows": 512, "snapshots": w.snapshotSection()}.
		with("grace", reference.Pick(w.Generator, time.Millisecond, time.Millisecond, time.Minute))
}

// actOnFiles is a turn of some owner's background work, or of a fault.
func (w *simWorld) actOnFiles() {
	switch n := w.IntN(200); {
	case !w.hasState && n < 4 && !slices.Contains(w.applied, false):
		w.addState()
	case n < 14:
		w.harmFiles()
	case n < 22:
		w.store.down = false
	default:
		reference.Pick(w.Generator, w.owners...).keepUp()
	}
}

// varyFiles may give a takeover a small disk, and leave the owners before it stalled.
func (w *simWorld) varyFiles(shard int, how *simTakeover) {
	if how.disk == nil && w.Chance(0.25) {
		how.diskLimit = 3_000 + w.Int64N(30_000)
	}
	for _, o := range w.owners {
		if o.shard == shard && !o.isZombie() && w.Chance(0.7) {
			o.stalledFor = w.IntN(200)
		}
	}
}

// stall is a turn of an owner whose commits hang, so that it does not learn of its successor.
func (o *simOwner) stall() {
	o.stalledFor--
	if o.Chance(0.1) {
		o.save(-1)
	}
}

// tidyMeanwhile is a takeover so slow that the last owner's checkpoint lands, and its grace passes.
func (w *simWorld) tidyMeanwhile(shard int) {
	for _, o := range slices.Clone(w.owners) {
		if o.shard == shard && o.upkeep.files != nil && w.Chance(0.3) {
			w.inject("a collection amid a takeover")
			o.save(-1)
			o.backUp()
			_ = o.collectAll() // it may be fenced, and the store down
		}
	}
}

func (w *simWorld) addState() {
	if w.committedClock() != nil && w.produced > len(w.records)/4 {
		w.inject(filesAdded)
		w.hasState = true
		w.config = w.newConfig(w.config.spec)
		clear(w.applied)
	}
}

// pickDisk returns the disk of an instance that has stopped, or an empty one.
func (w *simWorld) pickDisk(shard int) *simDisk {
	at := slices.IndexFunc(w.idleDisks, func(d *simDisk) bool { return d.shard == shard })
	if at < 0 || w.Chance(0.3) {
		return &simDisk{w.t.TempDir(), shard}
	}
	w.count("disk: inherited")
	disk := w.idleDisks[at]
	w.idleDisks = slices.Delete(w.idleDisks, at, at+1)
	return disk
}

func (o *simOwner) freeDisk() {
	if o.disk != nil {
		o.idleDisks = append(o.idleDisks, o.disk)
	}
}

// useFiles gives a takeover its disk and the store.
func (o *simOwner) useFiles(shard *replica.Shard, how simTakeover) {
	if o.disk = how.disk; o.disk == nil {
		o.disk = o.pickDisk(o.shard)
	}
	o.diskLimit = how.diskLimit
	store := o.store.shard(o.shard, o.disk)
	o.store.users[o.disk] = o
	shard.FileStore = func(context.Context) (logstore.Shard, error) { return store, nil }
	shard.OpenFiles = func(ctx context.Context) (*logstore.Files, error) {
		files, err := logstore.Open(ctx, logstore.Options{
			Dir: o.disk.path, Shard: store, Log: shard.Logger, Serial: true, Pause: o.awaitStore, DiskLimit: o.diskLimit,
		})
		o.t.Cleanup(func() { _ = files.Close() })
		return files, err
	}
}

// useTemporaryFiles is for a job beside the owners.
func (w *simWorld) useTemporaryFiles(shard *replica.Shard) {
	shard.FileStore = func(context.Context) (logstore.Shard, error) { return w.store.shard(shard.Index, nil), nil }
	shard.OpenFiles = func(ctx context.Context) (*logstore.Files, error) { return logstore.Temp(ctx), nil }
}

// awaitStore lets the outage pass that a read has met.
func (w *simWorld) awaitStore(_ context.Context, pause time.Duration) bool {
	w.count("store: a read waited")
	w.kafka.now = w.kafka.now.Add(pause)
	w.store.down = w.store.down && w.Chance(0.5)
	return true
}

// endedByFiles reports whether a fault of its files is a good reason for an owner's end.
func (o *simOwner) endedByFiles(err error) bool {
	switch {
	case errors.Is(err, logstore.ErrFull) && o.diskLimit > 0:
		o.count(filesFull)
	case errors.Is(err, logstore.ErrLost) && kafka.IsTransient(err), errors.Is(err, logstore.ErrMissing) && kafka.IsTransient(err):
		o.count(filesLost)
	default:
		return false
	}
	return true
}

func (o *simOwner) maintain(u upkeep) {
	u.files.SetContext(o.work)
	o.upkeep = u
}

// keepUp runs one part of the work that an owner does in the background.
func (o *simOwner) keepUp() {
	var err error
	switch n := o.IntN(10); {
	case o.upkeep.files == nil:
	case n < 4:
		err = o.upkeep.files.UploadNew(o.work)
	case n < 5:
		err = o.upkeep.files.Warm(o.work)
	default:
		err = o.collect(o.Chance(0.2))
	}
	if err != nil {
		o.note("owner %d keeps its files up: %v", o.writer.producer, err)
	}
}

// collect may stall, after Redis has confirmed it, for as long as a takeover lasts.
func (o *simOwner) collect(stalls bool) error {
	o.superseded = o.redis.epoch(o.shard) > epochText(o.session.saver.epoch)
	switch {
	case o.superseded:
		o.count(filesOutlived)
	case o.store.hasUploadsAfter(o):
		o.count(filesSpared)
	}
	return o.upkeep.files.Collect(o.work, o.kafka.now, o.upkeep.grace, func(ctx context.Context) error {
		err := o.upkeep.confirm(ctx)
		if err == nil && stalls && !o.isZombie() {
			o.inject("a takeover amid a collection")
			// The takeover may have this owner collect again, which says nothing of this collection.
			superseded := o.superseded
			o.restart(o.shard)
			o.superseded = superseded
		}
		return err
	})
}

// collectAll lets the grace of all that is unlisted pass.
func (o *simOwner) collectAll() error {
	err := o.collect(false)
	o.kafka.now = o.kafka.now.Add(o.upkeep.grace)
	return errors.Join(err, o.collect(false))
}

func (w *simWorld) harmFiles() {
	switch n := w.IntN(20); {
	case n < 3:
		w.inject("store: down")
		w.store.down = true
	case n < 6 && !w.hasLostInput():
		w.store.loseOne()
	default:
		disks := slices.Clone(w.idleDisks)
		for _, o := range w.owners {
			if o.disk != nil {
				disks = append(disks, o.disk, o.disk, o.disk)
			}
		}
		for _, s := range w.standbys {
			if s.disk != nil {
				disks = append(disks, s.disk)
			}
		}
		if len(disks) > 0 {
			w.harmDisk(reference.Pick(w.Generator, disks...))
		}
	}
}

func (w *simWorld) harmDisk(disk *simDisk) {
	paths := disk.files()
	if len(paths) == 0 {
		return
	}
	path := reference.Pick(w.Generator, paths...)
	switch w.inject(reference.Pick(w.Generator, "disk: lost", "disk: a file damaged", "disk: a file cut short", "disk: a file deleted")) {
	case "disk: lost":
		// A file that is open would outlive its name.
		for _, path := range paths {
			w.must(os.Truncate(path, 0))
		}
		w.must(os.RemoveAll(disk.path))
	case "disk: a file deleted":
		w.must(os.Remove(path))
	case "disk: a file cut short":
		w.must(os.Truncate(path, w.Int64N(100)))
	default:
		content, err := os.ReadFile(path)
		w.must(err)
		if len(content) > 0 {
			content[w.IntN(len(content))] ^= 1 << w.IntN(8)
		}
		w.must(os.WriteFile(path, content, 0o600))
	}
}

// files leaves out those that are being written, whose names are random.
func (d *simDisk) files() (paths []string) {
	_ = filepath.WalkDir(d.path, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && len(entry.Name()) == 32 {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

// sealed returns a seed's state as a config with a state section makes it.
func (w *simWorld) sealed(whole statestore.Source) statestore.Source {
	state, err := seed.Load(w.ctx, whole)
	w.must(err)
	files := logstore.Temp(w.ctx)
	w.t.Cleanup(func() { _ = files.Close() })
	meta, sealing := state.Meta, encoder.Sealing{FileRows: 512}
	var packed statestore.Source
	if meta.Until != nil {
		state.Encoder.UseFiles(files)
		w.must(state.Encoder.StartSealing(sealing))
		packed, err = seed.History(state.Encoder, *meta.Until, meta.Partitions)
	} else {
		machine, resumeErr := step.Resume(w.ctx, state, step.Options{Formats: w.formats, Files: files, Sealing: sealing})
		w.must(resumeErr)
		packed, err = machine.CaptureAll().Pack(meta.Journal, meta.NextAt)
	}
	w.must(err)
	if files.Stats().Files > 0 {
		w.count(filesInSeed)
	}
	return statestore.WithContents(packed, seed.ContentsOf(files))
}

// checkTidy has a shard's last owner collect, which must leave just what the checkpoint and the snapshots list.
func (o *simOwner) checkTidy() {
	if o.upkeep.files == nil {
		return
	}
	// A snapshot that is under way holds files too.
	for snapshots := o.session.snapshots; snapshots != nil && snapshots.busy; {
		snapshots.every = time.Hour
		o.proceed()
	}
	o.must(o.collectAll())
	has := o.store.keys(o.shard)
	// A snapshot may have lost an object.
	kept := slices.DeleteFunc(o.keysInSnapshots(o.shard), func(key string) bool { return o.store.uploads[key].lost && !slices.Contains(has, key) })
	listed := slices.Compact(slices.Sorted(slices.Values(append(kept, o.listedKeys(o.shard)...))))
	if !slices.Equal(has, listed) {
		o.t.Fatalf("shard %d leaves %q in the store, and its checkpoint and snapshots list %q", o.shard, has, listed)
	}
}
