package logstore_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/streamenc/streamenc/internal/logstore"
)

func TestATakeoverFetchesOnlyWhatItReads(t *testing.T) {
	l, all := newLab(t), samples(70)
	files := l.own(2, l.leave(all...)...)
	l.read(files, all[5])
	l.save(files, all...)
	if stats := files.Stats(); stats.FetchedBytes != partSize || stats.UploadedBytes != 0 || stats.CacheBytes != 0 {
		t.Errorf("stats = %+v", stats)
	}
}

func TestWarmingBeginsWithWhatWasReadLast(t *testing.T) {
	l, all := newLab(t), samples(70)
	l.Serial, l.DiskLimit = true, 2*fileSize
	files := l.own(2, l.leave(all...)...)
	l.read(files, all[1], all[40], all[69])
	must(t, files.Warm(t.Context()))
	if len(l.cached("*")) != 2 || len(l.cached(all[40].Name)) != 1 || len(l.cached(all[69].Name)) != 1 {
		t.Errorf("state.dir has %q", l.cached("*"))
	}
}

func TestABadObjectIsAClearStopAndKeepsNoOtherCold(t *testing.T) {
	for name, fault := range map[string]struct {
		content func(sample) []byte
		want    error
	}{
		"missing":   {nil, logstore.ErrMissing},
		"damaged":   {sample.damaged, logstore.ErrDamaged},
		"cut short": {func(s sample) []byte { return s.content[:partAt] }, logstore.ErrDamaged},
	} {
		t.Run(name, func(t *testing.T) {
			l, all := newLab(t), samples(70)
			l.DiskLimit = 100 * fileSize
			files, bad := l.own(2, l.leave(all...)...), all[0]
			must(t, l.store.Delete(t.Context(), key(1, bad)))
			if fault.content != nil {
				must(t, l.store.Put(t.Context(), key(1, bad), section(fault.content(bad))))
			}
			wantError(t, bad.readFrom(files), fault.want, key(1, bad), "restore it")
			wantError(t, files.Warm(t.Context()), fault.want, key(1, bad))
			if cached := l.cached("*"); len(cached) != 69 || len(l.cached(bad.Name)) != 0 {
				t.Errorf("state.dir has %d files", len(cached))
			}
		})
	}
}

func TestBytesDamagedOnTheirWayAreFetchedAgain(t *testing.T) {
	l, s := newLab(t), samples(1)[0]
	files := l.own(2, l.leave(s)...)
	replies := [][]byte{s.damaged(), s.damaged(), s.content}
	l.store.before = func(ctx context.Context, _ string) error {
		reply := replies[0]
		replies = replies[1:]
		return l.store.Memory.Put(ctx, key(1, s), section(reply))
	}
	l.read(files, s)
}

func TestAReadWaitsOutAnOutage(t *testing.T) {
	l, s := newLab(t), samples(1)[0]
	var pauses []time.Duration
	l.Pause = func(_ context.Context, d time.Duration) bool {
		pauses = append(pauses, d)
		l.store.SetDown(len(pauses) < 100)
		return true
	}
	files := l.own(2, l.leave(s)...)
	l.store.SetDown(true)
	l.read(files, s)
	if len(pauses) != 100 || !slices.IsSorted(pauses) || pauses[0] <= 0 || pauses[99] != 5*time.Second {
		t.Errorf("it paused for %v", pauses)
	}
}

func TestAReadThatWaitsEndsWithItsContext(t *testing.T) {
	l, s := newLab(t), samples(1)[0]
	files := l.own(2, l.leave(s)...)
	ctx, cancel := context.WithCancel(t.Context())
	files.SetContext(ctx)
	l.store.SetDown(true)
	time.AfterFunc(10*time.Millisecond, cancel)
	wantError(t, s.readFrom(files), context.Canceled)
}

// maintain runs the background work until the test ends.
func (l *lab) maintain(files *logstore.Files, grace time.Duration) {
	var running sync.WaitGroup
	running.Go(func() { files.Maintain(l.Context(), "journal", grace, confirmed) })
	l.Cleanup(running.Wait)
}

func TestAStoreThatHangsHoldsUpNeitherSealingNorReading(t *testing.T) {
	l, all := newLab(t), samples(30)
	l.DiskLimit = 100 * fileSize
	files := l.own(2, l.leave(all[0])...)
	must(t, files.Tidy(t.Context(), "journal", time.Now(), time.Hour, confirmed)) // so that the claim is not the upload that hangs
	calls, answer := make(chan string, 100), make(chan struct{})
	l.store.before = func(ctx context.Context, call string) error {
		calls <- call
		select {
		case <-answer:
		case <-ctx.Done():
		}
		return nil
	}
	l.maintain(files, time.Hour)
	files.StartWarming()
	l.seal(files, all[1])
	if hanging := []string{<-calls, <-calls}; hanging[0] == hanging[1] {
		t.Fatalf("an upload and a download were to hang: %q", hanging)
	}
	l.seal(files, all[2:]...)
	l.read(files, all[1:]...)
	files.Release(all[1].File)
	close(answer)
	eventually(t, "all is uploaded and cached", func() bool {
		stats := files.Stats()
		return stats.PendingBytes == 0 && stats.CacheBytes == 29*fileSize
	})
}

// The encoder, the saver and the background work each have a goroutine, as in a session.
func TestASteadyShardOnASmallDiskStopsGrowing(t *testing.T) {
	const window = 20
	l, all := newLab(t), samples(400)
	l.DiskLimit = window / 2 * fileSize
	files := l.own(1)
	l.maintain(files, time.Millisecond)
	files.StartWarming()
	pins := make(chan *logstore.Pin)
	var saver sync.WaitGroup
	saver.Go(func() {
		for p := range pins {
			stored, err := p.Upload(t.Context())
			missing, _ := l.Shard.Missing(t.Context(), stored)
			if err != nil || len(missing) > 0 {
				t.Errorf("a checkpoint lacks %v: %v", missing, err)
			}
			p.Saved()
			if err := files.Collect(t.Context(), time.Now(), 0, confirmed); err != nil {
				t.Error(err)
			}
		}
	})
	var listed []sample
	for i, s := range all {
		l.seal(files, s)
		if listed = append(listed, s); len(listed) > window {
			files.Release(listed[0].File)
			listed = listed[1:]
		}
		l.read(files, listed[0], listed[len(listed)/2])
		if i%5 == 4 {
			pins <- pin(files, listed...)
		}
		if stored := len(l.keys()); stored > 2*window {
			t.Errorf("the store has %d files", stored)
		}
	}
	close(pins)
	saver.Wait()
	eventually(t, "the store has just the checkpoint's files", func() bool { return len(l.keys()) == window })
}
