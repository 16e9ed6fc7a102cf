package resharding

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/streamenc/streamenc/pipeline/internal/erasures"
	"github.com/streamenc/streamenc/pipeline/internal/replica"
	"github.com/streamenc/streamenc/pipeline/journal"
)

// merge leaves one shard with the state of all.
func (r *attempt) merge(ctx context.Context) error {
	old := r.layout()
	if old.Shards == 1 {
		return nil
	}
	r.Logger.Info("bringing the shards to one time", "shards", old.Shards)
	l := r.findLevel()
	// After an unfinished split, the others may still be made from shard 0's checkpoint.
	for shard := old.Shards - 1; shard >= 0; shard-- {
		if err := r.withOwner(ctx, shard, old, func(o *owner) error { return o.reach(ctx, l) }); err != nil {
			return err
		}
	}
	r.Logger.Info("merging the shards")
	return r.regroup(ctx, journal.Layout{Shards: 1, InputPartitions: old.InputPartitions})
}

// split gives each new shard its part of the one shard's state.
func (r *attempt) split(ctx context.Context) error {
	r.Logger.Info("splitting the state", "shards", r.report.To.Shards)
	return r.regroup(ctx, r.report.To)
}

// regroup replaces the journal's layout by another, of which one or the other has one shard.
func (r *attempt) regroup(ctx context.Context, to journal.Layout) error {
	parents := r.tails[:r.layout().Shards]
	if err := r.claimSpares(ctx, len(parents)); err != nil {
		return err
	}
	erased, err := r.erasedByAll(ctx, parents)
	if err != nil {
		return err
	}
	setups := make([]*journal.Entry, len(r.tails))
	for shard := range setups {
		setups[shard] = r.spare(shard, to.Shards)
		if shard < to.Shards {
			setups[shard] = r.regrouped(shard, to, parents)
			setups[shard].LastErasure = erased
		}
	}
	// There is no way back from the commit, so a state that cannot be made, as for want of memory, must fail before it.
	return r.withKeptShard(0, to, func(shard *replica.Shard) error {
		j, err := shard.OpenJournal(ctx)
		if err != nil {
			return err
		}
		state, err := j.StartAt(ctx, replica.Entry{Entry: setups[0]})
		if err != nil {
			return fmt.Errorf("make the state of %d shards from that of %d: %w", to.Shards, len(parents), err)
		}
		if err := r.commitSetups(ctx, setups); err != nil || to.Shards > 1 {
			return err
		}
		return r.save(ctx, 0, state)
	})
}

// erasedByAll returns the last request to erase that every parent has taken, or nil. The new shards
// take all later ones, even if some parent has too: to erase twice is the lesser harm.
func (r *attempt) erasedByAll(ctx context.Context, parents []replica.Tail) (*journal.ErasureMark, error) {
	var names []string
	for _, parent := range parents {
		mark := parent.Last.NewestErasure(parent.Last.Offset)
		if mark == nil {
			return nil, nil
		}
		names = append(names, mark.Request)
	}
	oldest := names[0]
	if slices.Min(names) != slices.Max(names) {
		requests, err := r.ReadErasures(ctx)
		if err != nil {
			return nil, err
		}
		// One that has left the topic came before all that are there.
		placeOf := func(name string) int {
			return slices.IndexFunc(requests, func(request erasures.Request) bool { return request.Request == name })
		}
		oldest = slices.MinFunc(names, func(a, b string) int { return cmp.Compare(placeOf(a), placeOf(b)) })
	}
	// No new shard has that request's entry, or its counts, as its own.
	return &journal.ErasureMark{Request: oldest, At: -1}, nil
}

// regrouped returns a shard's first setup in a layout. It goes on from its parents' positions.
func (r *attempt) regrouped(shard int, to journal.Layout, parents []replica.Tail) *journal.Entry {
	type position struct {
		journal.Source
		read int64
	}
	var positions []position
	var clock *int64
	how := &journal.Regrouping{Key: r.Config.PartitionedBy, Partitioner: r.Config.Kafka.Partitioner}
	for index, parent := range parents {
		how.Parents = append(how.Parents, journal.Parent{Entry: parent.Last.Number, NextAt: parent.Last.Offset + 1})
		if own := parent.Last.Clock; own != nil && (clock == nil || *own > *clock) {
			clock = own
		}
		for i, source := range parent.Setup.Setup.Sources {
			if (source.Labels && index == 0) || (!source.Labels && int(source.Partition)%to.Shards == shard) {
				positions = append(positions, position{source, parent.Last.Read[i]})
			}
		}
	}
	// As in any setup, the input's partitions come first, and then each label topic's.
	labelTopic := func(p position) string {
		if p.Labels {
			return p.Topic
		}
		return ""
	}
	slices.SortFunc(positions, func(a, b position) int {
		return cmp.Or(cmp.Compare(labelTopic(a), labelTopic(b)), cmp.Compare(a.Partition, b.Partition))
	})

	setup := new(*parents[0].Setup.Setup)
	setup.Shard = shard
	setup.Shards = to.Shards
	setup.Sources = nil
	e := r.next(shard, setup, nil, clock)
	setup.Origin = journal.Origin{Entry: e.Number, Regrouped: how}
	for _, p := range positions {
		setup.Sources = append(setup.Sources, p.Source)
		e.Read = append(e.Read, p.read)
	}
	return e
}
