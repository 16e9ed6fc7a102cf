package advice

import (
	"fmt"
	"slices"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/finding"
	"github.com/streamenc/streamenc/internal/partitioner"
)

// Placement says how a config expects the input's events to be spread. The zero value expects nothing.
type Placement struct {
	// Field is partitioned_by.
	Field       string
	Partitioner partitioner.Partitioner
}

// placementWatch looks for events that are not where a [Placement] puts them.
type placementWatch struct {
	Placement
	// at is the field's place in an event.
	at, partitions int
	misplaced      sighting
}

// ExpectPlacement has the watch hold the events of a topic with so many partitions to a placement.
func (w *Watch) ExpectPlacement(p Placement, partitions int) {
	if at := slices.Index(w.spec.Fields(), p.Field); at >= 0 && p.Partitioner != partitioner.Unknown {
		w.placement = &placementWatch{Placement: p, at: at, partitions: partitions}
	}
}

// Placed looks at the partition that an event came from. One with no key may be in any.
func (w *Watch) Placed(ev *encoder.Event, partition int32) {
	p := w.placement
	if p == nil || len(ev.Fields[p.at]) == 0 {
		return
	}
	key := ev.Fields[p.at]
	expected := p.Partitioner.Partition(key, p.partitions)
	if expected == partition {
		return
	}
	w.see(&p.misplaced, 1, func() finding.Finding {
		return finding.Finding{
			Kind: finding.MisplacedKey, Subject: p.Field, Noun: "event",
			Example: fmt.Sprintf("%s, whose %s belongs in partition %d", w.place(), p.Field, expected),
			Problem: fmt.Sprintf("events are not in the partition that the %s partitioner gives their %s, so its totals may be split between shards, "+
				"and lookups may ask the wrong one", p.Partitioner, p.Field),
			Cure: fmt.Sprintf("have every producer key by the text of %s with that partitioner, or correct kafka.partitioner", p.Field),
		}
	})
}
