package inspect

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/pipeline/internal/layout"
	"github.com/streamenc/streamenc/pipeline/internal/replica"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/kafka"
	"github.com/streamenc/streamenc/pipeline/merge"
)

// sampleSize is how many offsets of each partition a sample spans, and
// sampleBytes about the most that one sample holds.
const (
	sampleSize  = 200
	sampleBytes = 64 << 20
)

// samples holds, by source, the records that the run would read next, and the newest.
type samples struct {
	// setup reads every partition, as a single shard would.
	setup        *journal.Entry
	next, newest [][]*kgo.Record
	// running is a setup in force, or nil if the pipeline is new.
	running *journal.Setup
}

func (s *samples) records(topic string) iter.Seq[*kgo.Record] {
	return func(yield func(*kgo.Record) bool) {
		for _, r := range slices.Concat(slices.Concat(s.next, s.newest)...) {
			if r.Topic == topic && r.Value != nil && !yield(r) {
				return
			}
		}
	}
}

func (k *checker) sample(ctx context.Context) (s *samples, err error) {
	whole, cluster := *k.config, k.servers.Cluster
	whole.Shards = 1
	log := cluster.NewLog()
	defer log.Close()
	s = new(samples)
	if s.setup, err = (&replica.Shard{Config: &whole, Log: log}).Describe(ctx, time.Now()); err != nil {
		return nil, err
	}
	surveys := make([]replica.Survey, k.config.Shards)
	for shard := range surveys {
		// A journal that cannot be read is for the trial of recovery to report.
		_ = k.servers.WithShard(shard, nil, func(past *replica.Shard) (err error) {
			surveys[shard], err = past.Survey(ctx, 0, func(*journal.Entry) {})
			return err
		})
		s.running = cmp.Or(s.running, surveys[shard].Setup)
	}
	partitions := layout.PartitionsOf(s.setup.Setup)
	var next, newest []int64
	ends := cluster.Ends(ctx, partitions, true)
	for i, source := range s.setup.Setup.Sources {
		start := s.setup.Read[i]
		next = append(next, position(surveys[int(source.Partition)%len(surveys)], source, start))
		newest = append(newest, max(start, ends[i]-sampleSize))
	}
	if s.next, err = fetch(ctx, cluster, partitions, next, ends); err != nil {
		return nil, err
	}
	s.newest, err = fetch(ctx, cluster, partitions, newest, ends)
	return s, err
}

// fetch returns the records among each partition's sampleSize offsets from from.
func fetch(ctx context.Context, cluster *kafka.Cluster, partitions []kafka.Partition, from, ends []int64) ([][]*kgo.Record, error) {
	records := make([][]*kgo.Record, len(partitions))
	var wanted []kafka.Partition
	var places []int
	var starts []int64
	for i, p := range partitions {
		if from[i] < ends[i] {
			wanted = append(wanted, p)
			places = append(places, i)
			starts = append(starts, from[i])
		}
	}
	if len(wanted) == 0 {
		return records, nil
	}
	reader, err := cluster.NewReader(wanted, starts)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	done := map[int]bool{}
	for bytes := 0; len(done) < len(wanted) && bytes < sampleBytes; {
		all, err := reader.Poll(ctx)
		if ctx.Err() != nil {
			break // a smaller sample will do
		}
		if err != nil {
			return nil, err
		}
		for _, f := range all {
			i := places[f.Place]
			end := min(from[i]+sampleSize, ends[i])
			for _, r := range f.Records {
				if r.Offset < end {
					records[i] = append(records[i], r)
					bytes += merge.Size(r)
				}
			}
			if f.Next >= end {
				done[i] = true
				reader.Pause(f.Place, true)
			}
		}
	}
	return records, nil
}
