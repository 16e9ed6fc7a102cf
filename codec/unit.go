package codec

import (
	"math"
	"strings"
)

// Unit is what a number counts from 1970 when it stands for a time. The zero Unit is none.
type Unit uint8

// The units.
const (
	Days Unit = iota + 1
	Hours
	Minutes
	Seconds
	Millis
	Micros
	Nanos
)

const unitNames = "d, h, m, s, ms, us or ns"

// units has each one's length in microseconds, as factor × 10^shift.
var units = [...]struct {
	name          string
	factor, shift int
}{
	Days: {"d", 864, 8}, Hours: {"h", 36, 8}, Minutes: {"m", 6, 7},
	Seconds: {"s", 1, 6}, Millis: {"ms", 1, 3}, Micros: {"us", 1, 0}, Nanos: {"ns", 1, -3},
}

// String is the unit as a config spells it.
func (u Unit) String() string { return units[u].name }

func unitNamed(name string) (Unit, bool) {
	for u := range units {
		if units[u].name == name {
			return Unit(u), true
		}
	}
	return 0, false
}

// ConnectUnit returns the unit of a number that Kafka Connect has given this name,
// or none. Times of day and durations have none, since they do not count from 1970.
func ConnectUnit(name string) Unit {
	return connectUnits[name]
}

// ConnectName returns Debezium's name for a time in the unit, or "".
func (u Unit) ConnectName() string {
	for name, unit := range connectUnits {
		if unit == u && strings.HasPrefix(name, "io.debezium.") {
			return name
		}
	}
	return ""
}

var connectUnits = map[string]Unit{
	"io.debezium.time.Date":                   Days,
	"io.debezium.time.Timestamp":              Millis,
	"io.debezium.time.MicroTimestamp":         Micros,
	"io.debezium.time.NanoTimestamp":          Nanos,
	"org.apache.kafka.connect.data.Date":      Days,
	"org.apache.kafka.connect.data.Timestamp": Millis,
}

var powersOfTen = [...]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8}

// micros returns a count in microseconds, rounded down, unless that overflows.
func (u Unit) micros(n int64) (int64, bool) {
	if u == Nanos {
		if n%1000 < 0 {
			return n/1000 - 1, true
		}
		return n / 1000, true
	}
	length := int64(units[u].factor) * powersOfTen[units[u].shift]
	limit := math.MaxInt64 / length
	return n * length, n <= limit && n >= -limit
}

// microsOf is micros for a count as it was written.
func (u Unit) microsOf(count decimal) (int64, bool) {
	scaled := count.times(units[u].factor)
	return scaled.floor(units[u].shift)
}
