package session

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/streamenc/streamenc/internal/logstore"
	"github.com/streamenc/streamenc/internal/reference"
	"github.com/streamenc/streamenc/pipeline/internal/layout"
	"github.com/streamenc/streamenc/pipeline/internal/replica"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/kafka"
)

var simSnapshotSchedules = flag.Int("snapshot-schedules", 14, "the number of long ones, with snapshots and with retention")

// What the schedules with snapshots must meet.
const (
	snapshotTaken     = "snapshots: one published"
	snapshotWithFiles = "snapshots: one refers to sealed files"
	snapshotPruned    = "snapshots: one deleted"
	snapshotUsed      = "there is no usable checkpoint; recovering from a snapshot"
	snapshotFailed    = "cannot take a snapshot; encoding goes on"
	snapshotOfZombie  = "snapshots: a zombie's task"
	snapshotDamaged   = "snapshots: the newest damaged"
	snapshotSkipped   = "a snapshot is damaged and will not be used"
	inputExpired      = "retention takes input"
	journalTrimmed    = "journal: trimmed"
	setupTrimmed      = "journal: trimmed past the setup in force"
)

var simSnapshotCases = []string{
	snapshotTaken, snapshotPruned, snapshotUsed, snapshotFailed, snapshotOfZombie, inputExpired, journalTrimmed,
}

// simRareSnapshotCases are sure to be met only in a long run.
var simRareSnapshotCases = []string{snapshotWithFiles, snapshotDamaged, snapshotSkipped, setupTrimmed}

// TestSimulationWithSnapshots is [TestSimulationWithFiles] with a retention that follows
// the oldest snapshot. Once it has begun, nothing else can make up for a lost checkpoint.
func TestSimulationWithSnapshots(t *testing.T) {
	met := simulate(t, *simSnapshotSchedules, func(w *simWorld) {
		w.store = newSimStore(w)
		w.hasState = true
		w.scale = reference.Pick(w.Generator, 4, 30, 30)
		w.backups = &simBackups{keep: reference.Pick(w.Generator, 1, 2, 3, 8), damaged: map[string]bool{}}
		w.run()
	})
	met.require(t, 14, simSnapshotCases)
	met.require(t, 100, simRareSnapshotCases)
}

// simBackups is the part of a schedule that has snapshots.
type simBackups struct {
	keep int
	// damaged has the keys of the records whose pieces have been harmed.
	damaged map[string]bool
}

func (w *simWorld) snapshotSection() simObject {
	if w.backups == nil {
		return simObject{"every": "0s"}
	}
	return simObject{"keep": w.backups.keep}.with("every", reference.Pick(w.Generator, time.Millisecond, 3*time.Second))
}

// hasLostInput reports whether retention has begun, after which no seed can be made or caught up.
func (w *simWorld) hasLostInput() bool { return len(w.kafka.starts) > 0 }

func (w *simWorld) actOnSnapshots() {
	switch n := w.IntN(100); {
	case n < 12:
		w.expireInput()
	case n < 15:
		w.loseCheckpoints()
	case n < 25:
		reference.Pick(w.Generator, w.owners...).backUpAtOnce()
	default:
		o := reference.Pick(w.Generator, w.owners...)
		o.save(-1)
		o.backUp()
	}
}

// backUpAtOnce gives a snapshot enough turns to be done, if nothing fails.
func (o *simOwner) backUpAtOnce() {
	for turns := 0; turns < 8 && !o.ended; turns++ {
		o.kafka.now = o.kafka.now.Add(300 * time.Millisecond)
		o.proceed()
	}
}

// backUp runs the next task of a snapshot, if there is one.
func (o *simOwner) backUp() {
	if o.runTask(snapshotQueue) != nil && o.isZombie() {
		o.count(snapshotOfZombie)
	}
}

func (o *simOwner) reopen(use func(*replica.Shard) error) error {
	return use(&replica.Shard{
		Config: o.configOf[o.writer.producer].Config, Index: o.shard, Log: simTrimmer{o.kafka, o}, Checkpoint: o.newStore(o.shard), Logger: slog.New(simLog{o.simWorld}),
		FileStore: func(context.Context) (logstore.Shard, error) { return o.store.shard(o.shard, o.disk), nil },
	})
}

// simRecordOf is a snapshot's record, read without the code that writes it.
type simRecordOf struct {
	key       string
	Entry     int64
	Positions struct {
		NextAt int64 `json:"next_at"`
		Read   []int64
		Setup  struct{ Sources []journal.Source }
	}
	Pieces, Files []struct {
		Name  string
		Epoch int64
	}
	// needs has the keys of the pieces, and then of the files.
	needs []string
}

// snapshotsOf returns a shard's, oldest first.
func (w *simWorld) snapshotsOf(shard int) (all []simRecordOf) {
	objects, err := w.store.objects.List(w.ctx, fmt.Sprintf("sim/%d/snapshots/", shard))
	w.must(err)
	for _, object := range objects {
		body, err := w.store.objects.Get(w.ctx, object.Key, 0, object.Size)
		w.must(err)
		record := simRecordOf{key: object.Key}
		w.must(json.NewDecoder(body).Decode(&record))
		for _, file := range slices.Concat(record.Pieces, record.Files) {
			record.needs = append(record.needs, fmt.Sprintf("sim/%d/%d-%s", shard, file.Epoch, file.Name))
		}
		all = append(all, record)
	}
	slices.SortStableFunc(all, func(a, b simRecordOf) int { return int(a.Entry - b.Entry) })
	return all
}

// soundSnapshotsOf leaves out those that no recovery could use.
func (w *simWorld) soundSnapshotsOf(shard int) []simRecordOf {
	has := w.store.keys(shard)
	var origin int64
	for _, r := range w.entriesOf(shard) {
		if e := w.entryIn(r); e.IsOrigin() {
			origin = e.Number
		}
	}
	return slices.DeleteFunc(w.snapshotsOf(shard), func(s simRecordOf) bool {
		return s.Entry < origin || w.backups.damaged[s.key] || slices.ContainsFunc(s.needs, func(key string) bool { return !slices.Contains(has, key) })
	})
}

// keysInSnapshots returns those that a shard's snapshots need.
func (w *simWorld) keysInSnapshots(shard int) (keys []string) {
	for _, s := range w.snapshotsOf(shard) {
		keys = append(keys, s.needs...)
	}
	return keys
}

// expireInput deletes some or all of what every shard's oldest sound snapshot has read.
func (w *simWorld) expireInput() {
	if slices.Contains(w.applied, false) {
		return // a seed may have yet to be caught up
	}
	limits := map[kafka.Partition]int64{}
	readers := map[kafka.Partition]int{}
	for shard := range w.shards {
		sound := w.soundSnapshotsOf(shard)
		if len(sound) == 0 {
			return
		}
		for i, source := range sound[0].Positions.Setup.Sources {
			p, read := layout.PartitionOf(source), sound[0].Positions.Read[i]
			if readers[p] == 0 || read < limits[p] {
				limits[p] = read
			}
			readers[p]++
		}
	}
	w.inject(inputExpired)
	short := reference.Pick[int64](w.Generator, 0, 0, 3)
	for p, limit := range limits {
		if p.Topic == simEvents || readers[p] == w.shards {
			w.kafka.starts[p] = max(w.kafka.starts[p], limit-short)
		}
	}
}

// loseCheckpoints empties Redis under a takeover, and at times harms the snapshot that it would use.
func (w *simWorld) loseCheckpoints() {
	shard := w.IntN(w.shards)
	if sound := w.soundSnapshotsOf(shard); len(sound) > 1 {
		// Snapshots of one state share their piece.
		piece := sound[len(sound)-1].needs[0]
		first := slices.IndexFunc(sound, func(s simRecordOf) bool { return s.needs[0] == piece })
		if first > 0 && w.hasInputAfter(sound[first-1]) {
			w.inject(snapshotDamaged)
			w.store.damage(piece)
			for _, s := range sound[first:] {
				w.backups.damaged[s.key] = true
			}
		}
	}
	w.inject("redis: flushed")
	w.redis.FlushAll()
	w.forgetFences()
	w.kept = nil
	w.restart(shard)
}

func (w *simWorld) hasInputAfter(s simRecordOf) bool {
	for i, source := range s.Positions.Setup.Sources {
		if s.Positions.Read[i] < w.kafka.starts[layout.PartitionOf(source)] {
			return false
		}
	}
	return true
}

func (s *simStore) damage(key string) {
	w := s.world
	objects, err := s.objects.List(w.ctx, key[:strings.LastIndex(key, "/")+1])
	w.must(err)
	size := objects[slices.IndexFunc(objects, func(o logstore.Object) bool { return o.Key == key })].Size
	body, err := s.objects.Get(w.ctx, key, 0, size)
	w.must(err)
	content, err := io.ReadAll(body)
	w.must(err)
	content[w.IntN(len(content))] ^= 1 << w.IntN(8)
	w.must(s.objects.Put(w.ctx, key, io.NewSectionReader(bytes.NewReader(content), 0, size)))
}

// isNote tells a snapshot's record, or a copy of a setup, from a file.
func isNote(key string) bool { return strings.Count(key, "/") > 2 }

func isPiece(content []byte) bool { return bytes.HasPrefix(content, []byte("streamenc snapshot\n")) }

// checkPublished follows the write of a note.
func (o *simOwner) checkPublished(key string) {
	all := o.snapshotsOf(o.shard)
	at := slices.IndexFunc(all, func(s simRecordOf) bool { return s.key == key })
	if at < 0 {
		return
	}
	o.count(snapshotTaken)
	if len(all[at].Files) > 0 {
		o.count(snapshotWithFiles)
	}
	has := o.store.keys(o.shard)
	for _, needed := range all[at].needs {
		if !slices.Contains(has, needed) {
			o.t.Fatalf("owner %d publishes %s, which needs %s, and the store lacks that", o.writer.producer, key, needed)
		}
	}
}

// checkPruned comes before the deletion of a note.
func (o *simOwner) checkPruned(key string) {
	all := o.snapshotsOf(o.shard)
	at := slices.IndexFunc(all, func(s simRecordOf) bool { return s.key == key })
	if at < 0 {
		return
	}
	o.count(snapshotPruned)
	others := slices.DeleteFunc(slices.Clone(all), func(s simRecordOf) bool { return s.key == key || s.Entry < all[at].Entry })
	if len(others) < o.backups.keep {
		o.t.Fatalf("owner %d deletes %s, and leaves %d that are as new, of %d to keep", o.writer.producer, key, len(others), o.backups.keep)
	}
}

// endedBySnapshots reports whether a takeover had a good reason to try again later.
func (o *simOwner) endedBySnapshots(err error) bool {
	if o.backups == nil || !kafka.IsTransient(err) {
		return false
	}
	if errors.Is(err, errStoreDown) {
		o.store.down = false
		return true
	}
	return o.isZombie()
}

// checkKept fails a read from before a partition's start.
func (k *simKafka) checkKept(p kafka.Partition, from int64) error {
	if from < k.starts[p] {
		return &kafka.Transient{Err: fmt.Errorf("read %v@%d: %w", p, from, kerr.OffsetOutOfRange)}
	}
	return nil
}

// simTrimmer is an owner's way to Kafka. It judges each trim.
type simTrimmer struct {
	*simKafka
	owner *simOwner
}

func (k simTrimmer) DeleteBefore(_ context.Context, p kafka.Partition, offset int64) error {
	o := k.owner
	if p.Topic != simJournal || int(p.Index) != o.shard {
		o.t.Fatalf("owner %d of shard %d trims %v", o.writer.producer, o.shard, p)
	}
	oldest := int64(math.MaxInt64)
	for _, s := range o.soundSnapshotsOf(o.shard) {
		oldest = min(oldest, s.Positions.NextAt)
	}
	if offset >= oldest {
		o.t.Fatalf("owner %d trims to offset %d, and a snapshot is of the entry at %d", o.writer.producer, offset, oldest-1)
	}
	var setup *journal.Setup
	var setupAt int64
	for _, r := range o.entriesOf(o.shard) {
		e := o.entryIn(r)
		if e.Setup != nil {
			setup = e.Setup
			setupAt = r.Offset
		}
		for i, source := range setup.Sources {
			if r.Offset < offset && e.Read[i] > k.starts[layout.PartitionOf(source)] {
				o.t.Fatalf("owner %d trims entry %d, which read %v to offset %d, and Kafka has some of that", o.writer.producer, e.Number, source, e.Read[i])
			}
		}
	}
	o.inject(journalTrimmed)
	if setupAt < offset {
		o.count(setupTrimmed)
	}
	k.starts[p] = max(k.starts[p], offset)
	if o.Chance(0.1) {
		return errSimulated
	}
	return nil
}
