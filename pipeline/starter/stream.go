package starter

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/streamenc/streamenc/codec/table"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/expr"
)

// eventNouns are what a label's field may call the event that it is about.
var eventNouns = strings.Fields("payment transaction txn charge order event click impression")

// labelStream is labels that come apart from their events.
type labelStream struct {
	*survey
	// amongEvents means that they are updates on the events' own topic.
	amongEvents bool
	id, time    *column
	reading     *reading
	// otherIDs could also be the event's id.
	otherIDs []*column
	join     join
}

func (l *labelStream) close() {
	if l != nil && !l.amongEvents {
		l.survey.close()
	}
}

func (d *draft) readLabelFile(ctx context.Context) error {
	o := d.options
	s, err := openSurvey(ctx, o.Labels, table.Options{Fallback: o.Format, CSV: o.CSV.WithColumns(o.LabelColumns), Stdin: o.Stdin}, o.Progress)
	if err != nil {
		return err
	}
	d.stream = &labelStream{survey: s}
	s.target = s.find(o.Target)
	if err := s.read(ctx); err != nil {
		return err
	}
	d.label = targetGuess{targetType: encoder.Binary, reason: "1 if the event has a label record"}
	if s.target != nil {
		d.labelField = s.target.Name
		d.label, err = s.guessTarget()
		if err != nil {
			return err
		}
	}
	if !d.findLabelTime(s.usable()) {
		return fmt.Errorf("%s: no field says when each label became known; the fields are %s. Add one with the time, and a name such as reported_at",
			s.path, list(s.names()...))
	}
	if !d.findLabelID() {
		return fmt.Errorf("%s: no field has the ids of the events in %s; the fields are %s. Give the id the same name in both files",
			s.path, d.path, list(s.names()...))
	}
	return d.joinLabels(ctx)
}

// readUpdates takes the labels from a table's changes, if it has updates and they have times.
func (d *draft) readUpdates(ctx context.Context) (err error) {
	s := &survey{path: d.path, in: d.in, progress: d.progress, changes: changesIn(d.survey.names(), labelOps)}
	for _, c := range d.columns {
		s.columns = append(s.columns, newColumn(c.Field, len(d.columns)))
	}
	s.target = s.find(d.target.Name)
	if err := s.read(ctx); err != nil || s.rows > 0 && s.rows == d.rows {
		return err
	}
	d.stream = &labelStream{survey: s, amongEvents: true, id: s.find(d.id.Name)}
	times := slices.DeleteFunc(s.usable(), func(c *column) bool { return !c.named([]string{"updated", "modified"}) || c.filled < s.rows })
	if !d.findLabelTime(times) && (s.changeTime() == nil || !d.findLabelTime([]*column{s.changeTime()})) {
		d.stream = nil
		return nil
	}
	d.label, err = s.guessTarget()
	if err != nil {
		return err
	}
	return d.joinLabels(ctx)
}

// findLabelTime chooses among columns. A label may repeat its event's time, and to take that would leak, so the latest is best.
func (d *draft) findLabelTime(columns []*column) bool {
	columns = slices.DeleteFunc(columns, func(c *column) bool { return d.readingLike(c) == nil })
	if len(columns) == 0 {
		return false
	}
	slices.SortStableFunc(columns, func(a, b *column) int {
		x, y := d.readingLike(a), d.readingLike(b)
		return cmp.Compare(y.from+y.to, x.from+x.to)
	})
	byMerit(columns, func(c *column) []bool { return []bool{!c.named(otherTimeWords), 2*c.filled >= d.stream.rows} })
	d.stream.time = columns[0]
	d.stream.reading = d.readingLike(columns[0])
	return true
}

// findLabelID chooses the two fields that join labels to events.
func (d *draft) findLabelID() bool {
	type pair struct {
		event, label *column
		shared       int
	}
	l := d.stream
	ownWords := wordsOf(strings.TrimSuffix(stemOf(l.path), "s"))
	nouns := append(wordsOf(strings.TrimSuffix(stemOf(d.path), "s")), eventNouns...)
	sameName := func(p pair) bool { return slices.Equal(p.event.words, p.label.words) }
	namesEvent := func(p pair) bool {
		return p.label.isID && !p.label.named(ownWords) && (p.label.named(nouns) || sameName(p) && len(p.label.words) > 1)
	}
	var pairs []pair
	for _, event := range d.usable() {
		if event != d.id && (!event.mostlyUnique() && !d.isUnique(event) || event.hasFractions && !event.hasText || event.asTime() != nil) {
			continue
		}
		for _, label := range l.usable() {
			p := pair{event: event, label: label}
			for value := range label.distinct {
				if _, ok := event.distinct[value]; ok {
					p.shared++
				}
			}
			if label != l.time && (p.shared > 0 || event == d.id && (sameName(p) || namesEvent(p))) {
				pairs = append(pairs, p)
			}
		}
	}
	if len(pairs) == 0 {
		return false
	}
	// Labels that are numbered from 1 share their own ids with such events too, so names count for more than numbers.
	slices.SortStableFunc(pairs, func(a, b pair) int { return b.shared - a.shared })
	byMerit(pairs, func(p pair) []bool {
		return []bool{p.event.isID, p.shared > 0, namesEvent(p), sameName(p), p.label.isID}
	})
	d.id = pairs[0].event
	l.id = pairs[0].label
	for _, p := range pairs[1:] {
		if p.event == d.id && p.label.isID && p.shared > 0 && !namesEvent(pairs[0]) {
			l.otherIDs = append(l.otherIDs, p.label)
		}
	}
	return true
}

func (d *draft) labelTopic() string {
	topic := strings.ReplaceAll(stemOf(d.stream.path), "_", "-")
	if !d.stream.amongEvents && (topic == "" || strings.HasPrefix(topic, d.pipelineName())) {
		return d.pipelineName() + "-labels"
	}
	return cmp.Or(topic, d.pipelineName())
}

// where leaves out the records that are no labels, or that would be invalid.
func (l *labelStream) where() string {
	var conditions []string
	if l.changes != nil {
		conditions = append(conditions, l.changes.where())
	}
	if l.id.missing > 0 {
		conditions = append(conditions, expr.FieldSource(l.id.Name)+" != null")
	}
	if l.time.missing > 0 {
		conditions = append(conditions, "seconds("+expr.FieldSource(l.time.Name)+") != null")
	}
	return strings.Join(conditions, " and ")
}

func (d *draft) writeStream() {
	const indent = "      "
	l := d.stream
	d.line("    labels:")
	d.setting(indent+"topic: "+scalar(d.labelTopic()), choose(l.amongEvents, "the table's own changes set the label", "file commands take these with --labels FILE"))
	if where := l.where(); where != "" {
		d.line("%swhere: %s", indent, expression(where))
	}
	d.setting(indent+"id: "+scalar(l.id.Name), l.join.describeMatches())
	for _, c := range l.otherIDs {
		d.warn(indent, "Could not decide whether %s or %s is the id of a label's event. Check id.", scalar(l.id.Name), scalar(c.Name))
	}
	d.setting(indent+"time: "+scalar(l.time.Name), l.join.describeDelays())
	if own := d.ownTimes(l.time.Name, l.reading.options); own != "" {
		d.line("%stimes: %s", indent, own)
	}
	if !strings.HasPrefix(d.time.options.Format, l.reading.options.Format) {
		d.warnOfRivals(indent, l.time.Name, l.reading, l.time.readings)
	}
	d.setting(indent+"horizon: "+duration(l.join.horizon()), choose(len(l.join.delays) > 0, "long enough for 99.9% of them", "a guess at the longest wait for a label"))
	if l.target == nil {
		d.line("%svalue: 1", indent)
	}
	if d.label.targetType == encoder.Binary && (l.target == nil || l.rows == 0 || l.labels.onlyOnes()) {
		d.setting(indent+"default: 0", "the label of an event that has none yet")
	}
	d.warnOfStream(indent)
}

func (d *draft) warnOfStream(indent string) {
	l := d.stream
	for _, c := range l.usable() {
		if l.target == nil && len(c.distinct) == 2 && !c.hasText && c != l.id && c != l.time {
			d.warn(indent, "Every label record counts as a 1. If %s holds the label, run init again with that as --target.", scalar(c.Name))
		}
	}
	if lacking := max(l.id.missing, l.time.missing); lacking > 0 {
		d.warn(indent, "At least %d of the label records have no id or no time, and where leaves them out.", lacking)
	}
	if bad := l.join.invalid + choose(l.amongEvents, 0, l.unreadable); bad > 0 {
		d.warn(indent, "%d of the label records cannot be read, so file commands need --rejects FILE.", bad)
	}
	if l.join.early > 0 {
		d.warn(indent, "%d of the labels are dated before their events. Check that %s is when each became known, and its zone.", l.join.early, scalar(l.time.Name))
	}
	if 2*l.join.matched < len(l.join.labels) {
		d.warn(indent, "Most labels find no event. Check id, and that both files cover the same time.")
	}
}
