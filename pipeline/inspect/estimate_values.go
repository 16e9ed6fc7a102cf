package inspect

import (
	"math"
	"strconv"
	"time"

	"github.com/streamenc/streamenc/encoder"
)

// The made-up input by which a feature's values are sized.
const sizedCategories, sizedValues = 200, 100

// estimateValues sizes the features whose state grows with the variety of a
// category's values, and not only with the number of categories.
func (k *checker) estimateValues() error {
	spec := k.config.Spec()
	for _, f := range spec.Features {
		target := spec.TargetOf(f)
		varied := f.Field != "" || (target >= 0 && spec.Targets[target].Type == encoder.Continuous)
		if !varied || f.Kind.Fits() {
			continue
		}
		// Steps of 3% are too wide for a quantile to take two values for one. The
		// worst order for a maximum is the best for a minimum.
		var sizes [3]int64
		for i, ratio := range []float64{1, 1.03, 1 / 1.03} {
			var err error
			sizes[i], err = simulateValues(f, ratio)
			if err != nil {
				return err
			}
		}
		perMillion := (max(sizes[1], sizes[2]) - sizes[0]) * 1_000_000 / (sizedCategories * sizedValues)
		// What costs less than a number for each value is not keeping them.
		if perMillion < 8_000_000 {
			continue
		}
		ageing := ""
		if f.Window == 0 && f.ForgetAfter == 0 {
			ageing = ", and never lets one go; to bound that, give it a window or forget_after"
		}
		k.add(Note, "size", "%s also keeps a category's different values, at up to %s a million%s", f.Name, Size(perMillion), ageing)
	}
	return nil
}

// simulateValues returns the size of one feature's state, after each category
// has had values of which each is ratio times the one before.
func simulateValues(f encoder.Feature, ratio float64) (int64, error) {
	alone := encoder.Feature{Name: f.Name, Kind: f.Kind, Q: f.Q, By: []string{"key"}, Field: "value"}
	if f.Window > 0 {
		alone.Window = max(f.Window, time.Second) // which holds all the events
	}
	spec := encoder.Spec{Features: []encoder.Feature{alone}}
	enc, err := encoder.New(spec)
	if err != nil {
		return 0, err
	}
	ev := encoder.Event{Fields: make([][]byte, len(spec.Fields())), Numbers: make([]float64, len(spec.Numbers()))}
	for i := range sizedCategories * sizedValues {
		ev.Time = int64(i)
		ev.Fields[0] = strconv.AppendInt(ev.Fields[0][:0], int64(i%sizedCategories), 10)
		value := math.Pow(ratio, float64(i/sizedCategories))
		if len(ev.Numbers) > 0 {
			ev.Numbers[0] = value
		} else {
			// No two categories share a value, so that each one's text is paid for.
			ev.Fields[1] = strconv.AppendFloat(append(ev.Fields[1][:0], ev.Fields[0]...), value, 'e', 4, 64)
		}
		if _, err := enc.Encode(&ev); err != nil {
			return 0, err
		}
	}
	return enc.Stats().Bytes, nil
}
