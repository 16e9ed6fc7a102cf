package inspect

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/streamenc/streamenc/encoder"
)

// estimate sizes the state by encoding made-up events, so that it stays true as
// the encoder's layout changes.
func (k *checker) estimate() error {
	// Enough events to fill many pages, over long enough for the oldest to be let go.
	const events = 50_000
	gap := max(k.longestMemory()/(events/2), time.Microsecond)
	spec := withoutExpressions(k.config.Spec())
	if len(spec.Features) == 0 {
		// Ids and open events are held all the same.
		spec.Features = []encoder.Feature{{Name: "events", Kind: encoder.Count}}
	}
	alike, err := simulate(spec, events, gap, func(int) []byte { return nil })
	if err != nil {
		return err
	}
	distinct, err := simulate(spec, events, gap, func(i int) []byte { return strconv.AppendInt(nil, int64(i), 10) })
	if err != nil {
		return err
	}
	if k.state.Categories > 0 {
		k.add(Note, "size", "the state is now %s in memory, with %d categories", Size(k.state.Bytes), k.state.Categories)
	}
	if more := int64(distinct.Categories - alike.Categories); more > 0 {
		k.add(Note, "size", "each million categories take about %s", Size(max(0, distinct.Bytes-alike.Bytes)*1_000_000/more))
	}
	if err := k.estimateValues(); err != nil {
		return err
	}
	need := float64(k.state.Bytes)
	if k.longestMemory() > 0 {
		const assumedRate = 1000
		rate := cmp.Or(k.options.Rate, k.rate, assumedRate)
		basis := ""
		switch {
		case k.options.Rate != 0:
		case k.rate > 0:
			basis = " (that of the newest records)"
		default:
			basis = " (assumed; give yours with --rate)"
		}
		// What is held grows with the rate, but not the pages that even a slow stream has.
		fixed, err := simulate(spec, events/2, 2*gap, func(int) []byte { return nil })
		if err != nil {
			return err
		}
		held := 2 * float64(max(0, alike.Bytes-fixed.Bytes)) * gap.Seconds() * rate
		k.add(Note, "size", "at %s events/s%s, windows, open events and ids settle at about %s", Number(roughly(rate)), basis, Size(int64(min(held, 1<<62))))
		if k.options.Rate > 0 || k.rate > 0 {
			need = max(need, held)
		}
	}
	if limit := k.config.Limits.Memory; limit > 0 && need > float64(limit)/2 {
		k.add(Warning, "size", "an instance stops once its state is over half of limits.memory (%v); raise that, shorten windows and horizons, or spread shards over more instances", limit)
	}
	return nil
}

// simulate returns the state after events that are gap apart, each with a label
// for every target, the same category in every field, and every where true.
func simulate(spec encoder.Spec, events int, gap time.Duration, category func(int) []byte) (encoder.Stats, error) {
	enc, err := encoder.New(spec)
	if err != nil {
		return encoder.Stats{}, err
	}
	ev := encoder.Event{Fields: make([][]byte, len(spec.Fields())), Labels: make([]encoder.Label, len(spec.Targets))}
	ev.Passed = slices.Repeat([]bool{true}, len(spec.Conditions()))
	ev.Numbers = make([]float64, len(spec.Numbers()))
	for i := 0; i < events && err == nil; i++ {
		ev.Time = int64(i) * gap.Microseconds()
		ev.ID = strconv.AppendInt(ev.ID[:0], int64(i), 10)
		for f := range ev.Fields {
			ev.Fields[f] = category(i)
		}
		for t, target := range spec.Targets {
			ev.Labels[t].Weight = 1
			if target.Stream != nil {
				err = cmp.Or(err, enc.Arrive(t, encoder.Arrival{Time: ev.Time, ID: ev.ID}))
			}
		}
		_, encodeErr := enc.Encode(&ev)
		err = cmp.Or(err, encodeErr)
	}
	return enc.Stats(), err
}

// withoutExpressions leaves out the features that have no state.
func withoutExpressions(spec encoder.Spec) encoder.Spec {
	spec.Features = slices.DeleteFunc(slices.Clone(spec.Features), func(f encoder.Feature) bool { return f.Expr != "" })
	for i := range spec.Features {
		spec.Features[i].Hidden = false
	}
	return spec
}

// roughly rounds to three digits.
func roughly(x float64) float64 {
	x, _ = strconv.ParseFloat(strconv.FormatFloat(x, 'g', 3, 64), 64)
	return x
}

// Size writes a number of bytes to three digits.
func Size(bytes int64) string {
	size := roughly(float64(bytes))
	units := []string{"B", "kB", "MB", "GB", "TB", "PB"}
	for ; size >= 1000 && len(units) > 1; size /= 1000 {
		units = units[1:]
	}
	return fmt.Sprintf("%s %s", Number(size), units[0])
}
