package logstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// deletesPerConfirmation keeps each deletion close to a confirmation of the epoch.
const deletesPerConfirmation = 64

// owner is what one epoch knows of the store. It is guarded by Files.mu.
type owner struct {
	epoch int64
	// hasSaved is false while the checkpoint is still a predecessor's.
	hasSaved bool
	// hasSurveyed means that the inherited files were looked for after the epoch was claimed.
	hasSurveyed bool
	// listed has what the checkpoint lists, or may: a save that failed can have landed.
	listed map[Stored]bool
	// snapshots is the store's at the last collection, and inSnapshots what they list.
	snapshots   []*Snapshot
	inSnapshots map[Stored]bool
	// drafted has what the snapshot that is being taken holds.
	drafted map[Stored]bool
	// unlistedSince has when each object was first seen with nothing to need it.
	// A new owner begins again, as it cannot know what was listed a moment ago.
	unlistedSince map[Stored]time.Time
	usage         usage
}

func newOwner(epoch int64) *owner {
	return &owner{epoch: epoch, listed: map[Stored]bool{}, drafted: map[Stored]bool{}, unlistedSince: map[Stored]time.Time{}, usage: newUsage()}
}

func (o *owner) mayList(files map[Stored]bool) {
	for file := range files {
		o.listed[file] = true
		delete(o.unlistedSince, file)
	}
}

func (o *owner) saved(files map[Stored]bool) {
	o.listed = files
	o.hasSaved = true
}

// garbage is an object that nothing needs.
type garbage struct {
	key  string
	file Stored
}

// Collect lists the store once. It uploads again what has vanished from there, and
// deletes each object for which all of this holds:
//
//   - its epoch is not above ours, so it is not a successor's upload;
//   - neither the state, our checkpoint nor a snapshot has listed it in any call of the
//     last grace, so a reader that began with an older checkpoint has had its time;
//   - confirm, which asks Redis whether the epoch is still ours, has just returned nil.
//
// That covers what dead owners uploaded, or began to, and never listed.
func (f *Files) Collect(ctx context.Context, now time.Time, grace time.Duration, confirm func(context.Context) error) error {
	f.mu.Lock()
	o := f.owner
	f.mu.Unlock()
	if o == nil {
		return nil
	}
	objects, vanished, err := f.survey(ctx, o)
	if err != nil {
		return err
	}
	repairErr := f.upload(ctx, o, vanished)
	if err := f.spareSnapshots(ctx, o); err != nil {
		return errors.Join(repairErr, err)
	}
	for batch := range slices.Chunk(f.findGarbage(o, objects, now, grace), deletesPerConfirmation) {
		if err := confirm(ctx); err != nil {
			return errors.Join(repairErr, fmt.Errorf("confirm the shard's ownership before deleting its old files: %w", err))
		}
		if err := forEach(f.limit(parallelDeletes), batch, func(g garbage) error { return f.delete(ctx, o, g) }); err != nil {
			f.counters.errors.Add(1)
			return errors.Join(repairErr, err)
		}
	}
	return repairErr
}

// survey lists the store, and marks the entries whose objects it has lost.
func (f *Files) survey(ctx context.Context, o *owner) (objects []Object, vanished []*entry, err error) {
	// One at a time, or an older listing could undo the marks of a newer.
	err = f.exclusively(ctx, "the listing", func() error {
		f.mu.Lock()
		// One that is uploaded during the listing may be left out of it.
		expected := f.where(func(e *entry) bool { return e.object != nil })
		o.usage.beginListing()
		f.mu.Unlock()
		objects, err = f.options.Shard.list(ctx)
		if err != nil {
			f.counters.errors.Add(1)
			return err
		}
		f.measure(o, objects)
		vanished = f.findVanished(expected, objects)
		return nil
	})
	return objects, vanished, err
}

// measure leaves out the owner's unfinished uploads, which will count under their own keys.
func (f *Files) measure(o *owner, objects []Object) {
	shard := f.options.Shard
	settled := slices.DeleteFunc(slices.Clone(objects), func(object Object) bool {
		file, ours := shard.parse(object)
		return ours && file.Epoch == o.epoch && object.Key != shard.Key(file)
	})
	f.mu.Lock()
	defer f.mu.Unlock()
	o.usage.endListing(settled)
}

// findVanished returns the entries whose objects are gone, with those first that can be put back.
func (f *Files) findVanished(expected []*entry, objects []Object) []*entry {
	sizes := sizesByKey(objects)
	var vanished []*entry
	present := make([]bool, len(expected))
	for i, e := range expected {
		// An entry's object never changes once it has one.
		present[i] = sizes[e.object.shard.Key(e.object.file)] == e.Size
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	var beyondRepair []*entry
	for i, e := range expected {
		e.vanished = !present[i]
		switch {
		case present[i]:
		case e.local || e.origin != nil:
			vanished = append(vanished, e)
		default:
			beyondRepair = append(beyondRepair, e)
		}
	}
	if len(vanished) > 0 {
		f.options.Log.Warn("files have vanished from the state's store; uploading them again. Check that nothing else deletes there",
			"files", len(vanished), "store", f.options.Shard.Store.String())
	}
	return append(vanished, beyondRepair...)
}

func (f *Files) findGarbage(o *owner, objects []Object, now time.Time, grace time.Duration) []garbage {
	var candidates []garbage
	for _, object := range objects {
		file, ours := f.options.Shard.parse(object)
		if ours && file.Epoch <= o.epoch {
			candidates = append(candidates, garbage{object.Key, file})
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if !o.hasSaved {
		return nil
	}
	var due []garbage
	unlistedSince := map[Stored]time.Time{}
	for _, g := range candidates {
		if f.needs(o, g) {
			continue
		}
		since, seen := o.unlistedSince[g.file]
		if !seen {
			since = now
		}
		unlistedSince[g.file] = since
		if now.Sub(since) >= grace {
			due = append(due, g)
		}
	}
	o.unlistedSince = unlistedSince
	return due
}

// needs reports whether the checkpoint, the state or a snapshot has a use for an object.
func (f *Files) needs(o *owner, g garbage) bool {
	e := f.entries[g.file.Name]
	inUse := e != nil && e.object != nil && e.object.file.Epoch == g.file.Epoch
	if !inUse && !o.listed[g.file] && !o.inSnapshots[g.file] && !o.drafted[g.file] {
		return false
	}
	// What is left of an unfinished upload has the same name and epoch, in a longer key.
	return g.key == f.options.Shard.Key(g.file)
}

func (f *Files) delete(ctx context.Context, o *owner, g garbage) error {
	return f.exclusively(ctx, g.file.Name, func() error {
		f.mu.Lock()
		// The same content may have been sealed and uploaded again since the listing.
		// A snapshot that has held it since may have its record by now.
		_, unlisted := o.unlistedSince[g.file]
		keep := f.owner != o || f.needs(o, g) || !unlisted
		f.mu.Unlock()
		if keep {
			return nil
		}
		store := f.options.Shard.Store
		if err := store.Delete(ctx, g.key); err != nil {
			return fmt.Errorf("delete %s/%s: %w", store, g.key, err)
		}
		f.mu.Lock()
		defer f.mu.Unlock()
		o.usage.set(g.key, 0)
		return nil
	})
}
