package inspect

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/pipeline/internal/backup"
	"github.com/streamenc/streamenc/pipeline/internal/servers"
)

// Snapshot is one that a shard keeps in state.store.
type Snapshot struct {
	// Address is as --seed takes it.
	Address    string    `json:"address"`
	TakenAt    time.Time `json:"taken_at"`
	AgeSeconds float64   `json:"age_seconds"`
	// Entry is the last of the journal that it includes.
	Entry int64 `json:"entry"`
}

func (s *Status) findSnapshots(ctx context.Context, servers *servers.Servers) error {
	if !servers.Config.HasState() {
		return nil
	}
	journal, err := servers.Cluster.Identify(ctx, servers.Config.JournalTopic())
	if err != nil {
		return err
	}
	for i := range s.Shards {
		store, err := servers.FileStore(ctx, i)
		if err != nil {
			return err
		}
		listing, err := backup.List(ctx, store, journal.ID)
		if err != nil {
			return err
		}
		for _, kept := range listing.Whole() {
			age := max(0, time.Since(kept.TakenAt).Round(time.Millisecond).Seconds())
			s.Shards[i].Snapshots = append(s.Shards[i].Snapshots, Snapshot{kept.Address(), kept.TakenAt, age, kept.Entry})
		}
	}
	return nil
}

// checkTrimming only warns, since a run goes on without the right. It trusts a broker that lists none.
func (k *checker) checkTrimming(ctx context.Context) {
	if !k.config.TrimsJournal() {
		return
	}
	name := k.config.JournalTopic()
	ctx, cancel := context.WithTimeout(kadm.WithAuthorizedOps(ctx), requestTimeout)
	defer cancel()
	// A journal that cannot be described is a finding already.
	topics, _ := k.servers.Cluster.Admin().ListTopics(ctx, name)
	if granted := topics[name].AuthorizedOperations; len(granted) > 0 && !slices.Contains(granted, kadm.OpDelete) {
		k.add(Warning, "topic "+name, "this user lacks DELETE on it, so it will not be trimmed, and will grow; grant that, or set state.snapshots.trim_journal to false")
	}
}

// checkSchedule judges an input's retention, in words and as a time that may be 0, for a config that takes snapshots.
func (k *checker) checkSchedule(subject, kept string, keeps time.Duration) {
	every := k.config.State.Snapshots.Every
	if keeps > 0 && keeps < 2*time.Duration(every) {
		k.add(Warning, subject, "it keeps %s, and a recovery from a snapshot needs the input since that was taken; set state.snapshots.every, now %v, to %v or less",
			kept, every, config.Duration(keeps/2))
		return
	}
	k.add(Note, subject, "it keeps %s; past that, Redis and the snapshot taken every %v hold the only copy of the totals", kept, every)
}
