package main

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"slices"
)

// output is what a contender gave each of a dataset's first payments.
type output struct {
	dataset
	columns []column
	width   int
	// first is the index of the first payment, for a pipeline whose earlier output has been checked.
	first int
	// values has width features for each payment, with NaN for null. AsOf has the time that each
	// was encoded at, or 0 until it has been seen.
	values []float64
	asOf   []int64
	count  int
	// late counts the payments encoded at a time other than their own.
	late     int
	scratch  []byte
	features []float64
}

func newOutput(d dataset, events int, columns []column) *output {
	return &output{dataset: d, columns: columns, width: len(columns), values: make([]float64, events*len(columns)), asOf: make([]int64, events)}
}

func (o *output) complete() bool { return o.count == len(o.asOf) }

func (o *output) row(index int) []float64 { return o.values[(index-o.first)*o.width:][:o.width] }

// claim notes that a payment has come, and returns the place for its features.
func (o *output) claim(index int, asOf int64) ([]float64, error) {
	switch {
	case index < o.first || index >= o.first+len(o.asOf):
		return nil, fmt.Errorf("the output has payment %d, which was not in the input", index)
	case o.asOf[index-o.first] != 0:
		return nil, fmt.Errorf("the output has payment %d twice", index)
	case asOf < o.timeOf(index):
		return nil, fmt.Errorf("payment %d was encoded as of a time before its own", index)
	case asOf > o.timeOf(index):
		o.late++
	}
	o.asOf[index-o.first] = asOf
	o.count++
	return o.row(index), nil
}

// indexIn returns the index of the payment that a framed record starts with, or -1.
func (d dataset) indexIn(record []byte) int {
	time, size := binary.Varint(record[min(len(record), frameSize+1+idSize):])
	if size <= 0 {
		return -1
	}
	return d.indexOf(time)
}

func (o *output) addAvro(record []byte) error { return o.addAvroOf(payment.appendAvro, record) }

// addAvroOf takes a framed record: the payment's own bytes, features, a time and a flag.
func (o *output) addAvroOf(appendInput func(payment, []byte) []byte, record []byte) error {
	index := o.indexIn(record)
	if index < 0 {
		return fmt.Errorf("the output has a record that is no payment: %x", record)
	}
	o.scratch = appendInput(o.payment(index), o.scratch[:0])
	added, intact := bytes.CutPrefix(record[frameSize:], o.scratch)
	o.features = o.features[:0]
	for _, c := range o.columns {
		branch := byte(avroValue)
		if c.nullable && len(added) > 0 {
			branch, added = added[0], added[1:]
		}
		switch {
		case branch == avroNull:
			o.features = append(o.features, null)
		case branch == avroValue && len(added) >= 8:
			o.features = append(o.features, math.Float64frombits(binary.LittleEndian.Uint64(added)))
			added = added[8:]
		}
	}
	asOf, size := binary.Varint(added)
	if !intact || len(o.features) != o.width || size <= 0 || len(added) != size+1 {
		return fmt.Errorf("the output of payment %d is not its input followed by %d features", index, o.width)
	}
	row, err := o.claim(index, asOf)
	copy(row, o.features)
	return err
}

// The tolerances that the product promises, beside the 1e-9 of all other values.
const (
	stdTolerance      = 1e-6
	quantileTolerance = 0.005
)

// compare fails unless a payment's value agrees with another, or both are null.
func (c column) compare(index int, got, want float64) error {
	if agree(got, want) || math.Abs(got-want) <= c.tolerance*max(1, math.Abs(got), math.Abs(want)) || math.IsNaN(got) && math.IsNaN(want) {
		return nil
	}
	return fmt.Errorf("%s of payment %d is %v, and should be %v", c.name, index, got, want)
}

// agree applies the tolerance that the product promises. NaN agrees with nothing.
func agree(got, want float64) bool { return math.Abs(got-want) <= 1e-9*max(1, math.Abs(want)) }

var errIncomplete = errors.New("the output lacks some payments")

// checkAgainst compares with another output of the same payments.
func (o *output) checkAgainst(want *output) error {
	if !o.complete() {
		return errIncomplete
	}
	for i, value := range o.values {
		if err := o.columns[i%o.width].compare(i/o.width, value, want.values[i]); err != nil {
			return err
		}
	}
	return nil
}

type total struct{ n, sum float64 }

// checkMeans works the four means out afresh, with no code of the product's.
// A late payment counts as if its time were the one that it was encoded at.
func (o *output) checkMeans() error { return o.checkMeansToward(runningPrior) }

func runningPrior(n, sum float64) float64 {
	if n == 0 {
		return 0.5
	}
	return sum / n
}

// checkMeansToward takes the prior as a function of the totals of all labels known.
func (o *output) checkMeansToward(prior func(n, sum float64) float64) error {
	if !o.complete() {
		return errIncomplete
	}
	var n, sum float64
	var totals [means][]total
	for field, size := range o.sizes {
		totals[field] = make([]total, size)
	}
	learn := func(p payment) {
		n, sum = n+1, sum+p.label()
		for field, category := range p.categories {
			totals[field][category].n++
			totals[field][category].sum += p.label()
		}
	}
	for i := -o.history; i < 0; i++ {
		learn(o.payment(i))
	}
	order := make([]int, len(o.asOf))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(o.asOf[a], o.asOf[b]) })

	var sameInstant []payment
	for at, index := range order {
		if at > 0 && o.asOf[index] > o.asOf[order[at-1]] {
			for _, p := range sameInstant {
				learn(p)
			}
			sameInstant = sameInstant[:0]
		}
		p := o.payment(index)
		for field, got := range o.row(index) {
			own := totals[field][p.categories[field]]
			if want := (own.sum + smoothing*prior(n, sum)) / (own.n + smoothing); !agree(got, want) {
				return fmt.Errorf("%s of payment %d is %v, and should be %v", columns[field], index, got, want)
			}
		}
		sameInstant = append(sameInstant, p)
	}
	return nil
}
