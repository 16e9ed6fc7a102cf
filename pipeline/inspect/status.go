package inspect

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/streamenc/streamenc/pipeline/history"
	"github.com/streamenc/streamenc/pipeline/internal/layout"
	"github.com/streamenc/streamenc/pipeline/internal/replica"
	"github.com/streamenc/streamenc/pipeline/internal/servers"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/kafka"
	"github.com/streamenc/streamenc/pipeline/seed"
	"github.com/streamenc/streamenc/statestore"
)

// Status is how a pipeline stands, by what Kafka, Redis and state.store say.
type Status struct {
	Name     string        `json:"name"`
	Shards   []ShardStatus `json:"shards"`
	Standbys []Instance    `json:"standbys"`
	// Problems says what could not be found out.
	Problems []string `json:"problems"`
}

// Instance is a process in the pipeline's group.
type Instance struct {
	Host     string `json:"host"`
	MemberID string `json:"member_id"`
}

// ShardStatus is one shard. What it does not have is nil.
type ShardStatus struct {
	Shard int       `json:"shard"`
	Owner *Instance `json:"owner"`
	// Lag and LabelLag count the offsets not yet read, of events and of labels.
	Lag        int64       `json:"lag"`
	LabelLag   int64       `json:"label_lag"`
	Clock      *time.Time  `json:"clock"`
	LastStep   *time.Time  `json:"last_step"`
	Recent     Recent      `json:"recent"`
	Checkpoint *Checkpoint `json:"checkpoint"`
	// Snapshots has those in state.store that lack nothing, newest first.
	Snapshots []Snapshot `json:"snapshots,omitempty"`
}

// Recent counts what a shard's last steps gave.
type Recent struct {
	Encoded  int            `json:"encoded"`
	Late     int            `json:"late"`
	Rejected map[string]int `json:"rejected"`
	// LateShare is of the events encoded, and RejectedShare of those and the dead letters.
	LateShare     float64 `json:"late_share"`
	RejectedShare float64 `json:"rejected_share"`
}

// Checkpoint is what Redis has of a shard. An old one is no worry if it is not behind.
type Checkpoint struct {
	SavedAt    time.Time `json:"saved_at"`
	AgeSeconds float64   `json:"age_seconds"`
	Bytes      int64     `json:"bytes"`
	// StepsBehind counts the journal entries that a restart would take again.
	StepsBehind int64 `json:"steps_behind"`
	// Files and FileBytes are the part of the state that it has in state.store.
	Files     int   `json:"files,omitempty"`
	FileBytes int64 `json:"file_bytes,omitempty"`
}

// StatusOf counts, for [Recent], the steps within span of each shard's last.
// It needs Kafka, and tells what it can without the group, Redis and state.store.
func StatusOf(ctx context.Context, connected *history.Servers, span time.Duration) (Status, error) {
	return statusOf(ctx, (*servers.Servers)(connected), span)
}

func statusOf(ctx context.Context, servers *servers.Servers, span time.Duration) (Status, error) {
	c := servers.Config
	status := Status{Name: c.Name, Shards: make([]ShardStatus, c.Shards), Standbys: []Instance{}, Problems: []string{}}
	if _, err := servers.Cluster.Identify(ctx, c.JournalTopic()); errors.Is(err, kafka.ErrNoTopic) {
		return status, fmt.Errorf("pipeline %s has not run, as there is no topic %s; check the config's name, or start it with streamenc run", c.Name, c.JournalTopic())
	}
	if err := status.findOwners(ctx, servers); err != nil {
		status.Problems = append(status.Problems, fmt.Sprintf("the owners are unknown: describe group %s: %v", layout.OwnersGroup(c.Name), err))
	}
	_, noRedis := servers.Store(ctx, 0)
	if noRedis != nil {
		status.Problems = append(status.Problems, noRedis.Error())
	}
	for i := range status.Shards {
		shard := &status.Shards[i]
		shard.Shard = i
		// The checkpoint is read first, so that it cannot be ahead of the journal.
		var saved int64
		if noRedis == nil {
			var err error
			saved, err = shard.readCheckpoint(ctx, servers)
			if err != nil && !errors.Is(err, statestore.ErrNone) {
				status.Problems = append(status.Problems, err.Error())
			}
		}
		if err := servers.WithShard(i, nil, func(past *replica.Shard) error { return shard.readJournal(ctx, past, span, saved) }); err != nil {
			return status, err
		}
	}
	if err := status.findSnapshots(ctx, servers); err != nil {
		status.Problems = append(status.Problems, fmt.Sprintf("the snapshots are unknown: %v", err))
	}
	return status, nil
}

func (s *Status) findOwners(ctx context.Context, servers *servers.Servers) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	name := layout.OwnersGroup(s.Name)
	groups, err := servers.Cluster.Admin().DescribeGroups(ctx, name)
	err = errors.Join(err, groups[name].Err)
	if errors.Is(err, kerr.GroupIDNotFound) {
		return nil
	}
	for _, member := range groups[name].Members {
		instance := Instance{strings.TrimPrefix(member.ClientHost, "/"), member.MemberID}
		owns := false
		if assigned, ok := member.Assigned.AsConsumer(); ok {
			for _, topic := range assigned.Topics {
				for _, shard := range topic.Partitions {
					owns = true
					if int(shard) < len(s.Shards) {
						s.Shards[shard].Owner = &instance
					}
				}
			}
		}
		if !owns {
			s.Standbys = append(s.Standbys, instance)
		}
	}
	return err
}

// readCheckpoint returns the last journal entry that it includes.
func (s *ShardStatus) readCheckpoint(ctx context.Context, servers *servers.Servers) (int64, error) {
	store, err := servers.Store(ctx, s.Shard)
	if err != nil {
		return 0, err
	}
	data, err := store.Meta(ctx)
	if err != nil {
		return 0, err
	}
	meta, err := seed.ParseMeta(data)
	if err != nil || meta.Progress == nil {
		return 0, err
	}
	info, err := store.Info(ctx)
	if err == nil {
		s.Checkpoint = &Checkpoint{SavedAt: info.SavedAt.UTC(), AgeSeconds: max(0, time.Since(info.SavedAt).Round(time.Millisecond).Seconds()), Bytes: info.Bytes}
		s.Checkpoint.Files = info.Files
		s.Checkpoint.FileBytes = info.FileBytes
	}
	return meta.Entry, err
}

func (s *ShardStatus) readJournal(ctx context.Context, past *replica.Shard, span time.Duration, saved int64) error {
	r := &s.Recent
	rejected := 0
	r.Rejected = map[string]int{}
	survey, err := past.Survey(ctx, span, func(e *journal.Entry) {
		r.Encoded += e.Outputs
		r.Late += e.Late
		for reason, n := range e.DeadLetters {
			r.Rejected[reason] += n
			rejected += n
		}
	})
	if err != nil {
		return err
	}
	r.LateShare = float64(r.Late) / float64(max(r.Encoded, 1))
	r.RejectedShare = float64(rejected) / float64(max(r.Encoded+rejected, 1))

	// The config's partitions may be more than the last owner knew of.
	now, err := past.Describe(ctx, time.Now())
	if err != nil {
		return err
	}
	for i, source := range now.Setup.Sources {
		t, err := past.Topic(ctx, source.Topic)
		if err != nil {
			return err
		}
		lag := &s.Lag
		if source.Labels {
			lag = &s.LabelLag
		}
		*lag += max(0, t.High[source.Partition]-position(survey, source, now.Read[i]))
	}
	if last := survey.Last; last != nil {
		s.LastStep = timeOf(last.Now)
		if last.Clock != nil {
			s.Clock = timeOf(*last.Clock)
		}
		if s.Checkpoint != nil {
			s.Checkpoint.StepsBehind = last.Number - saved
		}
	}
	return nil
}

// position is where the pipeline would go on reading a source whose oldest offset is start.
func position(survey replica.Survey, source journal.Source, start int64) int64 {
	if survey.Last != nil {
		if at := survey.Setup.Find(source); at >= 0 && layout.SameTopic(survey.Setup.Sources[at].TopicID, source.TopicID) {
			return max(start, survey.Last.Read[at])
		}
	}
	return start
}
