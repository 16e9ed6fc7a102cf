package step

import (
	"bytes"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/internal/advice"
	"github.com/streamenc/streamenc/pipeline/merge"
)

// mostUnmatched caps the size of a step's unmatched labels. One event can end
// the wait of any number, and a transaction too large to commit would be tried for ever.
const mostUnmatched = 64 << 20

// misses has a step's unmatched labels. Their dead letters wait for the step's end,
// since an event that comes before then shows that its label was too early.
type misses struct {
	// last is the label that the encoder is giving up.
	last   encoder.Miss
	labels []missedLabel
	// cameAt has, by [idOf] each of those, the time of the event that has come since, or [encoder.Never].
	cameAt map[encoder.Miss]int64
}

type missedLabel struct {
	encoder.Miss
	record *kgo.Record
	// forRoom means that it was given up before its wait was over.
	forRoom bool
}

// idOf leaves only a label's target and id.
func idOf(miss encoder.Miss) encoder.Miss {
	miss.Time = 0
	miss.EventTime = 0
	return miss
}

// unmatched is the encoder's hook. A label that came from a seed has no record.
func (m *Machine) unmatched(_ int, ref []byte) {
	miss := m.misses.last
	record, err := parseRecord(bytes.Clone(ref))
	if err != nil || m.setup.Shards != 1 {
		// With shards, a label whose event is not known here is most likely another shard's.
		if m.setup.Shards == 1 || miss.EventTime != encoder.Never {
			m.watchMiss(miss, nil)
		}
		return
	}
	m.unmatchedBytes += merge.Size(record)
	if m.unmatchedBytes > mostUnmatched {
		m.tally.Unsent++
		m.watchMiss(miss, record)
		return
	}
	if m.misses.cameAt == nil {
		m.misses.cameAt = map[encoder.Miss]int64{}
	}
	m.misses.cameAt[idOf(miss)] = encoder.Never
	m.misses.labels = append(m.misses.labels, missedLabel{Miss: miss, record: record, forRoom: m.givingUp})
}

// cameAfter is the encoder's hook for the event of a label that has been given up.
func (m *Machine) cameAfter(miss encoder.Miss) {
	if _, inThisStep := m.misses.cameAt[idOf(miss)]; inThisStep {
		m.misses.cameAt[idOf(miss)] = miss.EventTime
	} else {
		m.watchMiss(miss, m.watched)
	}
}

// reportMisses ends a step with the dead letters of its unmatched labels.
func (m *Machine) reportMisses() {
	for _, label := range m.misses.labels {
		if label.EventTime == encoder.Never {
			label.EventTime = m.misses.cameAt[idOf(label.Miss)]
		}
		m.watchMiss(label.Miss, label.record)
		t := &m.rules.Spec.Targets[label.Target]
		err := fmt.Errorf("no event with this %s was open to labels of %s", t.Stream.ID, t.Name)
		if label.forRoom {
			err = fmt.Errorf("%w, and more than limits.waiting_labels were waiting for one", err)
		}
		if why := m.watch.Why(unmatchedOf(&label.Miss)); why != "" {
			err = fmt.Errorf("%w; %s", err, why)
		}
		if wasCut(label.record) {
			err = fmt.Errorf("%w; its record held the text of a value that was erased", err)
		}
		m.report(&Rejection{label.record, Unmatched, err})
	}
	m.misses = misses{}
}

func unmatchedOf(miss *encoder.Miss) *advice.Unmatched {
	id, whole := miss.ID()
	return &advice.Unmatched{Target: miss.Target, ID: id, LongID: !whole, Time: miss.Time, EventTime: miss.EventTime}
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
