package batch

import (
	"cmp"
	"context"

	"github.com/zeebo/xxh3"

	"github.com/streamenc/streamenc/codec/table"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/spill"
	"github.com/streamenc/streamenc/pipeline/internal/advice"
)

// unmatchedLabels finds out why labels found no event. The encoder cannot say: it
// has forgotten the events that have closed, and not seen those to come. So the time of
// each event that has a label's id is put aside, and at the end joined to those labels.
//
// Its memory is bounded, and an event with no label costs it one hash.
type unmatchedLabels struct {
	memory int
	// wanted has a bit for the id of each label. Other ids share it, which costs only room in events.
	wanted []uint64
	// events has the key and the time of the events whose bit is set, in order of time.
	events *spill.Log
	// fed has, by target, the labels as the encoder got them. It gives them up in that order too.
	fed []*fedLabels
	// missed has those that it gave up, by their id's key.
	missed              *spill.Sorter
	record, eventRecord spill.Record
	// err is from a hook, which cannot return one.
	err error
}

type fedLabels struct {
	log    *spill.Log
	reader *spill.Reader
	read   int64
}

// numberedLabel is a label with its number, counted over all of the label files.
type numberedLabel struct {
	number, time int64
	target       int
	id           []byte
}

func (l numberedLabel) appendTo(record spill.Record) spill.Record {
	record.PutInt(l.number)
	record.PutInt(l.time)
	record.PutInt(int64(l.target))
	record.PutBytes(l.id)
	return record
}

func readNumberedLabel(record *spill.Record) numberedLabel {
	return numberedLabel{number: record.Int(), time: record.Int(), target: int(record.Int()), id: record.Bytes()}
}

// keyOf is an id's hash, as a sorter's key.
func keyOf(id []byte) int64 { return int64(xxh3.Hash(id) >> 2) }

func newUnmatchedLabels(targets, memory int) *unmatchedLabels {
	const wantedBits = 1 << 23
	// These are read once and in order, so more memory would not make them faster.
	logMemory := cmp.Or(memory, 1<<20)
	u := &unmatchedLabels{memory: memory, wanted: make([]uint64, wantedBits/64), events: spill.NewLog(logMemory), missed: spill.NewSorter(memory)}
	for range targets {
		log := spill.NewLog(logMemory)
		u.fed = append(u.fed, &fedLabels{log: log, reader: log.NewReader()})
	}
	return u
}

func (u *unmatchedLabels) close() {
	u.events.Close()
	u.missed.Close()
	for _, fed := range u.fed {
		fed.log.Close()
	}
}

func (u *unmatchedLabels) bitOf(key int64) (word *uint64, bit uint64) {
	return &u.wanted[key/64%int64(len(u.wanted))], 1 << (key % 64)
}

// expect takes the id of every label, before any event.
func (u *unmatchedLabels) expect(id []byte) {
	word, bit := u.bitOf(keyOf(id))
	*word |= bit
}

// noteEvent takes each event that has been encoded. It can run beside the methods for labels.
func (u *unmatchedLabels) noteEvent(ev *encoder.Event) error {
	key := keyOf(ev.ID)
	if word, bit := u.bitOf(key); *word&bit == 0 || len(ev.ID) == 0 {
		return nil
	}
	u.eventRecord = u.eventRecord[:0]
	u.eventRecord.PutInt(key)
	u.eventRecord.PutInt(ev.Time)
	return u.events.Add(u.eventRecord)
}

// noteLabel takes each label as the encoder is about to.
func (u *unmatchedLabels) noteLabel(l numberedLabel) error {
	u.record = l.appendTo(u.record[:0])
	return u.fed[l.target].log.Add(u.record)
}

// noteMiss is the encoder's hook. The labels that it passes over have found their events.
func (u *unmatchedLabels) noteMiss(miss encoder.Miss) {
	fed := u.fed[miss.Target]
	for u.err == nil && fed.read < fed.log.Count() {
		var record spill.Record
		record, u.err = fed.reader.Next()
		if u.err != nil {
			return
		}
		fed.read++
		whole := record
		if l := readNumberedLabel(&record); l.time == miss.Time && miss.HasID(l.id) {
			u.err = u.missed.Add(keyOf(l.id), whole)
			return
		}
	}
}

// byNumber sorts the unmatched labels into the order of their files, each followed
// by the time of the nearest event with its id.
func (u *unmatchedLabels) byNumber(sorted *spill.Sorter) error {
	events := spill.NewSorter(u.memory)
	defer events.Close()
	err := cmp.Or(u.err, u.missed.Finish(), u.sortEvents(events))
	around := neighbours{events: events, key: -1}
	for err == nil && u.missed.Key() != spill.Exhausted {
		record := u.missed.Record()
		l := readNumberedLabel(&record)
		var eventTime int64
		eventTime, err = around.nearest(u.missed.Key(), l.time)
		u.record = l.appendTo(u.record[:0])
		u.record.PutInt(eventTime)
		err = cmp.Or(err, sorted.Add(l.number, u.record), u.missed.Advance())
	}
	return cmp.Or(err, sorted.Finish())
}

func (u *unmatchedLabels) sortEvents(into *spill.Sorter) error {
	reader := u.events.NewReader()
	for range u.events.Count() {
		record, err := reader.Next()
		if err != nil {
			return err
		}
		key := record.Int()
		if err := into.Add(key, record); err != nil {
			return err
		}
	}
	return into.Finish()
}

// neighbours walks events that are in order of key, and then of time.
type neighbours struct {
	events *spill.Sorter
	// key and passed are those of the last event walked past.
	key, passed int64
}

// nearest returns the time of the event with this key that is closest to a time, or [encoder.Never].
func (n *neighbours) nearest(key, time int64) (int64, error) {
	next := encoder.Never
	for n.events.Key() <= key {
		record := n.events.Record()
		at := record.Int()
		if n.events.Key() == key && at > time {
			next = at
			break
		}
		n.key = n.events.Key()
		n.passed = at
		if err := n.events.Advance(); err != nil {
			return 0, err
		}
	}
	if n.key == key && (next == encoder.Never || time-n.passed <= next-time) {
		return n.passed, nil
	}
	return next, nil
}

// explainUnmatched counts the unmatched labels by cause, and writes them to the rejects if there are any.
func (r *backfillRun) explainUnmatched(ctx context.Context) error {
	if r.summary.Unmatched == 0 {
		return nil
	}
	labels := spill.NewSorter(r.options.SortMemory)
	defer labels.Close()
	err := r.unmatched.byNumber(labels)
	if err != nil {
		return err
	}
	if r.rejects != nil {
		return r.rejectUnmatched(ctx, labels)
	}
	for err == nil && labels.Key() != spill.Exhausted {
		r.countUnmatched(labels.Record())
		err = labels.Advance()
	}
	return err
}

// countUnmatched takes a record of [unmatchedLabels.byNumber]. It reports false for
// a label that is no mistake, since its event may yet come after --until.
func (r *backfillRun) countUnmatched(record spill.Record) (u advice.Unmatched, isMistake bool) {
	l := readNumberedLabel(&record)
	u = advice.Unmatched{Target: l.target, ID: l.id, Time: l.time, EventTime: record.Int(), Searched: true}
	early := r.options.Spec.Targets[l.target].Stream.Early.Microseconds()
	if u.EventTime == encoder.Never && len(l.id) > 0 && l.time >= r.until-early {
		return u, false
	}
	r.at = cursor{&r.labelPlaces, l.number}
	r.watch.Unmatched(&u)
	return u, true
}

// rejectUnmatched reads the label files again, for the text of those rows.
func (r *backfillRun) rejectUnmatched(ctx context.Context, labels *spill.Sorter) error {
	var first int64
	for _, s := range r.sources {
		r.rejects.Rewind()
		err := s.in.NewReader().Each(ctx, func(b *table.Batch) error {
			end := first + int64(b.Len())
			for labels.Key() < end {
				var err error
				if u, isMistake := r.countUnmatched(labels.Record()); isMistake {
					i := int(labels.Key() - first)
					b.Reject(i, r.options.Spec.Targets[s.target].Stream.ID, "unmatched: "+r.watch.Why(&u))
					err = r.rejects.Write(b, i)
				}
				if err := cmp.Or(err, labels.Advance()); err != nil {
					return err
				}
			}
			first = end
			return nil
		})
		if err != nil {
			return err
		}
	}
	if labels.Key() != spill.Exhausted {
		return errInputChanged
	}
	return nil
}
