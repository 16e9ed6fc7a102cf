package main

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// commits tells from a topic's transaction markers when its records became
// visible. The broker stamps the markers, so every contender is timed by one
// clock, and nothing needs to read the output until the run is over.
type commits struct {
	// open counts, by partition, the records whose marker has not been read.
	open map[producerAt]int
	// markers counts those read, which tells transactions apart where the epoch does not.
	markers map[epochAt]int
	all     map[transaction]commit
	// stamps counts each record at its own timestamp instead. It is for a peer that commits too seldom to give a rate.
	stamps bool
}

type producerAt struct {
	producer  int64
	partition int32
}

type epochAt struct {
	producerAt
	epoch int16
}

type transaction struct {
	producer int64
	epoch    int16
	number   int
}

type commit struct {
	at      time.Time
	records int
}

func newCommits() *commits {
	return &commits{open: map[producerAt]int{}, markers: map[epochAt]int{}, all: map[transaction]commit{}}
}

// add takes the records and markers of a read_committed reader.
func (c *commits) add(r *kgo.Record) {
	writer := producerAt{r.ProducerID, r.Partition}
	if !r.Attrs.IsControl() {
		c.open[writer]++
		if c.stamps {
			c.count(transaction{number: int(r.Timestamp.UnixMilli())}, r.Timestamp, 1)
		}
		return
	}
	epoch := epochAt{writer, r.ProducerEpoch}
	c.markers[epoch]++
	if c.open[writer] > 0 && !c.stamps {
		c.count(transaction{r.ProducerID, r.ProducerEpoch, c.markers[epoch]}, r.Timestamp, c.open[writer])
	}
	delete(c.open, writer)
}

func (c *commits) count(id transaction, at time.Time, records int) {
	c.all[id] = commit{at, c.all[id].records + records}
}

// steadyRate is the events a second over the first so many, leaving out the
// first third as warm-up. It runs from one commit to another.
func (c *commits) steadyRate(events int) (float64, error) {
	var first, last time.Time
	var warmUp, seen int
	for _, commit := range slices.SortedFunc(maps.Values(c.all), func(a, b commit) int { return a.at.Compare(b.at) }) {
		if seen >= events {
			break
		}
		seen += commit.records
		if warmUp < events/3 && seen < events {
			first, warmUp = commit.at, seen
		}
		last = commit.at
	}
	if warmUp == 0 {
		return 0, errors.New("all events came in one transaction, which gives no rate; raise -events")
	}
	return float64(seen-warmUp) / max(last.Sub(first), time.Millisecond).Seconds(), nil
}
