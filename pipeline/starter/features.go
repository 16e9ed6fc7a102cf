package starter

import (
	"cmp"
	"fmt"
	"maps"
	"strings"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/expr"
)

func (d *draft) writeFeatures() {
	chosen := d.features
	d.line("")
	if chosen.unmeasured != "" {
		d.warn("", "The features are guessed from names and values, and not measured: %s.", chosen.unmeasured)
	} else {
		d.line("# %d features were tried on %d consecutive events, each from what was known before it.", chosen.tried, chosen.rows)
		d.line("# The first figure is the feature's alone. \"Saves\" is the share of a linear model's loss that it removes,")
		d.line("# beyond the features above it, on %d events later than those that the model was fitted on.", chosen.judged)
	}
	d.line("# Remove any field that is not yet known when the event happens.\nfeatures:")
	names := namer{taken: maps.Clone(d.names.taken), classes: d.label.classes}
	for _, c := range chosen.kept {
		d.writeCandidate("", c, names)
	}
	if len(chosen.kept) == 0 {
		problem := choose(chosen.unmeasured == "", "No feature that was tried adds anything", "No field looks like a category")
		hasTarget := d.label.targetType != ""
		d.warn("  ", "%s, so the only feature is the %s all events.", problem, choose(hasTarget, "mean over", "count of"))
		d.writeCandidate("", &candidate{kind: choose(hasTarget, encoder.Mean, encoder.Count)}, names)
	}
	for _, c := range chosen.fragile {
		d.warn("  ", "The rate by %s owes most of its strength to the newest labels. Unless those are really known at once, "+
			"run init again with --delay or --labels.", list(namesOf(c.by)...))
	}
	for _, c := range chosen.leaks[:min(len(chosen.leaks), maxFeatures)] {
		d.warn("  ", "%s predicts too well to be known in time: %s. It is not used. Keep it from your model too, unless it is known when the event happens.",
			scalar(c.by[0].name), c.note)
	}
	if len(chosen.leaks)+len(chosen.leftOut) > 0 {
		d.line("  # Left out:")
	}
	for _, some := range [][]*candidate{chosen.leaks, chosen.leftOut} {
		for _, c := range some[:min(len(some), maxFeatures)] {
			d.writeCandidate("# ", c, names)
		}
	}
	unwritable := 0
	for _, c := range d.columns {
		unwritable += choose(c == d.target || writable(c.Name), 0, 1)
	}
	if unwritable > 0 {
		d.warn("  ", "%d of the fields are not listed, as their names are not UTF-8 or are over %d bytes. Save the file as UTF-8, or rename them.", unwritable, maxName)
	}
}

func (d *draft) writeCandidate(prefix string, c *candidate, names namer) {
	entry := func(settings, note string) {
		text := fmt.Sprintf("  %s- {%s}", prefix, settings)
		if note == "" {
			d.line("%s", text)
		} else {
			d.setting(text, note)
		}
	}
	var words []string
	for _, f := range c.by {
		words = append(words, nameIn(f))
	}
	subject := cmp.Or(strings.Join(words, "_"), "overall")
	name := subject + "_" + choose(c.isRate(), d.targetName(), string(c.kind))
	settings := choose(c.isRate(), "", "kind: "+string(c.kind)+", ")
	if c.field != nil {
		name = subject + choose(c.isRatio(), "_usual_", "_distinct_") + nameIn(c.field)
		settings += "field: " + scalar(c.field.name) + ", "
	}
	settings += "by: " + list(namesOf(c.by)...)
	if span := c.window + c.halfLife; span > 0 {
		name += "_" + duration(span)
		settings += choose(c.window > 0, ", window: ", ", half_life: ") + duration(span)
	}
	if c.isRate() && d.label.targetType == encoder.Continuous {
		// Left unsaid, it would get a warning from every command.
		settings += fmt.Sprintf(", smoothing: %d", defaultSmoothing)
	}
	name = names.take(name)
	if !c.isRatio() {
		entry("name: "+name+", "+settings, c.note)
		return
	}
	entry("name: "+name+", "+settings+", output: false", "")
	ratio := names.take(subject + "_" + nameIn(c.field) + "_ratio")
	entry("name: "+ratio+", expr: "+expression(expr.FieldSource(c.field.name)+" / "+name), c.note)
}

// nameIn is what a field is called in a feature's name.
func nameIn(f *series) string { return cmp.Or(identifier(ownName(f.name)), "field") }
