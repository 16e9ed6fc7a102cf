package logstore

import "context"

// Disown undoes [Files.Own], so that nothing more is uploaded or deleted. It does nothing on nil.
func (f *Files) Disown() {
	if f == nil {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.owner = nil
}

// KeepWarm fills the cache until ctx ends. It is a standby's [Files.Maintain].
func (f *Files) KeepWarm(ctx context.Context) {
	f.repeat(ctx, warmEvery, nil, "cannot fill the cache of state files; reading them from the store meanwhile", f.Warm)
}

// Reconcile tells a standby's files what the owner's checkpoint lists, which is all
// that the store is sure to keep. It must not run beside [Files.Maintain].
//
// A file that is listed can be dropped from the cache and needs no upload, even if
// it was sealed here. One that is not has only its local copy from now on, which
// a promotion uploads under the new epoch. Stranded counts those that have no such
// copy either: they can be read only until the owner deletes them.
func (f *Files) Reconcile(listed []Stored) (stranded int) {
	byName := make(map[string]Stored, len(listed))
	for _, file := range listed {
		byName[file.Name] = file
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, e := range f.entries {
		file, isListed := byName[e.Name]
		switch {
		case isListed:
			e.object = &storeSource{f.options.Shard, file}
			e.vanished = false
		case e.local || e.origin != nil:
			e.object = nil
		default:
			stranded++
		}
	}
	return stranded
}
