package logstore_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/logstore"
)

func TestTemporaryFilesLeaveNothingBehind(t *testing.T) {
	l, all := newLab(t), samples(200) // more than stay open
	tmp := t.TempDir()
	t.Setenv("TMPDIR", tmp)
	wantEntries := func(want int) {
		t.Helper()
		if entries, err := os.ReadDir(tmp); len(entries) != want || err != nil {
			t.Fatalf("TMPDIR has %v: %v", entries, err)
		}
	}
	files := logstore.Temp(t.Context())
	wantEntries(0)
	l.seal(files, all...)
	l.read(files, all...)
	wantEntries(1)
	files.Release(all[0].File)
	wantError(t, all[0].readFrom(files), nil, "not among")
	if stats := files.Stats(); stats.Files != 199 || stats.Bytes != 199*fileSize || stats.CacheBytes != stats.Bytes {
		t.Errorf("stats = %+v", stats)
	}
	must(t, files.Close())
	wantEntries(0)
	wantError(t, all[1].readFrom(files), nil, "closed")
	wantError(t, all[1].sealIn(files), nil, "closed")
}

func TestAFolderThatCannotBeMadeIsNamed(t *testing.T) {
	l := newLab(t)
	l.Dir = filepath.Join(l.Dir, "a file")
	must(t, os.WriteFile(l.Dir, nil, 0o600))
	_, err := logstore.Open(t.Context(), l.Options)
	wantError(t, err, nil, "state.dir", l.Dir)
	t.Setenv("TMPDIR", l.Dir)
	wantError(t, samples(1)[0].sealIn(logstore.Temp(t.Context())), nil, "set TMPDIR")
}

// localHarms each spoil a file's local copy.
var localHarms = map[string]func(*lab, sample){
	"damaged":   func(l *lab, s sample) { l.overwrite(s, s.damaged()) },
	"cut short": func(l *lab, s sample) { l.overwrite(s, s.content[:partAt+1]) },
	// A file that is open outlives its name, so these empty it first.
	"deleted":   func(l *lab, s sample) { l.overwrite(s, nil); must(l.T, os.Remove(l.cached(s.Name)[0])) },
	"disk lost": func(l *lab, s sample) { l.overwrite(s, nil); must(l.T, os.RemoveAll(l.Dir)) },
}

func TestABadLocalCopyIsFetchedAgain(t *testing.T) {
	for name, harm := range localHarms {
		t.Run(name, func(t *testing.T) {
			l, all := newLab(t), samples(2)
			files := l.own(1)
			l.seal(files, all[0])
			l.save(files, all[0])
			harm(l, all[0])
			l.read(files, all[0])
			if stats := files.Stats(); stats.FetchedBytes != partSize || stats.Errors == 0 {
				t.Errorf("stats = %+v", stats)
			}
			must(t, files.Warm(t.Context()))
			l.store.SetDown(true)
			l.seal(files, all[1])
			l.read(files, all...)
			if got := files.Stats().CacheBytes; got != 2*fileSize {
				t.Errorf("the cache counts %d bytes", got)
			}
		})
	}
}

func TestABadOnlyCopyIsLostAndNeverUploaded(t *testing.T) {
	for name, harm := range localHarms {
		t.Run(name, func(t *testing.T) {
			l, s := newLab(t), samples(1)[0]
			files := l.own(1)
			l.seal(files, s)
			harm(l, s)
			_, err := pin(files, s).Upload(t.Context())
			wantError(t, err, logstore.ErrLost, s.Name, "state.dir")
			wantError(t, s.readFrom(files), logstore.ErrLost, s.Name, "a restart makes the file again")
			l.wantKeys()
		})
	}
}

func TestADiskLostAmidAFileFailsOnlyThatFile(t *testing.T) {
	l, all := newLab(t), samples(2)
	files := l.own(1)
	w, err := files.Create()
	must(t, err)
	_, err = w.Write(all[0].content)
	must(t, err)
	must(t, os.RemoveAll(l.Dir))
	l.seal(files, all[1])
	wantError(t, w.Commit(all[0].File), logstore.ErrLost)
	l.read(files, all[1])
	if stats := files.Stats(); stats.Files != 1 || stats.CacheBytes != fileSize {
		t.Errorf("stats = %+v", stats)
	}
}

func TestAFullDiskDropsWhatTheStoreHas(t *testing.T) {
	l, all := newLab(t), samples(20)
	l.Serial, l.DiskLimit = true, 5*fileSize
	files := l.own(1)
	for _, s := range all {
		l.seal(files, s)
		must(t, files.UploadNew(t.Context()))
		l.read(files, all[0])
		if cached := len(l.cached("*")); cached > 5 {
			t.Fatalf("the disk has %d files", cached)
		}
	}
	if got := files.Stats().FetchedBytes; got != 0 {
		t.Errorf("the file that is read most was dropped: %d bytes fetched", got)
	}
	l.read(files, all...)
	// Warming would only make the next file drop another.
	fetched := files.Stats().FetchedBytes
	files.Release(all[19].File)
	must(t, files.Warm(t.Context()))
	if got := files.Stats().FetchedBytes; got != fetched {
		t.Errorf("warming took back the room that was made: %d bytes", got-fetched)
	}
	files.Release(all[18].File)
	must(t, files.Warm(t.Context()))
	if cached := len(l.cached("*")); cached != 4 {
		t.Errorf("with room again, the disk has %d files", cached)
	}
}

func TestWhileTheStoreIsDownSealingGoesOnUntilTheDiskIsFull(t *testing.T) {
	l, all := newLab(t), samples(6)
	l.DiskLimit = 5 * fileSize
	files := l.own(1)
	l.store.SetDown(true)
	l.seal(files, all[:5]...)
	p := pin(files, all[:5]...)
	if _, err := p.Upload(t.Context()); err == nil || logstore.IsFinal(err) {
		t.Fatalf("an upload in an outage gives %v", err)
	}
	wantError(t, all[5].sealIn(files), logstore.ErrFull, "state.dir", "the store is down", "bring the store back")
	l.read(files, all[:5]...)
	if stats := files.Stats(); stats.PendingBytes != 5*fileSize || stats.CacheBytes != 5*fileSize {
		t.Errorf("stats = %+v", stats)
	}
	l.store.SetDown(false)
	l.seal(files, all[5])
	_, err := p.Upload(t.Context())
	must(t, err)
	l.read(files, all...)
}

func TestARecoveryThatFillsTheDiskUploadsNothing(t *testing.T) {
	l, all := newLab(t), samples(2)
	l.DiskLimit = fileSize
	files := l.open()
	l.seal(files, all[0])
	wantError(t, all[1].sealIn(files), logstore.ErrFull, "enlarge the disk")
	l.wantKeys()
}

func TestAFullDiskFirstDropsTheCacheOfAShardThatHasLeft(t *testing.T) {
	l, all := newLab(t), samples(4)
	left, running := *l, *l
	left.Shard.Number, running.Shard.Number = 4, 5
	gone := left.own(1)
	l.seal(gone, all[0])
	must(t, gone.Close())
	l.seal(running.own(1), all[1])
	l.DiskLimit = fileSize
	l.seal(l.own(1), all[2:]...)
	if len(l.cached(all[0].Name)) != 0 || len(l.cached(all[1].Name)) != 1 {
		t.Errorf("state.dir has %q", l.cached("*"))
	}
}

func TestAShardTakesRoomFromAnotherThatHasFilledTheDisk(t *testing.T) {
	l, all := newLab(t), samples(9)
	l.Disk, l.DiskLimit = new(logstore.Disk), 5*fileSize
	other := *l
	other.Shard.Number = 4
	first := other.own(1)
	l.seal(first, all[:5]...)
	// It is still recovering, so none of its own files can go.
	second := l.open()
	l.seal(second, all[5:]...)
	must(t, first.Warm(t.Context()))
	l.read(first, all[:5]...)
	l.read(second, all[5:]...)
	if cached := l.cached("*"); len(cached) != 5 {
		t.Errorf("state.dir has %q", cached)
	}
}

func TestARestartInheritsTheCache(t *testing.T) {
	l, all := newLab(t), samples(4)
	first := l.own(1)
	l.seal(first, all...)
	stored := l.save(first, all[:3]...)
	unfinished, err := first.Create()
	must(t, err)
	defer unfinished.Abort()
	must(t, first.Close())
	// Nothing local is synced, so a power cut may leave anything.
	l.overwrite(all[1], all[1].damaged())
	l.overwrite(all[2], nil)

	second := l.own(2, stored...)
	l.read(second, all[:3]...)
	if stats := second.Stats(); stats.FetchedBytes != 2*partSize || stats.CacheBytes != fileSize || len(l.cached("*")) != 1 {
		t.Errorf("stats = %+v, and state.dir has %q", stats, l.cached("*"))
	}
}

func TestInstancesThatShareAFolderLeaveEachOtherAlone(t *testing.T) {
	l, all := newLab(t), samples(3)
	first := l.own(1)
	l.seal(first, all...)
	second := l.own(2)
	l.seal(second, all[:2]...)
	second.Release(all[0].File)
	if got := len(l.cached("*")); got != 4 {
		t.Fatalf("state.dir has %d files", got)
	}
	stored := l.save(first, all...)
	must(t, errors.Join(first.Close(), second.Close()))

	third := l.own(3, stored...)
	l.read(third, all...)
	if fetched := third.Stats().FetchedBytes; fetched != 0 || len(l.cached("*")) != 3 {
		t.Errorf("the fuller cache was to be kept alone: %d bytes fetched, and state.dir has %q", fetched, l.cached("*"))
	}
}

func TestASeedsFilesAreReadAndUploadedFromTheSnapshot(t *testing.T) {
	l, all := newLab(t), samples(3)
	files := l.open()
	contents := map[string][]byte{all[0].Name: all[0].content, all[1].Name: all[1].damaged(), all[2].Name: all[2].content[:10]}
	files.FromOrigin([]encoder.File{all[0].File, all[1].File, all[2].File}, func(name string) io.ReaderAt { return bytes.NewReader(contents[name]) })
	files.Own(1)
	l.store.before = func(_ context.Context, call string) error {
		if call == "get" {
			t.Error("the store was read")
		}
		return nil
	}
	l.read(files, all[0])
	l.save(files, all[0])
	for _, s := range all[1:] {
		wantError(t, s.readFrom(files), logstore.ErrDamaged, "within the snapshot")
		_, err := pin(files, s).Upload(t.Context())
		wantError(t, err, logstore.ErrDamaged, "within the snapshot")
	}
	l.wantKeys(key(1, all[0]))
}
