// Package step turns Kafka records into encoded events, one journal entry at a
// time. [Machine.Step] takes a new step and writes down what it did, and
// [Machine.RedoWith] takes it again from that entry. Both run the same code,
// which is why recovery, replay and verification give the live run's bits.
//
// A machine's only contacts with the outside are its [Formats] and its encoder's
// files. Its caller does the reading, the committing and the saving.
package step

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/internal/advice"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/merge"
)

// Formats returns what reads a topic's records. That must wait out a registry
// that is down, so that an error is the record's fault ([codec.ErrBadRecord]) or final.
type Formats func(topic string) (codec.Resolver, error)

// Override makes a machine compute other features than the journalled ones,
// over the same records in the same order.
type Override struct {
	Rules journal.Rules
	// SkipBefore, if set, replaces the journalled skips.
	SkipBefore *int64
	// SkipFrom, if set, leaves out the records stamped at or after it.
	SkipFrom *int64
}

// Options are the choices that a machine is made with.
type Options struct {
	Formats Formats
	// Override and Guard are the first values of the machine's fields, and may be nil.
	Override *Override
	Guard    sync.Locker
	// Files takes the rows that Sealing moves out of memory, and must have those of a
	// resumed state. If it is nil, all of the state is in memory. The caller closes it.
	Files   encoder.Files
	Sealing encoder.Sealing
}

// Machine is one shard's state.
//
// Invariant: between calls it is the state after journal entry [Machine.Number].
// Each record before [Machine.Read] has then been rejected, or given to the
// encoder, or is held. After any error but a [*Halt] that is no longer so, and
// the machine must be dropped. It is not safe for concurrent use.
type Machine struct {
	// Override, if set, takes effect at the next [Machine.Configure]. Without
	// one the machine follows the journal's own rules.
	Override *Override
	// Guard is held while a step changes the encoder, for one batch at a time.
	// Another goroutine that holds it may ask [Machine.Failed], Peek, and call [Machine.LookedUp].
	Guard sync.Locker

	failed  bool
	formats Formats
	files   encoder.Files
	sealing encoder.Sealing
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
	// parsed has one for each source.
	parsed []parsedAhead
	// columns counts the features.
	columns int
	// turn is the one being filled, and making has those whose records are not yet in their batch.
	turn   *turn
	making []*turn
	// These are kept to be used again.
	free      []*item
	freeTurns []*turn
	events    []*encoder.Event
	// shortTurns needs the guard. It counts those to come that suit lookups.
	shortTurns int
	// heldBack has, by source, the records taken from the inbox whose rejection is
	// put off. They count as not read.
	heldBack      [][]*item
	heldBackBytes int
	// awaited is the last record whose successors were waited for, and since when.
	awaited struct {
		after *kgo.Record
		since int64
	}
	// schemas is as in a checkpoint's progress.
	schemas map[string][]string
	// overLabelLimit means that the last step could not give up all the labels that it should have.
	overLabelLimit bool
	// extendsCheckpoint means that the next capture may be a change to the last one.
	extendsCheckpoint bool
	// departed means that the state may differ from the live run's, because a
	// step since the last origin had other rules or other input.
	departed bool
	watcher
	placement advice.Placement

	// What the current step is writing to.
	sink   Sink
	tally  *Tally
	packed []byte
	// cores is [spareCores].
	cores int
	// unmatchedBytes is the size of the labels that the step has given up on, and unmatchedBefore the last step's.
	unmatchedBytes, unmatchedBefore int
	// givingUp means that they are unmatched for want of room.
	givingUp bool
	misses   misses
	// spared is as in advice.ForgetImpossible, and forgotKnownAt says whether that has changed an event.
	spared        uint64
	forgotKnownAt bool
}

// NewMachine returns one that has seen nothing. It needs [Machine.Configure]
// before its first step.
func NewMachine(o Options) *Machine {
	if o.Guard == nil {
		o.Guard = new(sync.Mutex)
	}
	return &Machine{
		Override: o.Override, Guard: o.Guard, formats: o.Formats, files: o.Files, sealing: o.Sealing,
		schemas: map[string][]string{}, merge: merge.New[*item](0, nil), turn: new(turn),
	}
}

// Encoder returns the statistics. Only reading them is safe.
func (m *Machine) Encoder() *encoder.Encoder { return m.encoder }

// Failed reports whether a step broke off, leaving the encoder in no journalled
// state, or the encoder could not use its files.
func (m *Machine) Failed() bool { return m.failed || (m.encoder != nil && m.encoder.Err() != nil) }

// Err is [encoder.Encoder.Err] for the goroutine that takes the steps. It takes
// the guard, since a lookup may be what ends the encoder.
func (m *Machine) Err() error {
	if m.files == nil {
		return nil
	}
	m.Guard.Lock()
	defer m.Guard.Unlock()
	return m.encoder.Err()
}

// Number is that of the last entry applied, or 0.
func (m *Machine) Number() int64 { return m.number }

// Setup returns the journalled setup in force.
func (m *Machine) Setup() journal.Setup { return m.setup }

// FollowsJournal reports whether the machine computes the journalled features, and not an [Override]'s.
func (m *Machine) FollowsJournal() bool { return m.Override == nil }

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
	if e.IsOrigin() {
		m.departed = false
	}
	if err := m.install(e.Number, *e.Setup, e.Read, frontiers); err != nil {
		return err
	}
	for mark, it := range oldMerge.All {
		mark.Source = m.setup.Find(old.Sources[mark.Source])
		if mark.Source < 0 {
			continue
		}
		if err := m.holdAgain(ctx, mark, it.record, it.time); err != nil {
			return err
		}
	}
	return nil
}

// install adopts a setup and positions, with nothing held.
func (m *Machine) install(number int64, setup journal.Setup, read []int64, frontiers []merge.Frontier) error {
	m.number = number
	m.setup = setup
	m.read = slices.Clone(read)
	m.merge = merge.New[*item](setup.Wait.Microseconds(), frontiers)
	m.heldBytes = 0
	m.heldBack = make([][]*item, len(setup.Sources))
	m.heldBackBytes = 0
	m.parsed = make([]parsedAhead, len(setup.Sources))
	m.rules = setup.Rules
	if !m.FollowsJournal() {
		m.rules = m.Override.Rules
	}
	if m.rules.TimeSource() != setup.TimeSource() {
		return fmt.Errorf("event.time is %q, but the live run ordered its events by %q; its order cannot be followed with another time",
			m.rules.TimeSource(), setup.TimeSource())
	}
	if err := m.installEncoder(); err != nil {
		return err
	}
	m.columns = len(m.rules.Spec.Columns())
	m.installWatch()
	return m.installReaders()
}

func (m *Machine) installEncoder() (err error) {
	old := m.encoder
	if old == nil {
		m.encoder, err = encoder.New(m.rules.Spec)
	} else {
		m.encoder, err = old.Reconfigure(m.rules.Spec)
	}
	if err != nil {
		return err
	}
	if m.encoder != old {
		m.extendsCheckpoint = false
	}
	m.encoder.Hooks.Missed = func(miss encoder.Miss) { m.misses.last = miss }
	m.encoder.Hooks.Unmatched = m.unmatched
	m.encoder.Hooks.CameAfter = m.cameAfter
	if old == nil {
		return m.placeRows()
	}
	return nil
}

// placeRows moves the older rows of a new or loaded encoder to where this machine keeps them.
func (m *Machine) placeRows() error {
	if m.files != nil {
		m.encoder.UseFiles(m.files)
		return m.encoder.StartSealing(m.sealing)
	}
	if len(m.encoder.ListFiles()) > 0 {
		return m.encoder.Unseal()
	}
	return nil
}

// installReaders gives the partitions of one topic the same reader.
func (m *Machine) installReaders() error {
	sources := m.setup.Sources
	m.readers = make([]*reader, len(sources))
	for i, source := range sources {
		if i > 0 && source.Topic == sources[i-1].Topic {
			m.readers[i] = m.readers[i-1]
			continue
		}
		r, err := m.openReader(source)
		if err != nil {
			return err
		}
		m.readers[i] = r
	}
	return nil
}

// openReader returns nil for a label topic that no target uses.
func (m *Machine) openReader(source journal.Source) (*reader, error) {
	r, err := newReader(m.rules, &m.setup, source)
	if err != nil || r == nil {
		return nil, err
	}
	resolver, err := m.formats(source.Topic)
	if err != nil {
		return nil, err
	}
	r.resolver = asRetrying(resolver)
	r.allowCopies(resolver, m.rules, m.setup, source)
	for _, id := range m.schemas[source.Topic] {
		r.resolver.Trust(id)
	}
	if !m.readsOtherwise() {
		return r, nil
	}
	r.live, err = newReader(m.setup.Rules, &m.setup, source)
	if r.live != nil {
		r.live.resolver = r.resolver
	}
	return r, err
}

// holdAgain puts a record that was held before back at its mark. If it does not
// suit the present rules, it is rejected when its turn comes.
func (m *Machine) holdAgain(ctx context.Context, mark merge.Mark, record *kgo.Record, time int64) error {
	r := m.readers[mark.Source]
	if r == nil {
		return nil
	}
	it := m.newItem(record)
	if err := r.parseAccepted(ctx, it); err != nil {
		return err
	}
	m.trustSchema(r, it)
	// An override's output does not go to the journalled topic.
	if m.FollowsJournal() {
		it.checkSize()
	}
	it.time = time
	m.merge.Put(mark, it)
	m.heldBytes += int64(it.size)
	return nil
}

// Stamp returns the time that a record of one of the sources says it has.
func (m *Machine) Stamp(ctx context.Context, source journal.Source, record *kgo.Record) (stamp int64, ok bool, err error) {
	r, err := m.openReader(source)
	if err != nil || r == nil {
		return 0, false, err
	}
	it := item{record: record}
	err = r.parse(ctx, &it)
	return it.stamp, it.timed, err
}

// Preload hands the encoder the records of a label topic that the journal does
// not cover. Labels wait in the encoder for their time, so they may all come first.
func (m *Machine) Preload(ctx context.Context, source journal.Source, records []*kgo.Record, now int64) error {
	r, err := m.openReader(source)
	if err != nil || r == nil {
		return err
	}
	m.begin(nil)
	for _, record := range records {
		it := m.newItem(record)
		if err := r.parse(ctx, it); err != nil {
			return err
		}
		it.time, _ = m.timeOf(it, now)
		m.enqueue(r, it)
	}
	return m.flush(ctx)
}
