// Package step turns Kafka records into encoded events, one journal entry at a
// time. [Machine.Step] takes a new step and writes down what it did, and
// [Machine.Redo] takes it again from that entry. Both run the same code, which
// is why recovery, replay and verification give the live run's bits.
//
// A machine's only contact with the outside is its [Schemas]. Its caller does
// the reading, the committing and the saving.
package step

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/codec/avro"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/merge"
)

// Schemas finds the schemas of one topic's records. It waits out a registry
// that is down, so an error is the record's fault ([*avro.RecordError]) or
// final.
type Schemas interface {
	Resolve(ctx context.Context, value []byte, headers []kgo.RecordHeader) (*avro.Schema, []byte, error)
}

// Catalog returns the [Schemas] of a topic.
type Catalog func(topic string) (Schemas, error)

// Override makes a machine compute other features than the journalled ones,
// over the same records in the same order.
type Override struct {
	Rules journal.Rules
	// SkipBefore, if set, replaces the journalled skips.
	SkipBefore *int64
	// SkipFrom, if set, leaves out the records stamped at or after it.
	SkipFrom *int64
}

// Machine is one shard's state. After an error from any method it is in no
// journalled state, and must be dropped. It is not safe for concurrent use.
type Machine struct {
	// Override, if set, takes effect at the next [Machine.Configure].
	Override *Override
	// Guard is held while [Machine.Step] changes the encoder, for a [Turn] at a
	// time. Another goroutine that holds it may ask [Machine.Failed], and Peek.
	Guard sync.Locker

	failed  bool
	catalog Catalog
	encoder *encoder.Encoder
	// number is the last entry applied.
	number int64
	setup  journal.Setup
	// rules are the setup's, or the override's.
	rules journal.Rules
	read  []int64
	// readers has one for each source, or nil if no target uses its labels.
	readers   []*reader
	merge     *merge.Merge[*item]
	heldBytes int64
	free      []*item
	// chained means that the next capture may be a change to the last one.
	chained bool

	// What the current step is writing to.
	sink   Sink
	tally  *Tally
	turn   turn
	output Output
	packed []byte
	// unmatchedBytes is the size of the labels that the step has given up on.
	unmatchedBytes int
}

// New returns a machine that goes on from an encoder's state, or from nothing
// if that is nil. It needs [Machine.Configure] before its first step.
func New(catalog Catalog, enc *encoder.Encoder) *Machine {
	return &Machine{Guard: new(sync.Mutex), catalog: catalog, encoder: enc, merge: merge.New[*item](0, nil)}
}

// Encoder returns the statistics. Only reading them is safe.
func (m *Machine) Encoder() *encoder.Encoder { return m.encoder }

// Failed reports whether a step broke off, leaving the encoder in no journalled state.
func (m *Machine) Failed() bool { return m.failed }

// Number is that of the last entry applied, or 0.
func (m *Machine) Number() int64 { return m.number }

// Setup returns the journalled setup in force.
func (m *Machine) Setup() journal.Setup { return m.setup }

// Read returns each source's position.
func (m *Machine) Read() []int64 { return slices.Clone(m.read) }

// Uses reports whether the source's records matter under the present rules.
func (m *Machine) Uses(source int) bool { return m.readers[source] != nil }

// Held returns the number and the size of the records read and not yet released.
func (m *Machine) Held() (records int, bytes int64) { return m.merge.Len(), m.heldBytes }

// Clock returns the encoder's clock, or nil before the first event.
func (m *Machine) Clock() *int64 {
	if clock, started := m.encoder.Clock(); started {
		return &clock
	}
	return nil
}

// Configure applies a setup entry. Sources that stay keep their held records.
func (m *Machine) Configure(ctx context.Context, e *journal.Entry) error {
	old, oldMerge := m.setup, m.merge
	frontiers := make([]merge.Frontier, len(e.Setup.Sources))
	for i, source := range e.Setup.Sources {
		frontiers[i] = merge.Unread
		if was := old.Find(source); was >= 0 {
			frontiers[i] = oldMerge.Frontier(was)
		}
	}
	if err := m.install(e.Number, *e.Setup, e.Read, frontiers); err != nil {
		return err
	}
	for mark, it := range oldMerge.All {
		if mark.Source = m.setup.Find(old.Sources[mark.Source]); mark.Source >= 0 {
			if err := m.holdAgain(ctx, mark, it.record, it.time); err != nil {
				return err
			}
		}
	}
	return nil
}

// install adopts a setup and positions, with nothing held.
func (m *Machine) install(number int64, setup journal.Setup, read []int64, frontiers []merge.Frontier) (err error) {
	m.number, m.setup, m.rules, m.read = number, setup, setup.Rules, slices.Clone(read)
	m.merge, m.heldBytes = merge.New[*item](setup.Wait.Microseconds(), frontiers), 0
	if m.Override != nil {
		m.rules = m.Override.Rules
		if m.rules.Spec.Time != setup.Spec.Time {
			return fmt.Errorf("event.time is %q, but the live run ordered its events by %q; its order cannot be followed with another time",
				m.rules.Spec.Time, setup.Spec.Time)
		}
	}
	if m.encoder == nil {
		m.encoder, err = encoder.New(m.rules.Spec)
	} else {
		m.encoder, err = m.encoder.Reconfigure(m.rules.Spec)
	}
	if err != nil {
		return err
	}
	m.encoder.Hooks.Unmatched = m.unmatched

	m.readers = make([]*reader, len(setup.Sources))
	for i, source := range setup.Sources {
		if i > 0 && source.Topic == setup.Sources[i-1].Topic {
			m.readers[i] = m.readers[i-1]
		} else if m.readers[i], err = m.newReader(source); err != nil {
			return err
		}
	}
	return nil
}

// holdAgain puts a record that was held before back at its mark. If it does not
// suit the present rules, it is rejected when its turn comes.
func (m *Machine) holdAgain(ctx context.Context, mark merge.Mark, record *kgo.Record, time int64) error {
	r := m.readers[mark.Source]
	if r == nil {
		return nil
	}
	it := m.newItem(record)
	if err := r.parse(ctx, it, m.Override == nil); err != nil {
		return err
	}
	it.time = time
	m.merge.Put(mark, it)
	m.heldBytes += int64(merge.Size(record))
	return nil
}

// Stamp returns the time that a record of one of the sources says it has.
func (m *Machine) Stamp(ctx context.Context, source journal.Source, record *kgo.Record) (stamp int64, ok bool, err error) {
	r, err := m.newReader(source)
	if err != nil || r == nil {
		return 0, false, err
	}
	it := item{record: record}
	err = r.parse(ctx, &it, false)
	return it.stamp, it.timed, err
}

// Preload hands the encoder the records of a label topic that the journal does
// not cover. Labels wait in the encoder for their time, so they may all come first.
func (m *Machine) Preload(ctx context.Context, source journal.Source, records []*kgo.Record, now int64) error {
	r, err := m.newReader(source)
	if err != nil || r == nil {
		return err
	}
	m.begin(nil)
	for _, record := range records {
		it := m.newItem(record)
		if err := r.parse(ctx, it, false); err != nil {
			return err
		}
		it.time, _ = m.timeOf(it, now)
		if err := m.handle(r, it); err != nil {
			return err
		}
	}
	return nil
}
