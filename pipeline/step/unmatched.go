package step

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/internal/advice"
	"github.com/streamenc/streamenc/pipeline/merge"
)

// mostUnmatched caps the size of a step's unmatched labels. One event can end
// the wait of any number, and a transaction too large to commit would be tried for ever.
const mostUnmatched = 64 << 20

// unmatched is the encoder's hook. A label that came from a seed has no record.
func (m *Machine) unmatched(_ int, ref []byte) {
	record, err := parseRecord(bytes.Clone(ref))
	label := unmatchedOf(&m.miss)
	// With shards, a label whose event is not known here is most likely another shard's.
	if m.watches && (m.setup.Shards == 1 || label.EventTime != encoder.Never) {
		event := m.watched
		m.watched = record
		m.watch.Unmatched(&label)
		m.watched = event
	}
	if err != nil || m.setup.Shards != 1 {
		return
	}
	m.unmatchedBytes += merge.Size(record)
	if m.unmatchedBytes > mostUnmatched {
		m.tally.Unsent++
		return
	}
	err = errors.New(m.watch.Why(&label))
	if m.givingUp {
		err = fmt.Errorf("%w, and more than limits.waiting_labels were waiting for one", err)
	}
	m.report(&Rejection{record, Unmatched, err})
}

// cameAfter is the encoder's hook for the event of a label that has had its dead letter.
func (m *Machine) cameAfter(miss encoder.Miss) {
	if m.watches {
		m.watch.Unmatched(new(unmatchedOf(&miss)))
	}
}

func unmatchedOf(miss *encoder.Miss) advice.Unmatched {
	id, whole := miss.ID()
	return advice.Unmatched{Target: miss.Target, ID: id, LongID: !whole, Time: miss.Time, EventTime: miss.EventTime}
}

// giveUpLabels brings the labels that wait for an event down to the setup's
// limit, as far as one step can, and returns how many it gave up. It may give up
// half as much again as a step reads, so that it gains on any backlog.
func (m *Machine) giveUpLabels(limits Limits) (total int) {
	// A few at a time, since only then is the size of their dead letters known.
	const few = 8
	mostBytes := min(mostUnmatched/4*3, min(limits.Bytes, mostUnmatched)/2*3+m.unmatchedBytes)
	m.overLabelLimit = m.setup.WaitingLabels > 0
	for m.overLabelLimit && total/3 <= limits.Records/2 && m.unmatchedBytes <= mostBytes {
		n := m.giveUpSome(few)
		total += n
		m.overLabelLimit = n == few
	}
	return total
}

func (m *Machine) giveUpSome(most int) int {
	m.Guard.Lock()
	defer m.Guard.Unlock()
	m.givingUp = true
	n := m.encoder.GiveUpLabels(m.setup.WaitingLabels, most)
	m.givingUp = false
	m.tally.GaveUp += n
	return n
}

// Shrinking reports whether the next steps will give up labels even if they read nothing.
func (m *Machine) Shrinking() bool { return m.overLabelLimit }
