package expr

import (
	"math"
	"time"
)

// Record gives a [Program] the fields of one record, by the places that the program was told.
type Record interface {
	IsNull(field int) bool
	// Number returns NaN if the field is missing.
	Number(field int) (float64, error)
	// Text may append to scratch, and returns it as grown.
	Text(field int, scratch []byte) (text, grown []byte)
	// Time and ParseTime return microseconds since 1970, or [NoTime]. Derived names
	// the derived field whose value is being read, or is empty.
	Time(field int, derived string) (int64, error)
	ParseTime(text []byte, derived string) (int64, error)
	// Zone is where hours and weekdays are counted.
	Zone() *time.Location
}

// NoTime is the null among times.
const NoTime = math.MinInt64

// null is the null among numbers and truth values, which are otherwise 1 and 0.
// Among texts it is the empty one.
var null = math.NaN()

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}

func isTruth(x float64) bool { return x == 0 || x == 1 || math.IsNaN(x) }

// Env is the memory that an evaluation works in. The zero value is ready, and
// one goroutine may reuse it for any program or formula.
type Env struct {
	// Scratch is appended to for the text that is made. Results point into it.
	Scratch []byte

	record Record
	fault  *Fault
	// derived has the derived fields worked out so far. Those of this record have its serial.
	derived []remembered
	serial  uint64
	// parts is a stack of the operands of concat.
	parts [][]byte

	// inputs and columns are a formula's.
	inputs  []Input
	columns []float64
}

type remembered struct {
	Value
	serial uint64
}

// Start begins a record of a program.
func (e *Env) Start(p *Program, record Record, scratch []byte) {
	e.record = record
	e.Scratch = scratch
	e.fault = nil
	e.serial++
	if len(e.derived) < len(p.derived) {
		e.derived = make([]remembered, len(p.derived))
	}
}

// Fault is the first value that could not be read since [Env.Start], or nil.
// Evaluation goes on past one, with null in its place.
func (e *Env) Fault() *Fault { return e.fault }

// Fault says why a record is invalid.
type Fault struct {
	// Field is the place of the real field at fault. If a function made the
	// value it is -1, and Made has that part of the expression.
	Field int
	Made  string
	// As is what the value was read as.
	As  Type
	Err error
}

func (e *Env) fail(fault Fault) {
	if e.fault == nil {
		e.fault = new(fault)
	}
}

// Value is the result of an expression.
type Value struct {
	// Type says which part is set: Number for a number or a truth value, Text
	// for text, and Field if the result is one of the record's fields as it is.
	Type Type
	// Number is NaN, Text empty and Field -1 for null.
	Number float64
	Text   []byte
	Field  int
}

// made returns what has been appended to the scratch since start, or null if that is too much.
func (e *Env) made(start int) []byte {
	end := len(e.Scratch)
	if end-start > MaxText {
		e.Scratch = e.Scratch[:start]
		return nil
	}
	return e.Scratch[start:end:end]
}
