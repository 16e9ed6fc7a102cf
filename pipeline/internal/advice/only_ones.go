package advice

import (
	"fmt"
	"math"
	"math/bits"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/finding"
)

// Suspects is a set of targets, with a bit for each, that learn only from the
// events which have a known time. If that time is set only when something has
// happened, as for a click, they never see a 0.
type Suspects uint64

// SuspectsOf returns the targets that have known_at and no default.
func SuspectsOf(spec encoder.Spec) (suspects Suspects) {
	for i, t := range spec.Targets {
		if t.KnownAt != "" && t.Default == nil && t.Type != encoder.Multiclass {
			suspects |= 1 << i
		}
	}
	return suspects
}

// KnownLabels notes which labels the [Suspects] have learned. The zero value has seen none.
type KnownLabels struct {
	withOne, withOther Suspects
	count              int
}

// Note looks at an event that has been encoded.
func (k *KnownLabels) Note(suspects Suspects, ev *encoder.Event) {
	for ; suspects != 0; suspects &= suspects - 1 {
		target := bits.TrailingZeros64(uint64(suspects))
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

func (k *KnownLabels) add(other KnownLabels) {
	k.withOne |= other.withOne
	k.withOther |= other.withOther
	k.count += other.count
}

// findings names each target whose known labels have all been 1, if at least so many have been seen.
func (k *KnownLabels) findings(spec encoder.Spec, least int) (found finding.List) {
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
