package advice

import (
	"fmt"
	"math"
	"math/bits"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/finding"
)

// suspects is a set of targets, with a bit for each, that learn only from the
// events which have a known time. If that time is set only when something has
// happened, as for a click, they never see a 0.
type suspects uint64

// suspectsOf returns the targets that have known_at and no default.
func suspectsOf(spec encoder.Spec) (found suspects) {
	for i, t := range spec.Targets {
		if t.KnownAt != "" && t.Default == nil && t.Type != encoder.Multiclass {
			found |= 1 << i
		}
	}
	return found
}

// knownLabels notes which labels the [suspects] have learned. The zero value has seen none.
type knownLabels struct {
	withOne, withOther suspects
	count              int
}

// note looks at an event that has been encoded.
func (k *knownLabels) note(left suspects, ev *encoder.Event) {
	for ; left != 0; left &= left - 1 {
		target := bits.TrailingZeros64(uint64(left))
		label := &ev.Labels[target]
		if label.KnownAt == encoder.Never || math.IsNaN(label.Value) {
			continue
		}
		k.count++
		if label.Value == 1 {
			k.withOne |= 1 << target
		} else {
			k.withOther |= 1 << target
		}
	}
}

func (k *knownLabels) add(other knownLabels) {
	k.withOne |= other.withOne
	k.withOther |= other.withOther
	k.count += other.count
}

// findings names each target whose known labels have all been 1, if at least so many have been seen.
func (k *knownLabels) findings(spec encoder.Spec, least int) (found finding.List) {
	for i, t := range spec.Targets {
		if k.count >= least && (k.withOne&^k.withOther)&(1<<i) != 0 {
			found.Add(finding.Finding{
				Kind: finding.OnlyOnes, Subject: t.Name, Count: int64(k.count), Noun: "known label",
				Problem: fmt.Sprintf("every known label of target %s is 1, so its means go to 1: an event with no %s teaches nothing", t.Name, t.KnownAt),
				Cure:    "to count each event as 0 until its label is known, give the target default: 0",
			})
		}
	}
	return found
}
