package session

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/internal/kafkarecord"
	"github.com/streamenc/streamenc/internal/reference"
	"github.com/streamenc/streamenc/pipeline/internal/erasures"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/seed"
)

var simErasureSchedules = flag.Int("erasure-schedules", 50, "the number of those with requests to erase; one in 12 has files and snapshots")

// TestSimulationWithErasures is [TestSimulation] with an operator who erases values at any moment.
func TestSimulationWithErasures(t *testing.T) {
	simulate(t, *simErasureSchedules, func(w *simWorld) {
		w.erasures = new(simErasures)
		if w.IntN(12) == 0 {
			w.store = newSimStore(w)
			w.hasState = true
			w.scale = reference.Pick(w.Generator, 4, 4, 30)
			w.backups = &simBackups{keep: 2, damaged: map[string]bool{}}
		}
		w.run()
	}).require(t, 50, []string{
		"erasure: found categories", "erasure: waited for records", "erasure: outlasted an owner", "erasure: cannot read the requests",
		secretSaved, secretGone, "several shards", "change: a seed from history", "change: a seed with progress", "redis: flushed",
		standbyAtEnd, standbyWithTail,
	})
}

const (
	// simSecret is the field b of some early events, and of none that comes after its request.
	simSecret   = "a secret"
	secretSaved = "erasure: the secret is in Redis before it"
	secretGone  = "erasure: a checkpoint after that of the secret"
)

// simErasures is the topic of requests, and what each asks for.
type simErasures struct {
	requests []simRequest
	// secretUntil is the first record that cannot have the secret, and secretRequest erases it.
	secretUntil   int
	secretRequest string
}

type simRequest struct {
	erasures.Request
	values []reference.Erasure
	// produced counts the records that were written before it, and owners those that had been started.
	produced int
	owners   int64
}

// hideSecret comes before any record is produced.
func (w *simWorld) hideSecret() {
	if w.erasures == nil {
		return
	}
	w.erasures.secretUntil = len(w.records) / 2
	for _, r := range w.records[:w.erasures.secretUntil] {
		if r.Event != nil && w.Chance(0.3) {
			r.Event.Fields["b"] = simSecret
		}
	}
}

// mayRequest now and then asks to erase values of the events so far.
func (w *simWorld) mayRequest() {
	x := w.erasures
	if x == nil || w.produced == 0 || w.IntN(150*w.scale) > 0 {
		return
	}
	r := simRequest{produced: w.produced, owners: w.kafka.lastProducer}
	r.Erasure = journal.Erasure{Request: fmt.Sprint("request ", len(x.requests)), Salt: fmt.Append(nil, w.Uint64())}
	for range 3 {
		field := reference.Pick(w.Generator, reference.Fields...)
		if event := w.records[w.IntN(w.produced)].Event; event != nil {
			r.add(field, event.Fields[field])
		}
	}
	if x.secretRequest == "" && w.produced >= x.secretUntil {
		x.secretRequest = r.Erasure.Request
		r.add("b", simSecret)
	}
	if len(r.values) > 0 {
		w.note("%s erases %.200s", r.Erasure.Request, fmt.Sprint(r.values))
		x.requests = append(x.requests, r)
	}
}

func (r *simRequest) add(field, value string) {
	if v := (reference.Erasure{Field: field, Value: value}); !slices.Contains(r.values, v) {
		r.values = append(r.values, v)
		r.Add(field, value)
	}
}

// simRequestReader is one session's.
type simRequestReader struct {
	world *simWorld
	next  int
}

func (w *simWorld) requestReader() Requests {
	if w.erasures == nil {
		return nil
	}
	return &simRequestReader{world: w}
}

func (r *simRequestReader) Read(context.Context) (requests []erasures.Request, _ error) {
	w := r.world
	if w.Chance(w.kafka.unreachable) {
		w.count("erasure: cannot read the requests")
		return nil, errSimulated
	}
	for ; r.next < len(w.erasures.requests); r.next++ {
		requests = append(requests, w.erasures.requests[r.next].Request)
	}
	return requests, nil
}

// checkSecret looks at the checkpoint that has just been saved.
func (o *simOwner) checkSecret() {
	if o.erasures == nil {
		return
	}
	saved, err := o.newStore(o.shard).Load(o.ctx)
	if err != nil {
		return // a fault has harmed it
	}
	meta, err := seed.ParseMeta(saved.Meta)
	o.must(err)
	holds := slices.ContainsFunc(saved.Segments, func(data []byte) bool { return bytes.Contains(data, []byte(simSecret)) }) ||
		slices.ContainsFunc(meta.Held, func(h seed.Held) bool { return bytes.Contains(h.Record, []byte(simSecret)) })
	erased := slices.ContainsFunc(o.entriesOf(o.shard), func(r *kgo.Record) bool {
		if !bytes.Contains(r.Value, []byte(`"erasure"`)) {
			return false
		}
		e := o.entryIn(r)
		return e.Number <= meta.Entry && e.Erasure.Request == o.erasures.secretRequest
	})
	switch {
	case erased && holds:
		o.t.Fatalf("the checkpoint of shard %d at entry %d has the text that was erased", o.shard, meta.Entry)
	case erased:
		o.count(secretGone)
	case holds:
		o.count(secretSaved)
	}
}

// uncut gives a dead letter its label's record back, if an erasure had cause to take it.
func (w *simWorld) uncut(letter *kgo.Record) *kgo.Record {
	if w.erasures == nil || string(letter.Headers[0].Value) != "unmatched" {
		return letter
	}
	place := fmt.Sprintf("%s/%s@%s", letter.Headers[2].Value, letter.Headers[3].Value, letter.Headers[4].Value)
	original := w.records[slices.IndexFunc(w.records, func(r simRecord) bool { return kafkarecord.Place(r.written) == place })].written
	for _, request := range w.erasures.requests {
		if slices.ContainsFunc(request.values, func(v reference.Erasure) bool {
			return len(v.Value) > 3 && bytes.Contains(original.Value, []byte(v.Value))
		}) {
			return &kgo.Record{Value: original.Value, Headers: slices.Concat(original.Headers, letter.Headers)}
		}
	}
	w.t.Fatalf("the dead letter of %s was cut, though it had no erased value", place)
	return nil
}

// erasuresIn checks that a shard has journalled each request once, in order, and after all the
// records that came before it. It returns them for the reference, given the place of each release there.
func (w *simWorld) erasuresIn(shard int, released []simRelease, places []int) (all []reference.Erasure) {
	if w.erasures == nil {
		return nil
	}
	requests := w.erasures.requests
	for _, record := range w.entriesOf(shard) {
		e := w.entryIn(record)
		if e.Erasure == nil {
			continue
		}
		if len(requests) == 0 || requests[0].Erasure.Request != e.Erasure.Request {
			w.t.Fatalf("shard %d has journalled %s twice, or out of its turn", shard, e.Erasure.Request)
		}
		request := shift(&requests)
		w.countErasure(e, request, record.ProducerID)
		for i, r := range released {
			switch {
			case r.entry > e.Number && r.number < request.produced:
				w.t.Fatalf("shard %d released record %d after %s, which came later", shard, r.number, e.Erasure.Request)
			case r.entry > e.Number && (i == 0 || released[i-1].entry < e.Number):
				for _, v := range request.values {
					v.Before = places[i]
					all = append(all, v)
				}
			case r.entry == e.Number-1 && r.number < request.produced:
				w.count("erasure: waited for records")
			}
		}
	}
	if len(requests) > 0 {
		w.t.Fatalf("shard %d never journalled %s", shard, requests[0].Erasure.Request)
	}
	return all
}

func (w *simWorld) countErasure(e *journal.Entry, request simRequest, producer int64) {
	if producer > request.owners {
		w.count("erasure: outlasted an owner")
	}
	if slices.ContainsFunc(e.Erasure.Fields, func(f journal.ErasedField) bool { return slices.Max(f.Categories) > 0 }) {
		w.count("erasure: found categories")
	}
}
