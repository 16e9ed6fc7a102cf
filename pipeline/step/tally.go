package step

import (
	"cmp"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/finding"
	"github.com/streamenc/streamenc/pipeline/internal/advice"
	"github.com/streamenc/streamenc/pipeline/journal"
)

// Tally counts what steps did.
type Tally struct {
	// Events and Labels count the records read, and Ahead those whose time was replaced.
	Events, Labels, Ahead int
	// Encoded counts the events given out, Late ones included.
	Encoded, Late int
	// Skipped counts the records that a seed already has, and Forced those
	// released early to keep within [Limits.Held].
	Skipped, Forced int
	Rejected        [Reasons]int
	// Causes has the commonest causes of the rejections that went to a sink.
	Causes Causes
	// Outliers counts those of Ahead that moved neither a frontier nor the clock,
	// and LastOutlier says where the last of them is.
	Outliers    int
	LastOutlier string
	// GaveUp counts the unmatched labels that were given up early, to keep within their limit.
	GaveUp int
	// Unsent counts the unmatched labels that one step had no room to reject. Add leaves it alone.
	Unsent int
	// Fill is the share of its limits that one step used. Add leaves it alone.
	Fill float64
	// FilteredEvents and FilteredLabels count those of Events and Labels that a where left out.
	FilteredEvents, FilteredLabels int

	evidence advice.Evidence
}

// Findings lists the mistakes that the records show. Those that rest on all records being alike need at least so many.
func (t *Tally) Findings(spec encoder.Spec, least int) finding.List {
	found := t.evidence.Findings(spec, least)
	if t.FilteredEvents >= least && t.FilteredEvents == t.Events {
		found.Add(advice.AllFiltered("event.where", int64(t.Events)))
	}
	if t.FilteredLabels >= least && t.FilteredLabels == t.Labels {
		found.Add(advice.AllFiltered("labels.where", int64(t.Labels)))
	}
	return found
}

func (t *Tally) countFiltered(r *reader) {
	if r.events != nil {
		t.FilteredEvents++
	} else {
		t.FilteredLabels++
	}
}

func (t *Tally) count(source journal.Source) {
	if source.Labels {
		t.Labels++
	} else {
		t.Events++
	}
}

// countAmongEvents corrects count for a label of the events' own topic.
func (t *Tally) countAmongEvents(it *item) {
	t.Labels++
	if !it.isEvent {
		t.Events--
	}
}

// Add adds another tally to this one.
func (t *Tally) Add(o Tally) {
	t.Events += o.Events
	t.Labels += o.Labels
	t.Ahead += o.Ahead
	t.Encoded += o.Encoded
	t.Late += o.Late
	t.Skipped += o.Skipped
	t.Forced += o.Forced
	t.FilteredEvents += o.FilteredEvents
	t.FilteredLabels += o.FilteredLabels
	t.evidence.Add(o.evidence)
	t.GaveUp += o.GaveUp
	t.Outliers += o.Outliers
	t.LastOutlier = cmp.Or(o.LastOutlier, t.LastOutlier)
	t.Causes.merge(&o.Causes)
	for reason, n := range o.Rejected {
		t.Rejected[reason] += n
	}
}

// AllRejected counts the rejections of every reason.
func (t *Tally) AllRejected() (n int) {
	for _, count := range t.Rejected {
		n += count
	}
	return n
}

// ByReason counts the rejections of each reason that has any.
func (t *Tally) ByReason() map[string]int {
	counts := map[string]int{}
	for reason, n := range t.Rejected {
		if n > 0 {
			counts[Reason(reason).String()] = n
		}
	}
	return counts
}
