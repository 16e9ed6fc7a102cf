package logstore_test

import (
	"context"
	"io"
	"testing"

	"github.com/streamenc/streamenc/internal/logstore"
)

// overlappingStore lets other work happen in the middle of a call. Like a folder,
// it lists an upload that is under way, by a longer key.
type overlappingStore struct {
	*logstore.Memory
	beforeList, afterList, midPut, afterPut func()
}

func once(work *func()) {
	if do := *work; do != nil {
		*work = nil
		do()
	}
}

func (s *overlappingStore) List(ctx context.Context, prefix string) ([]logstore.Object, error) {
	once(&s.beforeList)
	defer once(&s.afterList)
	return s.Memory.List(ctx, prefix)
}

func (s *overlappingStore) Put(ctx context.Context, key string, content *io.SectionReader) error {
	if err := s.Memory.Put(ctx, key+".part", io.NewSectionReader(content, 0, content.Size())); err != nil {
		return err
	}
	once(&s.midPut)
	if err := s.Delete(ctx, key+".part"); err != nil {
		return err
	}
	defer once(&s.afterPut)
	return s.Memory.Put(ctx, key, content)
}

func TestAnUploadThatOverlapsAListingCountsOnce(t *testing.T) {
	for name, overlap := range map[string]func(s *overlappingStore, upload, list func()){
		"the listing has it":     func(s *overlappingStore, upload, list func()) { s.beforeList = upload; list() },
		"the listing misses it":  func(s *overlappingStore, upload, list func()) { s.afterList = upload; list() },
		"listed half done":       func(s *overlappingStore, upload, list func()) { s.midPut = list; upload() },
		"listed before it is in": func(s *overlappingStore, upload, list func()) { s.afterPut = list; upload() },
	} {
		t.Run(name, func(t *testing.T) {
			l, all := newLab(t), samples(2)
			store := &overlappingStore{Memory: l.store.Memory}
			l.Shard.Store = store
			files := l.own(2, l.leave(all[0])...)
			l.seal(files, all[1])
			overlap(store, func() { must(t, files.UploadNew(t.Context())) }, func() { l.collectAt(files, 0) })
			if got := files.Stats().StoreBytes; got != 2*fileSize {
				t.Errorf("two files of %d bytes count as %d", fileSize, got)
			}
		})
	}
}
