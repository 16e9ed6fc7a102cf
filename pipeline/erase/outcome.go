package erase

import (
	"fmt"
	"time"

	"github.com/streamenc/streamenc/pipeline/internal/erasures"
)

// State is how far a request has got.
type State string

// The states.
const (
	NotMade State = "dry run"
	Waiting State = "waiting" // for at least one shard
	Applied State = "applied"
)

// Outcome is what has become of a request.
type Outcome struct {
	Request string    `json:"request,omitempty"`
	Made    time.Time `json:"made"`
	State   State     `json:"state"`
	// AppliedBy counts those of the Shards that have journalled it.
	Shards    int `json:"shards"`
	AppliedBy int `json:"applied_by"`
	// Counted is set if the counts are every shard's. The journal may have been trimmed of some.
	Counted    bool    `json:"counted"`
	Categories int     `json:"categories"`
	Values     []Match `json:"values"`
}

// Match says how many categories held one value.
type Match struct {
	Field      string `json:"field"`
	Place      string `json:"place"`
	Categories int    `json:"categories"`
}

func outcomeOf(r erasures.Request, shards int) Outcome {
	o := Outcome{Request: r.Request, Made: r.Made.UTC().Truncate(time.Second), State: Waiting, Shards: shards}
	for _, f := range r.Fields {
		for i := range f.Values() {
			o.Values = append(o.Values, Match{Field: f.Name, Place: fmt.Sprintf("value %d of %s", i+1, f.Name)})
		}
	}
	return o
}

// add takes one shard's counts, by field and then by value.
func (o *Outcome) add(categories [][]int) {
	at := 0
	for _, counts := range categories {
		for _, count := range counts {
			o.Values[at].Categories += count
			o.Categories += count
			at++
		}
	}
}

// Unmatched lists the places of the values that are known to have matched nothing.
func (o *Outcome) Unmatched() (places []string) {
	for _, v := range o.Values {
		if o.Counted && v.Categories == 0 {
			places = append(places, v.Place)
		}
	}
	return places
}

// CheckMatched returns an error if any value is [Outcome.Unmatched].
func (o *Outcome) CheckMatched() error {
	places := o.Unmatched()
	if len(places) == 0 {
		return nil
	}
	return fmt.Errorf("no category held %d of the %d values (%s); either it was never seen or is already gone, "+
		"or the events spell it otherwise: 7, 007 and 7.0 differ, and so do capitals", len(places), len(o.Values), somePlaces(places))
}
