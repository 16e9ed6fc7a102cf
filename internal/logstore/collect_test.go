package logstore_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/streamenc/streamenc/internal/logstore"
)

const grace = time.Hour

func confirmed(context.Context) error { return nil }

func (l *lab) collectAt(files *logstore.Files, moments ...time.Duration) {
	l.Helper()
	for _, moment := range moments {
		must(l.T, files.Collect(l.Context(), time.Unix(0, 0).Add(moment), grace, confirmed))
	}
}

func TestAFileGoesOnceNothingHasListedItForTheGrace(t *testing.T) {
	l, all := newLab(t), samples(2)
	files := l.own(1)
	l.seal(files, all...)
	l.save(files, all...)
	files.Release(all[0].File)
	l.collectAt(files, 0, 9*grace) // the checkpoint still lists it
	l.save(files, all[1])
	l.collectAt(files, 10*grace, 11*grace-1)
	l.wantKeys(key(1, all[0]), key(1, all[1]))
	l.collectAt(files, 11*grace)
	l.wantKeys(key(1, all[1]))
	if got := files.Stats().StoreBytes; got != fileSize {
		t.Errorf("the store counts as %d bytes", got)
	}
	files.Release(all[1].File)
	l.save(files)
	l.collectAt(files, 12*grace, 13*grace)
	l.wantKeys()
}

func TestWhatACheckpointMayYetListStays(t *testing.T) {
	l, all := newLab(t), samples(3)
	unsaved, pinned, inDoubt := all[0], all[1], all[2]
	files := l.own(1)
	l.save(files)
	l.seal(files, all...)
	must(t, files.UploadNew(t.Context()))
	pin(files, pinned)
	failedSave := pin(files, inDoubt)
	_, err := failedSave.Upload(t.Context())
	must(t, err)
	failedSave.Release()
	files.Release(pinned.File)
	files.Release(inDoubt.File)
	l.collectAt(files, 0, grace)
	l.wantKeys(key(1, unsaved), key(1, pinned), key(1, inDoubt))
}

func TestAnOwnerDeletesNothingBeforeItsOwnCheckpoint(t *testing.T) {
	l, all := newLab(t), samples(2)
	files := l.own(2, l.leave(all...)...)
	files.Release(all[0].File)
	l.collectAt(files, 0, grace)
	l.save(files, all[1])
	l.collectAt(files, 2*grace) // the grace begins only now
	l.wantKeys(key(1, all[0]), key(1, all[1]))
	l.collectAt(files, 3*grace)
	l.wantKeys(key(1, all[1]))
}

func TestADeposedOwnerSparesItsSuccessorsFiles(t *testing.T) {
	l, all := newLab(t), samples(2)
	deposed := l.own(9)
	l.seal(deposed, all[0])
	l.save(deposed, all[0])
	successor := l.own(10)
	l.seal(successor, all...)
	must(t, successor.UploadNew(t.Context()))
	deposed.Release(all[0].File)
	l.save(deposed)

	fenced := errors.New("fenced")
	l.collectAt(deposed, 0)
	wantError(t, deposed.Collect(t.Context(), time.Now(), grace, func(context.Context) error { return fenced }), fenced)
	l.wantKeys(key(9, all[0]), key(10, all[0]), key(10, all[1]))
	l.collectAt(deposed, grace)
	l.wantKeys(key(10, all[0]), key(10, all[1]))
}

func TestASlowSuccessorListsNothingThatWasCollectedMeanwhile(t *testing.T) {
	l, all := newLab(t), samples(2)
	deposed := l.own(1)
	l.seal(deposed, all...)
	successor := l.own(2, l.save(deposed, all...)...)
	deposed.Release(all[0].File)
	l.save(deposed, all[1])
	l.collectAt(deposed, 0, grace)
	_, err := pin(successor, all...).Upload(t.Context())
	wantError(t, err, logstore.ErrMissing, key(1, all[0]))
}

func TestContentThatComesBackAmidACollectionStays(t *testing.T) {
	l, s := newLab(t), samples(1)[0]
	files := l.own(1)
	l.seal(files, s)
	must(t, files.UploadNew(t.Context()))
	files.Release(s.File)
	l.save(files)
	must(t, files.Collect(t.Context(), time.Now(), 0, func(context.Context) error {
		l.seal(files, s)
		l.save(files, s)
		return nil
	}))
	l.wantKeys(key(1, s))
}

func TestCollectionTakesHalfUploadsAndLeavesStrangers(t *testing.T) {
	l, s := newLab(t), samples(1)[0]
	files := l.own(2, l.leave(s)...)
	l.save(files, s)
	strangers := []string{"risk/3/notes.txt", "risk/3/" + s.Name, "risk/30/1-" + s.Name, "risk2/3/1-" + s.Name}
	for _, key := range append(strangers, key(1, s)+".HALF") {
		must(t, l.store.Put(t.Context(), key, section(s.content)))
	}
	l.collectAt(files, 0, grace)
	l.wantKeys(key(1, s), strangers[0], strangers[1])
	for _, key := range strangers {
		_, err := get(t.Context(), l.store, key, 0, 1)
		must(t, err)
	}
}

func TestAnObjectThatVanishesIsPutBackFromTheCache(t *testing.T) {
	l, all := newLab(t), samples(3)
	l.Serial, l.DiskLimit = true, 2*fileSize
	stored := l.leave(all...)
	files := l.own(2, stored...)
	l.read(files, all[:2]...)
	must(t, files.Warm(t.Context()))
	must(t, l.store.Put(t.Context(), key(1, all[0]), section([]byte("cut short"))))
	must(t, l.store.Delete(t.Context(), key(1, all[1])))
	must(t, l.store.Delete(t.Context(), key(1, all[2])))

	wantError(t, files.Collect(t.Context(), time.Now(), grace, confirmed), logstore.ErrMissing, key(1, all[2]))
	if missing, err := l.Shard.Missing(t.Context(), stored); len(missing) != 1 || missing[0] != stored[2] || err != nil {
		t.Errorf("the store lacks %v: %v", missing, err)
	}
	_, err := pin(files, all...).Upload(t.Context())
	wantError(t, err, logstore.ErrMissing, key(1, all[2]))

	must(t, l.store.Put(t.Context(), key(1, all[2]), section(all[2].content)))
	l.collectAt(files, 0)
	l.save(files, all...)
}
