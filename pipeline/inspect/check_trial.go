package inspect

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/internal/finding"
	"github.com/streamenc/streamenc/internal/kafkarecord"
	"github.com/streamenc/streamenc/pipeline/internal/layout"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/merge"
	"github.com/streamenc/streamenc/pipeline/step"
)

// trial is a [step.Sink] that notes what became of a sample.
type trial struct {
	// times lists each input partition's event times.
	times  map[int32][]int64
	topics map[string]*topicTrial
	tally  step.Tally
}

// topicTrial counts one topic's records in a sample.
type topicTrial struct {
	records, invalid, tombstones int
	// example is the place and cause of the first invalid record.
	example string
}

func (t *trial) Output(o *step.Output) error {
	t.times[o.Input.Partition] = append(t.times[o.Input.Partition], o.AsOf)
	return nil
}

// Reject leaves out the reasons that depend on records outside the sample.
func (t *trial) Reject(r *step.Rejection) {
	topic := t.topics[r.Record.Topic]
	if r.Reason == step.Tombstone {
		topic.tombstones++
	}
	if r.Reason == step.Invalid {
		topic.invalid++
		if topic.example == "" {
			topic.example = fmt.Sprintf("%s: %v", kafkarecord.Place(r.Record), r.Err)
		}
	}
}

// try takes each source's records through a machine of their own.
func (k *checker) try(ctx context.Context, setup *journal.Entry, sample [][]*kgo.Record, limits step.Limits) (*trial, error) {
	t := &trial{times: map[int32][]int64{}, topics: map[string]*topicTrial{}}
	for _, topic := range layout.InputsOf(k.config) {
		t.topics[topic] = new(topicTrial)
	}
	in := merge.NewInbox(setup.Read, 0)
	for i, records := range sample {
		end := setup.Read[i]
		if len(records) > 0 {
			end = records[len(records)-1].Offset + 1
		}
		in.EndAt(i, end)
		in.Deliver(i, records, end, 0)
		t.topics[setup.Setup.Sources[i].Topic].records += len(records)
		limits.Records += len(records)
	}
	if limits.Records == 0 {
		return t, nil
	}
	limits.Bytes = math.MaxInt
	limits.Held = math.MaxInt64
	m := step.NewMachine(step.Options{Formats: k.servers.Schemas.Resolver})
	if err := m.Configure(ctx, setup); err != nil {
		return nil, err
	}
	if c := k.config; c.Shards > 1 {
		m.ExpectKeys(c.PartitionedBy, c.Kafka.Partitioner)
	}
	for {
		entry, taken, err := m.Step(ctx, in, setup.Now, limits, t)
		t.tally.Add(taken)
		if err != nil || entry == nil {
			return t, err
		}
	}
}

// tryFirstRecords finds a new pipeline whose oldest input would stop it. That is
// only a warning, since the run looks further for a good record than a sample does.
func (k *checker) tryFirstRecords(ctx context.Context, s *samples) {
	willStop := slices.ContainsFunc(k.findings, func(f Finding) bool { return f.Level == Error })
	if s.running != nil || willStop {
		return
	}
	if _, err := k.try(ctx, s.setup, s.next, step.Limits{FirstRejections: k.config.Limits.FirstRejections}); err != nil {
		k.add(Warning, "records", "the oldest may stop the run: %v", err)
	}
}

// tryRecords finds what no schema shows, such as a label outside its type.
func (k *checker) tryRecords(ctx context.Context, s *samples) {
	// There is no limit on first rejections: a sample may begin with a healthy topic's junk.
	t, err := k.try(ctx, s.setup, s.newest, step.Limits{})
	if err != nil {
		if !k.reported(err) {
			k.add(Error, "records", "%v", err)
		}
		return
	}
	count := 0
	for _, topic := range t.topics {
		count += topic.records
	}
	readable := count > 0
	for _, name := range layout.InputsOf(k.config) {
		switch topic := t.topics[name]; {
		case topic.records > 0 && topic.tombstones == topic.records:
			k.add(Error, "records", "all of the newest %d of topic %s would be rejected, as they have no value; correct the topic's name or its producer", topic.records, name)
		case topic.records > 0 && topic.tombstones+topic.invalid == topic.records:
			k.add(Error, "records", "all of the newest %d of topic %s would be rejected, so correct the config or their producer; %s", topic.records, name, topic.example)
		case topic.invalid > 0:
			k.add(Warning, "records", "%d of the newest %d would be rejected as invalid, so correct the config or their producer; %s", topic.invalid, count, topic.example)
		default:
			continue
		}
		readable = false
	}
	if readable {
		k.add(OK, "records", "the newest %d can be read", count)
	}
	for _, f := range t.tally.Findings(k.config.Spec(), 1) {
		// The event of such a label may be outside the sample.
		if f.Kind != finding.LabelUnknownID {
			k.add(Warning, "records", "among the newest %d, %v", count, f)
		}
	}
	for _, times := range t.times {
		if span := times[len(times)-1] - times[0]; span > 0 {
			k.rate += float64(len(times)-1) * 1e6 / float64(span)
		}
	}
}

// compareSpellings finds the values that a shard's state, which may be a seed's, spells otherwise than the newest records.
func (k *checker) compareSpellings(ctx context.Context, subject string, m *step.Machine) {
	if k.samples == nil {
		return
	}
	var found finding.List
	for i, source := range k.samples.setup.Setup.Sources {
		// Records that cannot be read are for tryRecords to report.
		more, _ := m.CompareSpellings(ctx, source, k.samples.newest[i])
		found.Add(more...)
	}
	for _, f := range found {
		k.add(Warning, subject, "%v", f)
	}
}
