package replica

import (
	"context"
	"fmt"
	"slices"

	"github.com/streamenc/streamenc/pipeline/internal/layout"
	"github.com/streamenc/streamenc/pipeline/journal"
)

// readableFrom returns the offset from which Kafka still has a source's records
// in [from, end), or an error if the replica cannot do without the others.
func (r *Replica) readableFrom(ctx context.Context, source journal.Source, from, end int64) (int64, error) {
	if r.trustsTopics {
		return from, nil
	}
	t, err := r.journal.shard.Topic(ctx, source.Topic)
	if err != nil {
		return 0, err
	}
	if !layout.SameTopic(t.ID, source.TopicID) || int(source.Partition) >= len(t.High) || t.High[source.Partition] < end {
		if r.acceptLoss {
			return end, nil
		}
		return 0, gap("%v no longer has the records that were read from it: the topic was deleted, recreated or cut short", source)
	}
	start := t.Start[source.Partition]
	switch {
	case start <= from || r.acceptLoss:
	case r.history != nil:
		err = r.checkCovered(ctx, source, start)
	default:
		err = gap("retention has taken offsets %d to %d of %v", from, start-1, source)
	}
	return min(max(from, start), end), err
}

// CheckBeginning makes sure that the pipeline began with nothing, and that
// Kafka still has the first records that it read.
func (j *Journal) CheckBeginning(ctx context.Context) error {
	first, err := j.First(ctx)
	if err != nil {
		return err
	}
	if digest := first.Setup.Origin.Seed; digest != "" {
		return &SeedError{first.Number, digest}
	}
	empty := &Replica{journal: j}
	for i, source := range first.Setup.Sources {
		if _, err := empty.readableFrom(ctx, source, first.Read[i], first.Read[i]); err != nil {
			return err
		}
	}
	return nil
}

// checkStarts makes sure that the records that were gone before a pipeline
// began, and so are in no entry, are in the replica's history.
func (r *Replica) checkStarts(ctx context.Context, first *journal.Entry) error {
	for i, source := range first.Setup.Sources {
		if first.Read[i] == 0 || !r.machine.Uses(i) {
			continue
		}
		if err := r.checkCovered(ctx, source, first.Read[i]); err != nil {
			return err
		}
	}
	return nil
}

// checkCovered makes sure that the source's records before start are in the
// replica's history. They are, if the first one after them is in it too.
func (r *Replica) checkCovered(ctx context.Context, source journal.Source, start int64) error {
	shard := r.journal.shard
	t, err := shard.Topic(ctx, source.Topic)
	if err != nil || slices.Contains(r.covered, source) || r.acceptLoss {
		return err
	}
	var end int64
	if layout.SameTopic(t.ID, source.TopicID) {
		start = max(start, t.Start[source.Partition])
		end = t.Stable[source.Partition]
	}
	until := *r.history.Meta.Until
	lost := fmt.Sprintf("%s covers what is stamped before %s, but %v has lost its records before offset %d", r.history.Name, TimeText(until), source, start)
	for start < end {
		records, next, err := shard.Log.Read(ctx, layout.PartitionOf(source), start, end)
		if err != nil {
			return err
		}
		for _, record := range records {
			switch stamp, ok, err := r.machine.Stamp(ctx, source, record); {
			case err != nil:
				return err
			case ok && stamp >= until:
				return gap("%s, and the oldest left is stamped %s; make a snapshot with a later --until", lost, TimeText(stamp))
			case ok:
				r.covered = append(r.covered, source)
				return nil
			}
		}
		start = next
	}
	return gap("%s, and none is left to show that they were older", lost)
}

// carryPositions makes e go on from where an earlier setup's sources were read
// to. If some cannot, it moves them to what Kafka has and returns the gap.
func (s *Shard) carryPositions(ctx context.Context, e *journal.Entry, old *journal.Setup, read []int64) (lost, err error) {
	for i, source := range e.Setup.Sources {
		was := old.Find(source)
		if was < 0 {
			continue
		}
		t, err := s.Topic(ctx, source.Topic)
		if err != nil {
			return nil, err
		}
		start, high := t.Start[source.Partition], t.High[source.Partition]
		if !layout.SameTopic(old.Sources[was].TopicID, source.TopicID) {
			lost = gap("topic %s was deleted and recreated, so any records not yet read from it are gone", source.Topic)
			continue
		}
		e.Setup.Sources[i].TopicID = layout.BestID(old.Sources[was].TopicID, source.TopicID)
		switch {
		case read[was] < start:
			lost = gap("retention took offsets %d to %d of %v before they were read", read[was], start-1, source)
		case read[was] > high:
			lost = gap("%v was read to offset %d, but now ends at %d: the broker has lost records", source, read[was], high)
			e.Read[i] = high
		default:
			e.Read[i] = read[was]
		}
	}
	return lost, nil
}
