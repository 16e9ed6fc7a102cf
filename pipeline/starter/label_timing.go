package starter

import (
	"cmp"
	"context"
	"fmt"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/expr"
)

// findTarget decides what the label is, and when it becomes known.
func (d *draft) findTarget(ctx context.Context) (err error) {
	switch {
	case d.time == nil && (d.options.Labels != "" || d.options.Delay != 0):
		return fmt.Errorf("%s: labels that come later need the time of each event, and no field has one in every row; "+
			"add or repair that field, or run init without --labels and --delay to see what it makes of the fields", d.path)
	case d.options.Labels != "":
		return d.readLabelFile(ctx)
	case d.target == nil:
		return nil
	}
	d.labelField = d.target.Name
	if r := d.target.asTime(); r != nil && !r.relative && d.time != nil && d.options.Delay == 0 {
		// The date of a dispute says both that there was one, and when that was known.
		d.labelAt = d.target
		d.labelField = d.derive("has_"+d.targetName(), "seconds("+expr.FieldSource(d.target.Name)+") != null")
		d.label = targetGuess{targetType: encoder.Binary, reason: "1 if " + scalar(d.target.Name) + " has a time"}
		return nil
	}
	if d.changes != nil && d.time != nil && d.id != nil && d.options.Delay == 0 {
		if err := d.readUpdates(ctx); err != nil || d.stream != nil {
			return err
		}
	}
	d.label, err = d.guessTarget()
	if d.time != nil && d.options.Delay == 0 {
		d.labelAt = d.findKnownAt()
	}
	return err
}

func (s *survey) guessTarget() (targetGuess, error) {
	if s.rows == 0 {
		return s.target.guessFromType(), nil
	}
	guess, err := s.labels.guess()
	if err != nil {
		return guess, fmt.Errorf("%s: target %q: %w", s.path, s.target.Name, err)
	}
	return guess, nil
}

// findKnownAt returns a column that seems to say when each label became known, or nil.
func (d *draft) findKnownAt() *column {
	for _, c := range d.usable() {
		if r := d.readingLike(c); r != nil && r.bad == 0 && r.from >= d.time.from && !d.isTime(c) && d.namesOutcome(c) {
			return c
		}
	}
	return nil
}

func (d *draft) targetName() string {
	if d.options.Target == "" {
		return cmp.Or(stemOf(d.options.Labels), "target")
	}
	name := d.options.Target
	if d.target != nil {
		name = d.target.Name
	}
	return cmp.Or(identifier(ownName(name)), "target")
}

// assumesLabelsAtOnce is true if nothing says when labels are known.
func (d *draft) assumesLabelsAtOnce() bool {
	return d.stream == nil && d.options.Delay == 0 && !d.usesKnownAt()
}

// usesKnownAt is false if that would lose labels. A 0 needs no time, as a default can stand for it.
func (d *draft) usesKnownAt() bool {
	c := d.labelAt
	return c != nil && (c.missingWithLabel == 0 || d.label.targetType == encoder.Binary && c.missingWithPositive == 0)
}

func (d *draft) writeTarget() {
	if d.label.targetType == "" {
		return
	}
	d.line("\ntargets:\n  %s:", scalar(d.targetName()))
	if d.labelField != "" {
		d.line("    field: %s", scalar(d.labelField))
	}
	d.setting("    type: "+string(d.label.targetType), d.label.reason)
	if d.label.targetType == encoder.Multiclass {
		d.line("    classes: %s", list(d.label.classes...))
	}
	if d.stream == nil && !d.usesKnownAt() && d.labels.onlyOnes() {
		d.warn("    ", "Every label is 1, and a row with none teaches nothing, so all rates go to 1. Fill in 0 for the other rows.")
	}
	switch {
	case d.stream != nil:
		d.writeStream()
	case d.options.Delay != 0:
		d.setting("    delay: "+duration(d.options.Delay), "from --delay")
	case d.usesKnownAt():
		d.writeKnownAt(d.labelAt)
	default:
		d.writeAtOnce()
	}
}

func (d *draft) writeKnownAt(c *column) {
	d.warn("    ", "A guess: each label counts as known at %s. If it is really known later, the features will leak.", scalar(c.Name))
	r := cmp.Or(d.readingLike(c), c.asTime())
	if r.bad > 0 {
		d.warn("    ", "%d of its times cannot be read, so file commands need --rejects FILE.", r.bad)
	}
	d.line("    known_at: %s", scalar(c.Name))
	if d.label.targetType == encoder.Binary && (c == d.target || c.missingWithLabel > 0 || d.labels.onlyOnes()) {
		d.setting("    default: 0", "the label until then, and of events with no such time")
	}
	if own := d.ownTimes(c.Name, r.options); own != "" {
		d.line("times: %s", own)
	}
}

func (d *draft) writeAtOnce() {
	d.warn("    ", "Each label counts as known as soon as its event happens. If it really comes later, the features see the future, "+
		"and score better than they will live. %s", choose(d.time == nil,
		"Say when with delay or known_at, which need event.time.", "Run init again with --delay or --labels, or say when here."))
	d.setting("    # delay: 1d", "known a fixed time after the event")
	if c := d.labelAt; c != nil {
		d.setting("    # known_at: "+scalar(c.Name), fmt.Sprintf("not set, as it would lose the %d labels that have no such time", c.missingWithLabel))
	} else {
		d.setting("    # known_at: FIELD", "known at the time in this field")
	}
}
