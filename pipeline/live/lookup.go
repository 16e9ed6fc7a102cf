package live

import (
	"fmt"
	"net/http"
	"slices"

	"github.com/streamenc/streamenc/codec/avro"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/step"
)

// turns is a lock that is handed on in order of arrival. With a [sync.Mutex] a
// step would take it straight back, and each lookup would wait a millisecond.
type turns chan struct{}

func (t turns) Lock()   { t <- struct{}{} }
func (t turns) Unlock() { <-t }

// shareState lets lookups read the machine between a step's events, and while
// the step waits for the registry to take an output schema.
func (s *session) shareState() {
	s.state = make(turns, 1)
	s.machine.Guard = s.state
	frame := s.maker.Frame
	s.maker.Frame = func(schema *avro.Schema) ([]byte, error) {
		s.state.Unlock()
		defer s.state.Lock()
		return frame(schema)
	}
}

// peek returns each event's features, or false if the machine has failed.
func (s *session) peek(events [][][]byte) (results []encoder.Result, ok bool) {
	// A batch holds the stream up for about as long as the stream does a lookup.
	for turn := range slices.Chunk(events, step.Turn/4) {
		if results, ok = s.peekTurn(results, turn); !ok {
			return nil, false
		}
	}
	return results, true
}

func (s *session) peekTurn(results []encoder.Result, events [][][]byte) ([]encoder.Result, bool) {
	s.state.Lock()
	defer s.state.Unlock()
	if s.machine.Failed() {
		return nil, false
	}
	for _, fields := range events {
		results = append(results, s.machine.Encoder().Peek(fields))
	}
	return results, true
}

// anyShard leaves it to the lookup to find the shard.
const anyShard = -1

// running returns the sessions that are past recovery: all, or one shard's.
func (in *instance) running(index int) (sessions []*session) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, s := range in.shards {
		if s.session != nil && (index == anyShard || index == s.index) {
			sessions = append(sessions, s.session)
		}
	}
	return sessions
}

// lookUp returns the features of events, given as their [encoder.Event.Fields].
//
// Which shard a key goes to is its producer's choice, so unless the caller says,
// all that run here are asked. Every feature's category includes the key, so
// only its shard has totals for it. If none has, any shard gives the answer.
func (in *instance) lookUp(index int, events [][][]byte) ([]encoder.Result, *refusal) {
	var answers [][]encoder.Result
	seeded := false
	for _, s := range in.running(index) {
		if results, ok := s.peek(events); ok {
			// A backfill's seed gives every shard the totals of every key.
			answers, seeded = append(answers, results), seeded || s.machine.Setup().SkipLabels != nil
		}
	}
	switch {
	case len(answers) == 0 && index != anyShard:
		return nil, refuse(http.StatusServiceUnavailable, "not_owner", "this instance is not running shard %d; ask another, or try again", index)
	case len(answers) == 0:
		state, _ := in.readiness()
		return nil, refuse(http.StatusServiceUnavailable, "not_owner", "this instance does not have the state (%s); ask another, or try again", state)
	case index != anyShard || in.Config.Shards == 1:
		return answers[0], nil
	}
	cure := fmt.Sprintf("add ?partition=N, the partition of %s that this %s goes to", in.Config.Kafka.Input, in.Config.PartitionedBy)
	whole := len(answers) == in.Config.Shards
	results := make([]encoder.Result, len(events))
	for i := range events {
		seen := 0
		results[i] = answers[0][i]
		for _, shard := range answers {
			if shard[i].Seen() {
				results[i], seen = shard[i], seen+1
			} else if seen == 0 && shard[i].AsOf > results[i].AsOf {
				results[i] = shard[i]
			}
		}
		if seen > 1 || (seen == 1 && seeded && !whole) {
			return nil, refuse(http.StatusConflict, "ambiguous_shard", "event %d: more than one shard may have its totals, as after a seed from backfill; %s", i, cure)
		}
		if seen == 0 && !whole {
			return nil, refuse(http.StatusServiceUnavailable, "unknown_shard", "event %d: the shards that run here have no totals for it; ask another instance, or %s", i, cure)
		}
	}
	return results, nil
}
