package step

import (
	"context"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/partitioner"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/merge"
)

// Parent is a shard's machine, after the entry that a [journal.Regrouping] names.
type Parent struct {
	*Machine
	// HasOthersKeys means that it began from a seed of all keys. What it has of other shards' is then stale.
	HasOthersKeys bool
}

// Regroup gives a new machine its state at an origin that has a [journal.Regrouping].
// The parents must have read each label topic equally far, and are used up.
func (m *Machine) Regroup(ctx context.Context, origin *journal.Entry, parents []Parent) (err error) {
	setup := origin.Setup
	frontiers := make([]merge.Frontier, len(setup.Sources))
	for i, source := range setup.Sources {
		for _, p := range parents {
			at := p.setup.Find(source)
			if at < 0 {
				continue
			}
			if p.read[at] != origin.Read[i] {
				return &DivergedError{origin.Number, fmt.Sprintf("it goes on from offset %d of %v, but shard %d stood at %d", origin.Read[i], source, p.setup.Shard, p.read[at])}
			}
			frontiers[i] = p.merge.Frontier(at)
		}
	}
	if err := levelLabels(ctx, parents); err != nil {
		return err
	}
	m.encoder, err = encoder.Regroup(m.regroupingOf(setup, parents))
	if err != nil {
		return fmt.Errorf("at journal entry %d the pipeline was resharded, which these features cannot follow: %w; "+
			"start from a snapshot made since, or replay with --fresh", origin.Number, err)
	}
	for _, p := range parents {
		m.departed = m.departed || p.departed
		for topic, ids := range p.schemas {
			m.schemas[topic] = slices.Compact(slices.Sorted(slices.Values(slices.Concat(m.schemas[topic], ids))))
		}
	}
	if err := m.install(origin.Number, *setup, origin.Read, frontiers); err != nil {
		return err
	}
	return m.takeHeld(ctx, parents)
}

func (m *Machine) regroupingOf(setup *journal.Setup, parents []Parent) encoder.Regrouping {
	how := setup.Origin.Regrouped
	r := encoder.Regrouping{Key: how.Key, Files: m.files, Sealing: m.sealing}
	for _, p := range parents {
		part := encoder.Part{Encoder: p.encoder}
		if setup.Shards > 1 {
			part.Keep = keysOf(setup, how)
		} else if p.HasOthersKeys {
			part.Keep = keysOf(&p.setup, how)
		}
		r.Parts = append(r.Parts, part)
	}
	rules := parents[0].rules
	for _, target := range rules.Spec.Targets {
		r.SharedLabels = append(r.SharedLabels, rules.LabelTopics[target.Name] != setup.Sources[0].Topic)
	}
	return r
}

// keysOf tells the keys that producers send to a setup's shard.
func keysOf(setup *journal.Setup, how *journal.Regrouping) func(key []byte) bool {
	return func(key []byte) bool {
		return int(partitioner.Named(how.Partitioner).Partition(key, setup.InputPartitions))%setup.Shards == setup.Shard
	}
}

// heldLabel is the place of a record on a topic of only labels.
type heldLabel struct {
	topic     string
	partition int32
	offset    int64
}

// levelLabels makes each parent release the labels that another already has, so that all
// hold the same ones. A label may be given early, since it waits in the encoder.
func levelLabels(ctx context.Context, parents []Parent) error {
	holders := map[heldLabel]int{}
	placeOf := func(r *kgo.Record) heldLabel { return heldLabel{r.Topic, r.Partition, r.Offset} }
	for _, p := range parents {
		for mark, it := range p.merge.All {
			if p.setup.Sources[mark.Source].Labels {
				holders[placeOf(it.record)]++
			}
		}
	}
	for _, p := range parents {
		p.begin(nil)
		kept := merge.New[*item](0, make([]merge.Frontier, len(p.read)))
		p.merge.Release(func(mark merge.Mark, it *item) bool {
			if p.setup.Sources[mark.Source].Labels && holders[placeOf(it.record)] < len(parents) {
				p.enqueue(p.readers[mark.Source], it)
			} else {
				kept.Put(mark, it)
			}
			return true
		})
		if err := p.flush(ctx); err != nil {
			return err
		}
		p.merge = kept
	}
	return nil
}

// takeHeld holds what the parents did of the machine's sources. All have the first one's labels.
func (m *Machine) takeHeld(ctx context.Context, parents []Parent) error {
	for i, p := range parents {
		for mark, it := range p.merge.All {
			source := p.setup.Sources[mark.Source]
			mark.Source = m.setup.Find(source)
			if mark.Source < 0 || (source.Labels && i > 0) {
				continue
			}
			if err := m.holdAgain(ctx, mark, it.record, it.time); err != nil {
				return err
			}
		}
	}
	return nil
}

// HeldRecords visits those that have been read and not yet released.
func (m *Machine) HeldRecords(yield func(*kgo.Record) bool) {
	for _, it := range m.merge.All {
		if !yield(it.record) {
			return
		}
	}
}

// FieldOf returns the text that one of a source's records has in one of [encoder.Spec.Fields].
// It is empty for a record that is no event.
func (m *Machine) FieldOf(ctx context.Context, source int, record *kgo.Record, field string) ([]byte, error) {
	it := item{record: record}
	err := m.readers[source].parse(ctx, &it)
	at := slices.Index(m.rules.Spec.Fields(), field)
	if err != nil || it.rejection != nil || !it.isEvent || at < 0 {
		return nil, err
	}
	return it.event.Fields[at], nil
}
