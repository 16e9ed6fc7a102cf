package logstore

import (
	"context"
	"errors"
	"slices"

	"github.com/streamenc/streamenc/encoder"
)

// Pin keeps a checkpoint's files from being deleted until it has been saved.
// Its methods do nothing on nil.
type Pin struct {
	files *Files
	owner *owner
	// entries is nil once it has been released.
	entries  []*entry
	released bool
	// keys is what Upload returned.
	keys map[Stored]bool
}

// Pin holds the files of a capture, even if the encoder releases them.
func (f *Files) Pin(files []encoder.File) *Pin {
	f.mu.Lock()
	defer f.mu.Unlock()
	p := &Pin{files: f, owner: f.owner, entries: make([]*entry, len(files))}
	for i, file := range files {
		p.entries[i] = f.entry(file)
		p.entries[i].pins++
	}
	return p
}

// Upload makes one attempt to put the files into the store, and returns their
// list for the checkpoint, in the order given. See [IsFinal] for its error.
// The caller must have claimed its epoch, so that no earlier owner is confirmed any more.
func (p *Pin) Upload(ctx context.Context) ([]Stored, error) {
	if p == nil {
		return nil, nil
	}
	if err := p.checkInherited(ctx); err != nil {
		return nil, err
	}
	f := p.files
	f.mu.Lock()
	var due []*entry
	for _, e := range p.entries {
		if !e.inStore() {
			due = append(due, e)
		}
	}
	err := p.checkUsable()
	f.mu.Unlock()
	if err != nil {
		return nil, err
	}
	if err := f.upload(ctx, p.owner, due); err != nil {
		return nil, err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := p.checkUsable(); err != nil {
		return nil, err
	}
	var list []Stored
	p.keys = make(map[Stored]bool, len(p.entries))
	for _, e := range p.entries {
		list = append(list, e.object.file)
		p.keys[e.object.file] = true
	}
	p.owner.mayList(p.keys)
	return list, nil
}

// checkInherited looks once for the files that an owner took over. If its recovery
// outlasted the grace, its predecessor may have saved again and deleted some.
func (p *Pin) checkInherited(ctx context.Context) error {
	f, o := p.files, p.owner
	f.mu.Lock()
	due := o != nil && !o.hasSurveyed && slices.ContainsFunc(p.entries, func(e *entry) bool {
		return e.object != nil && e.object.file.Epoch != o.epoch
	})
	f.mu.Unlock()
	if !due {
		return nil
	}
	_, _, err := f.survey(ctx, o)
	f.mu.Lock()
	defer f.mu.Unlock()
	o.hasSurveyed = err == nil
	return err
}

func (p *Pin) checkUsable() error {
	switch {
	case p.files.closed:
		return errClosed
	case p.released || p.owner == nil:
		return errors.New("only an owner's pin that is still held can be uploaded")
	}
	return nil
}

// Saved says that the checkpoint now lists exactly what Upload returned, and releases the pin.
func (p *Pin) Saved() {
	if p == nil {
		return
	}
	p.files.mu.Lock()
	if !p.released && p.keys != nil {
		p.owner.saved(p.keys)
	}
	p.files.mu.Unlock()
	p.Release()
}

// Release lets the files go. It may be called again.
func (p *Pin) Release() {
	if p == nil {
		return
	}
	p.files.mu.Lock()
	defer p.files.mu.Unlock()
	for _, e := range p.entries {
		e.pins--
		p.files.dropIfUnused(e)
	}
	p.entries = nil
	p.released = true
}
