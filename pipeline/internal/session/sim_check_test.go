package session

import (
	"bytes"
	"context"
	"encoding/binary"
	"math"
	"slices"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/internal/reference"
	"github.com/streamenc/streamenc/pipeline/history"
	"github.com/streamenc/streamenc/pipeline/internal/layout"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/kafka"
	"github.com/streamenc/streamenc/pipeline/merge"
	"github.com/streamenc/streamenc/pipeline/step"
)

func numberOf(r *kgo.Record) int {
	n, _ := strconv.Atoi(string(r.Headers[0].Value))
	return n
}

func (w *simWorld) entryIn(r *kgo.Record) *journal.Entry {
	e, err := journal.Parse(r.Value)
	w.must(err)
	return e
}

func (w *simWorld) entriesOf(shard int) []*kgo.Record {
	p := kafka.Partition{Topic: simJournal, Index: int32(shard)}
	_, end := w.kafka.ends(p)
	return w.kafka.committed(p, 0, end)
}

// committedClock returns the earliest of the shards' clocks, or nil if one has none.
func (w *simWorld) committedClock() (earliest *int64) {
	for shard := range w.shards {
		entries := w.entriesOf(shard)
		clock := w.entryIn(entries[len(entries)-1]).Clock
		if clock == nil {
			return nil
		}
		if earliest == nil || *clock < *earliest {
			earliest = clock
		}
	}
	return earliest
}

// simResults is what readers of the output and the dead letters see, by record number.
type simResults struct {
	outputs map[int][]*kgo.Record
	reasons map[int][]string
}

func (w *simWorld) results() simResults {
	all := simResults{map[int][]*kgo.Record{}, map[int][]string{}}
	for _, r := range w.kafka.all(simOutput) {
		all.outputs[numberOf(r)] = append(all.outputs[numberOf(r)], r)
	}
	for _, r := range w.kafka.all(simRejected) {
		r = w.uncut(r)
		all.reasons[numberOf(r)] = append(all.reasons[numberOf(r)], string(r.Headers[1].Value))
		if !bytes.Equal(r.Value, w.records[numberOf(r)].written.Value) {
			w.t.Fatalf("the dead letter of record %d has other bytes", numberOf(r))
		}
	}
	return all
}

// simRelease is a record on its way through the merge.
type simRelease struct {
	number    int
	key, time int64
	source    journal.Source
	// entry is the number of the one that released it, and config the one that it was released under.
	entry  int64
	config *simConfig
}

// releases works out the order in which the journal says that records were
// released, and their times after the rule for those that are ahead.
func (w *simWorld) releases(shard int) (released []simRelease) {
	var held []simRelease
	var setup *journal.Setup
	read, frontier := map[journal.Source]int64{}, map[journal.Source]int64{}
	for _, record := range w.entriesOf(shard) {
		e, config := w.entryIn(record), w.configOf[record.ProducerID]
		if e.Setup != nil {
			setup = e.Setup
		}
		for i, source := range setup.Sources {
			for _, r := range w.kafka.committed(layout.PartitionOf(source), read[source], e.Read[i]) {
				input := w.records[numberOf(r)]
				if input.bad != "" {
					continue
				}
				at, reached := input.Time(), min(r.Timestamp.UnixMicro(), e.Now)
				ahead := at-reached > simMaxAhead.Microseconds()
				if ahead {
					at = reached
				}
				key := at
				outlier := slices.IndexFunc(e.Outliers, func(o journal.Outlier) bool { return o.Source == i && o.Offset == r.Offset })
				if outlier >= 0 {
					w.count("an outlier")
					near := e.Outliers[outlier].Near
					if !ahead || reached-near <= simMaxAhead.Microseconds() {
						w.t.Fatalf("record %d is an outlier near %d, but has the time %d and reached Kafka at %d", numberOf(r), near, input.Time(), reached)
					}
					if key = near + 1; input.Event != nil {
						at = near - 1
					}
				}
				held = append(held, simRelease{number: numberOf(r), key: max(key, frontier[source]-config.wait.Microseconds()), time: at, source: source})
				if outlier < 0 && (!ahead || r.Timestamp.UnixMicro() <= e.Now) {
					frontier[source] = max(frontier[source], at)
				}
			}
			read[source] = e.Read[i]
		}
		mark := func(r simRelease) merge.Mark {
			return merge.Mark{Key: r.key, Source: setup.Find(r.source), Offset: w.records[r.number].written.Offset}
		}
		slices.SortFunc(held, func(a, b simRelease) int { return mark(a).Compare(mark(b)) })
		for ; e.Released != nil && len(held) > 0 && mark(held[0]).Compare(*e.Released) <= 0; held = held[1:] {
			held[0].entry = e.Number
			held[0].config = config
			released = append(released, held[0])
		}
	}
	return released
}

// asReleased returns the record with its time after the rule for times that are ahead.
func (w *simWorld) asReleased(r simRelease) reference.Record {
	record := w.records[r.number].Record
	if record.RejectLate = r.config.rejectLate; record.Event != nil {
		record.Event = new(*record.Event)
		record.Event.Time = r.time
	} else {
		record.Label = new(*record.Label)
		record.Label.Time = r.time
	}
	return record
}

func (w *simWorld) check() {
	got := w.results()
	for n := range w.records {
		r := &w.records[n]
		if r.newSchema && slices.Contains(got.reasons[n], "invalid") {
			r.bad = "invalid"
		}
		if r.bad != "" {
			w.expect(got, n, r.bad, 0)
		}
	}
	var report history.Report
	for shard := range w.shards {
		w.checkShard(got, shard)
		w.must(w.past(w.config, shard, w.seeds).Verify(w.ctx, &report))
	}
	if report.Events != len(got.outputs) || len(report.Notes) > 0 {
		w.t.Fatalf("verify covered %d of %d events: %q", report.Events, len(got.outputs), report.Notes)
	}
}

// reads reports whether a record is one of the shard's: its own events, and all labels.
func (w *simWorld) reads(shard int, r simRecord) bool {
	return r.Label != nil || int(r.written.Partition)%w.shards == shard
}

func (w *simWorld) checkShard(got simResults, shard int) {
	released := w.releases(shard)
	good := slices.DeleteFunc(slices.Clone(w.records), func(r simRecord) bool { return r.bad != "" || !w.reads(shard, r) })
	if len(released) != len(good) {
		w.t.Fatalf("shard %d released %d of its %d good records", shard, len(released), len(good))
	}
	// In ordered input the reference sees the other shards' events too, as a single shard would.
	var others, records []reference.Record
	for _, r := range w.records {
		if w.ordered && r.bad == "" && !w.reads(shard, r) {
			others = append(others, r.Record)
			w.count("several shards: compared with one")
		}
	}
	places := make([]int, len(released))
	for i, r := range released {
		for len(others) > 0 && others[0].Time() < r.time {
			records = append(records, shift(&others))
		}
		places[i] = len(records)
		records = append(records, w.asReleased(r))
	}
	erased := w.erasuresIn(shard, released, places)
	histories := map[*simConfig]*reference.History{}
	for i, r := range released {
		if histories[r.config] == nil {
			histories[r.config] = reference.New(r.config.spec, records)
			histories[r.config].Erasures = erased
		}
		w.checkRecord(got, r, histories[r.config], places[i])
	}
	switch {
	case w.scale > 1:
		for _, r := range slices.CompactFunc(released, func(a, b simRelease) bool { return a.config == b.config }) {
			w.checkReplay(got, shard, r.config)
		}
	case len(released) > 0:
		w.checkReplay(got, shard, reference.Pick(w.Generator, released...).config)
	}
}

// expect checks that a record gave just this many outputs, and this dead letter if any.
func (w *simWorld) expect(got simResults, n int, reason string, outputs int) {
	var reasons []string
	if reason != "" {
		reasons = []string{reason}
	}
	if w.count(reason); len(got.outputs[n]) != outputs || !slices.Equal(got.reasons[n], reasons) {
		w.t.Fatalf("record %d gave %d outputs and the dead letters %q, want %d and %q", n, len(got.outputs[n]), got.reasons[n], outputs, reasons)
	}
}

func (w *simWorld) checkRecord(got simResults, r simRelease, h *reference.History, i int) {
	input, want := w.records[r.number], h.Outcomes[i]
	if w.ordered && want.Late {
		w.t.Fatalf("record %d was produced in order, but released after a later event", r.number)
	}
	switch {
	case input.Label != nil && want.Rejected != "" && w.shards == 1:
		w.checkUnmatched(got, r, want.AsOf, h.Clock)
		return
	case input.Label != nil || input.Time() < w.seededUntil:
		w.expect(got, r.number, "", 0)
		return
	case want.Rejected != "":
		w.expect(got, r.number, want.Rejected, 0)
		return
	}
	w.expect(got, r.number, "", 1)
	w.count(map[bool]string{false: "encoded", true: "encoded late"}[want.Late])
	// The reference's time is quadratic. A long schedule has every output compared with a replay in memory.
	if w.scale > 1 && !w.Chance(8/float64(len(w.records))) {
		return
	}
	output, values := got.outputs[r.number][0], h.Values(i)
	rest, ok := bytes.CutPrefix(output.Value, input.written.Value)
	var written []float64
	for ; len(written) < len(values) && len(rest) > 8; rest = rest[8:] {
		written = append(written, math.Float64frombits(binary.LittleEndian.Uint64(rest)))
	}
	ending := append(simAvro{}.long(want.AsOf), map[bool]byte{true: 1}[want.Late])
	if !ok || !reference.Agree(written, values) || !bytes.Equal(rest, ending) || !output.Timestamp.Equal(input.written.Timestamp) {
		w.t.Fatalf("record %d gave %v and then %x, want %v and %x (%+v)", r.number, written, rest, values, ending, want)
	}
}

// checkUnmatched expects a dead letter once the label has waited in vain,
// unless that was in the history that the pipeline began with.
func (w *simWorld) checkUnmatched(got simResults, r simRelease, asOf, clock int64) {
	for _, target := range r.config.spec.Targets {
		if target.Name != w.records[r.number].Label.Target {
			continue
		}
		if asOf+target.Stream.Early.Microseconds() >= clock || (asOf < w.seededUntil && got.reasons[r.number] == nil) {
			w.expect(got, r.number, "", 0)
		} else {
			w.expect(got, r.number, "unmatched", 0)
		}
	}
}

// simReplay is a replay's destination: its bodies by record number.
type simReplay map[int][]byte

func (s simReplay) Flush(context.Context) error { return nil }

func (s simReplay) Output(o *step.Output) error {
	s[numberOf(o.Input)] = o.AppendBody(nil)
	return nil
}

// checkReplay compares what was produced under a config with a replay. Ordered
// input is merged afresh, in other steps and with no fault, and must give the same bits.
func (w *simWorld) checkReplay(got simResults, shard int, c *simConfig) {
	replayed := simReplay{}
	_, err := w.past(c, shard, nil).Replay(w.ctx, history.ReplayOptions{To: replayed, Fresh: w.ordered && w.erasures == nil}, new(history.Report))
	w.must(err)
	for n, outputs := range got.outputs {
		if w.reads(shard, w.records[n]) && w.configOf[outputs[0].ProducerID] == c && !bytes.Equal(outputs[0].Value, replayed[n]) {
			w.t.Fatalf("record %d gave %x live, and %x in a replay", n, outputs[0].Value, replayed[n])
		}
	}
}
