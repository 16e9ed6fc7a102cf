package step

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/kafkarecord"
	"github.com/streamenc/streamenc/pipeline/merge"
)

// item is a record with the fields that the encoder needs picked out.
type item struct {
	record *kgo.Record
	seen   merge.Moment
	// size is the record's [merge.Size]. Only a new step's items have its digest.
	size   int
	digest uint64
	// parsed means that a task has done that.
	parsed bool
	// stamp is the time that the record says it has, if timed; time is the one used.
	stamp, time int64
	timed       bool
	// rejection, if set, is why the record is not to be encoded.
	rejection *Rejection

	plan *plan
	// keyPlan is set if the key's schema came from the registry.
	keyPlan *plan
	body    []byte
	// statesTime and ignoresStated are the result and the argument of [codec.StatedTimes.In].
	statesTime, ignoresStated bool
	// repeat is set if one of its times is a local one that the clocks showed twice.
	repeat codec.Repeat

	// On a topic that has both, a record may be an event, a label, or the two at once.
	// One that is only a label is aside: it moves no frontier.
	isEvent, isLabel, aside bool
	// isSnapshotRow counts only for an event.
	isSnapshotRow bool
	// An event has event and outputKey. A label has its own time, and an arrival
	// for each target that reads its topic.
	labelStamp int64
	event      encoder.Event
	outputKey  []byte
	arrivals   []encoder.Arrival
	// unwanted has a bit for each arrival that its target's where leaves out.
	unwanted uint64
	scratch  []byte

	// reader is set once the item is in a turn, and the rest once its event is encoded.
	reader        *reader
	encoded, late bool
	asOf          int64
	opened        uint64
	// row is its place among the turn's encoded events.
	row int
	// frame goes before its output in a [Batch].
	frame []byte
}

func (m *Machine) newItem(record *kgo.Record) *item {
	if len(m.free) == 0 {
		return &item{record: record}
	}
	it := m.free[len(m.free)-1]
	m.free = m.free[:len(m.free)-1]
	it.record = record
	return it
}

// mostFree is about the most items that are kept for other records.
const mostFree = 1 << 17

func (m *Machine) recycle(it *item) {
	if len(m.free) < mostFree {
		it.reset(nil)
		m.free = append(m.free, it)
	}
}

// reset keeps the item's slices for another record, and lets go of this one's bytes.
func (it *item) reset(record *kgo.Record) {
	clear(it.event.Fields)
	clear(it.event.Inputs)
	clear(it.arrivals)
	it.record = record
	it.parsed = false
	it.encoded = false
	it.rejection = nil
	it.plan = nil
	it.keyPlan = nil
	it.statesTime = false
	it.repeat = codec.Repeat{}
	it.ignoresStated = false
	it.isEvent = false
	it.isLabel = false
	it.aside = false
	it.body = nil
	it.outputKey = nil
	it.event.ID = nil
	it.timed = false
}

func (it *item) reject(reason Reason, err error) {
	it.rejection = &Rejection{Record: it.record, Reason: reason, Err: err}
}

// checkSize rejects a parsed event whose output the topic would refuse.
func (it *item) checkSize() {
	if it.rejection != nil || !it.isEvent || it.plan.room == 0 {
		return
	}
	if over := kafkarecord.WireSize(it.outputKey, it.body, it.record.Headers) - it.plan.room; over > 0 {
		it.reject(TooLarge, fmt.Errorf("with its features the record is about %d bytes over the output topic's max.message.bytes", over))
	}
}

var errNoTimestamp = errors.New("the record has no Kafka timestamp; name a time field in the config")

// timestampOf returns the record's Kafka timestamp, if it has a usable one.
func timestampOf(record *kgo.Record) (int64, error) {
	millis := record.Timestamp.UnixMilli()
	if millis < 0 {
		return 0, errNoTimestamp
	}
	return min(millis, encoder.MaxTime/1000) * 1000, nil
}
