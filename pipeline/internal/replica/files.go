package replica

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/logstore"
	"github.com/streamenc/streamenc/pipeline/seed"
	"github.com/streamenc/streamenc/statestore"
)

// Files returns the place of the replica's sealed rows, or nil if all are in memory.
func (r *Replica) Files() *logstore.Files { return r.files }

// Detach lets the replica outlive its [Shard]. The caller must then close it.
func (r *Replica) Detach() {
	if shard := r.journal.shard; shard.files == r.files {
		shard.files = nil
	}
}

// Close frees the replica's files, and empties its [View]. It may be called more than once.
func (r *Replica) Close() {
	r.View().replica.Store(nil)
	_ = r.files.Close()
}

// Close ends the shard's replica, unless that has been detached.
func (s *Shard) Close() {
	_ = s.files.Close() // it leaves nothing that matters
	s.files = nil
}

// openFiles returns those of a new replica, or nil if its rows stay in memory. It
// ends the shard's last replica first, so that the two never need the disk together.
func (s *Shard) openFiles(ctx context.Context) (*logstore.Files, error) {
	s.Close()
	if s.OpenFiles == nil {
		return nil, nil
	}
	files, err := s.OpenFiles(ctx)
	if err != nil {
		return nil, err
	}
	s.files = files
	return files, nil
}

// locate tells a replica's files where those of the state that it starts from are.
// None is read or copied now, so a takeover's time does not depend on their size.
func (s *Shard) locate(ctx context.Context, files *logstore.Files, from *Saved, sealed *seed.Sealed) error {
	if files == nil || sealed == nil {
		return nil
	}
	if from.Digest == "" {
		store, err := s.FileStore(ctx)
		if err == nil {
			files.FromStore(store, Stored(sealed.Files))
		}
		return err
	}
	listed := make([]encoder.File, len(sealed.Files))
	byName := make(map[string]statestore.File, len(sealed.Files))
	for i, file := range sealed.Files {
		listed[i] = encoder.File{Name: file.Name, Size: file.Size}
		byName[file.Name] = file
	}
	files.FromOrigin(listed, func(name string) io.ReaderAt { return seedFile{sealed.Contents, byName[name]} })
	return nil
}

// Stored gives a checkpoint's list of files as the store takes it.
func Stored(files []statestore.File) []logstore.Stored {
	stored := make([]logstore.Stored, len(files))
	for i, file := range files {
		stored[i] = logstore.Stored(file)
	}
	return stored
}

// seedFile reads one of the files within a snapshot.
type seedFile struct {
	contents statestore.Contents
	file     statestore.File
}

func (f seedFile) ReadAt(into []byte, offset int64) (int, error) {
	n := max(0, min(int64(len(into)), f.file.Size-offset))
	if err := f.contents.ReadFile(context.Background(), f.file, offset, into[:n]); err != nil {
		return 0, err
	}
	if n < int64(len(into)) {
		return int(n), io.EOF
	}
	return len(into), nil
}

var errNoFileStore = errors.New("the checkpoint has part of the state in files, but the config has no state section to say where; put it back. " +
	"To hold all of the state in memory again, run streamenc snapshot with that section, and give the file to this config with --seed")

// checkReachable refuses a checkpoint with files under a config that has no store.
// Rebuilding it instead could take days, and then more memory than there is.
func (s *Shard) checkReachable(from *Saved) error {
	if from != nil && len(from.stored) > 0 && s.FileStore == nil {
		return errNoFileStore
	}
	return nil
}

// listingLimit bounds how long a takeover waits to learn whether the store has the checkpoint's files.
const listingLimit = 10 * time.Second

// errFilesGone marks a checkpoint that is whole in Redis, and whose files are not all in the store.
var errFilesGone = errors.New("check that state.store is the one that the pipeline last ran with, and that nothing else deletes from it")

// checkStored returns an error that wraps [statestore.ErrDamaged] if the store lacks
// one of a checkpoint's files.
//
// A store that does not answer gets the benefit of the doubt, since the local disk
// may have all that is needed. A file that then proves missing ends the session.
func (s *Shard) checkStored(ctx context.Context, files []statestore.File) error {
	if len(files) == 0 || s.FileStore == nil {
		return nil
	}
	store, err := s.FileStore(ctx)
	if err != nil {
		return err
	}
	listing, cancel := context.WithTimeout(ctx, listingLimit)
	defer cancel()
	missing, err := store.Missing(listing, Stored(files))
	if err != nil && ctx.Err() == nil {
		s.Logger.Warn("cannot tell whether state.store has the checkpoint's files; going on as if it does", "error", err)
	}
	if len(missing) > 0 {
		return fmt.Errorf("%w: state.store lacks %d of the checkpoint's %d files; %w", statestore.ErrDamaged, len(missing), len(files), errFilesGone)
	}
	return ctx.Err()
}
