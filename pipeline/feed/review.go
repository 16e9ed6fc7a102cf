package feed

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/table"
	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/finding"
	"github.com/streamenc/streamenc/pipeline/internal/advice"
)

// Finding is a mistake that the data shows, with a count, an example and the cure.
type Finding = finding.Finding

// Warner is told of findings.
type Warner interface{ Warn(Finding) }

// review reads each row as the pipeline will, to say what would go wrong before anything is sent.
type review struct {
	config *config.Config
	spec   encoder.Spec
	watch  *advice.Watch
	// unusable says why every row would be rejected, if the schema shows that.
	unusable error
	// events is nil unless the topic has events.
	events *eventReview
	labels []*labelReview
	// now is when the records will reach Kafka, near enough.
	now int64

	// batch and i are the row being looked at.
	batch   *table.Batch
	i       int
	scratch []byte

	rows, filtered, rejected, ahead, unsorted int64
	firstRejected, firstAhead, firstUnsorted  string
	// latest is the latest time so far, and latestAt its row.
	latest   int64
	latestAt table.RowError
}

type eventReview struct {
	projection
	binder  *codec.Binder
	repeats *codec.Repeats
	event   encoder.Event
}

type labelReview struct {
	projection
	target  int
	binder  *codec.LabelBinder
	repeats *codec.Repeats
	arrival encoder.Arrival
}

// projection picks a binder's fields out of a row's.
type projection struct {
	places []int
	values []codec.Value
}

func project(wanted, read []string) projection {
	p := projection{values: make([]codec.Value, len(wanted))}
	for _, name := range wanted {
		p.places = append(p.places, slices.Index(read, name))
	}
	return p
}

func (p *projection) of(row []codec.Value) []codec.Value {
	for i, place := range p.places {
		p.values[i] = row[place]
	}
	return p.values
}

func newReview(c *config.Config, topic string, rows *rows) (*review, error) {
	r := &review{config: c, spec: c.Spec(), now: time.Now().UnixMicro(), latest: encoder.MinTime}
	times := codec.TimeOptions(c.Times())
	r.watch = advice.NewWatch(r.spec, times, r.place)
	if len(rows.lacking) > 0 && c.Kafka.OnMissingField == "reject" {
		r.unusable = fmt.Errorf("which has no field %q", rows.lacking[0])
	}
	if topic == c.Kafka.Input {
		binder, err := codec.NewBinder(r.spec, times)
		if err != nil {
			return nil, err
		}
		r.events = &eventReview{projection: project(binder.Fields(), rows.fields), binder: binder, repeats: binder.NewRepeats()}
	}
	for i, t := range r.spec.Targets {
		if t.Stream == nil || c.LabelTopic(t.Name) != topic {
			continue
		}
		binder, err := codec.NewLabelBinder(t, times)
		if err != nil {
			return nil, err
		}
		r.labels = append(r.labels, &labelReview{projection: project(binder.Fields(), rows.fields), target: i, binder: binder, repeats: binder.NewRepeats()})
	}
	return r, nil
}

// isTimed reports whether the topic's records have times of their own.
func (r *review) isTimed() bool {
	timed := func(l *labelReview) bool { return r.spec.Targets[l.target].Stream.Time != "" }
	return (r.events != nil && r.spec.Time != "") || slices.ContainsFunc(r.labels, timed)
}

func (r *review) place() string { return placeOf(r.batch.Fault(r.i, "", "")) }

func placeOf(row *table.RowError) string { return fmt.Sprintf("row %d of %s", row.Row, row.File) }

// reading is what the pipeline makes of a row.
type reading struct {
	// used is set if it is an event or a label. Its time is the event's, or else its first label's.
	used, timed bool
	time        int64
}

// look takes the values of row i, as its record has them. It returns the row's time, if it has one.
func (r *review) look(b *table.Batch, i int, row []codec.Value) (at int64, timed bool) {
	r.batch = b
	r.i = i
	r.rows++
	r.scratch = r.scratch[:0]
	var read reading
	err := r.unusable
	if err == nil {
		err = r.readEvent(row, &read)
	}
	// Among events, a label is in nobody's way.
	ordered := read.timed || r.events == nil
	for _, l := range r.labels {
		if err == nil {
			err = r.readLabel(l, row, &read)
		}
	}
	switch {
	case err != nil:
		r.rejected++
		if r.rejected == 1 {
			r.firstRejected = fmt.Sprintf("%s, %v", r.place(), err)
		}
		return 0, false
	case !read.used:
		r.filtered++
	case read.timed:
		r.noteTime(read.time, ordered)
	}
	return read.time, read.timed
}

func (r *review) readEvent(row []codec.Value, read *reading) (err error) {
	e := r.events
	if e == nil {
		return nil
	}
	e.event.Time = r.now // stays only if there is no time field
	r.scratch, err = e.binder.Bind(e.of(row), &e.event, r.scratch)
	if err != nil {
		return unlessFiltered(err)
	}
	*read = reading{used: true, timed: r.spec.Time != "", time: e.event.Time}
	r.watch.Times(&e.event)
	r.watch.RepeatedHour(e.repeats.InEvent(e.values, &e.event))
	r.watch.Encoded(&e.event)
	return nil
}

func (r *review) readLabel(l *labelReview, row []codec.Value, read *reading) (err error) {
	r.scratch, err = l.binder.Bind(l.of(row), &l.arrival, r.scratch)
	if err != nil {
		return unlessFiltered(err)
	}
	read.used = true
	if !read.timed && r.spec.Targets[l.target].Stream.Time != "" {
		read.timed = true
		read.time = l.arrival.Time
	}
	if r.events == nil {
		r.watch.LabelWithoutEvents(l.target, &l.arrival)
	} else {
		r.watch.Label(l.target, &l.arrival)
	}
	r.watch.RepeatedHour(l.repeats.InLabel(l.values, &l.arrival))
	return nil
}

func unlessFiltered(err error) error {
	if errors.Is(err, codec.ErrFiltered) {
		return nil
	}
	return err
}

func (r *review) noteTime(at int64, ordered bool) {
	order := &r.config.Order
	switch {
	case at-r.now > time.Duration(order.MaxAhead).Microseconds():
		// The pipeline will not take it at its word, so it makes no other row late.
		r.ahead++
		if r.ahead == 1 {
			r.firstAhead = advice.TimeText(at) + " at " + r.place()
		}
	case !ordered:
	case at > r.latest:
		r.latest = at
		r.latestAt = *r.batch.Fault(r.i, "", "")
	case r.latest-at > time.Duration(order.Wait).Microseconds():
		r.unsorted++
		if r.unsorted == 1 {
			r.firstUnsorted = fmt.Sprintf("%s at %s, after %s at %s", advice.TimeText(at), r.place(), advice.TimeText(r.latest), placeOf(&r.latestAt))
		}
	}
}

// findings lists the mistakes in all the rows. Disorder is none if they are to be sorted.
func (r *review) findings(sorted bool) finding.List {
	var found finding.List
	if r.rejected > 0 {
		found.Add(finding.Finding{
			Kind: finding.Rejected, Count: r.rejected, Noun: "row", Example: r.firstRejected,
			Problem: "the config would reject rows as invalid, and a live run would send them to its dead letters, or stop",
			Cure:    "correct the file or the config, or leave them out with a where",
		})
	}
	if r.unsorted > 0 && !sorted {
		found.Add(finding.Finding{
			Kind: finding.Unsorted, Count: r.unsorted, Noun: "row", Example: r.firstUnsorted,
			Problem: "the file is not in order of time, so a live run may take rows as late, and give other values than backfill",
			Cure:    "add --sort",
		})
	}
	if r.ahead > 0 {
		found.Add(advice.Ahead(r.ahead, r.firstAhead))
	}
	if r.filtered > 0 && r.filtered == r.rows && r.events != nil {
		found.Add(advice.AllFiltered("event.where", r.rows))
	} else if r.filtered > 0 && r.filtered == r.rows && r.labels != nil {
		found.Add(advice.AllFiltered("labels.where", r.rows))
	}
	evidence := r.watch.Take()
	return append(found, evidence.Findings(r.spec, 1)...)
}

// tell warns of the file's mistakes and its rows', and fails if there are any and it is to be strict.
func (r *review) tell(o *PublishOptions, inFile finding.List) error {
	found := slices.Concat(inFile, unwrittenParts(r.config.FromOn(o.Topic), o.Key, r.rows), r.findings(o.Sort))
	for _, f := range found {
		if o.Warner != nil {
			o.Warner.Warn(f)
		} else {
			slog.Warn(f.String())
		}
	}
	if o.Strict {
		return found.Refusal()
	}
	return nil
}
