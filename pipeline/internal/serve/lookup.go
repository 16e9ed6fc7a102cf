package serve

import (
	"context"
	"fmt"
	"net/http"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/internal/replica"
)

// anyShard leaves it to the lookup to find the shard.
const anyShard = -1

// lookUp returns the features of events.
func (a *encodeAPI) lookUp(ctx context.Context, shard int, events []encoder.Event) ([]encoder.Result, *refusal) {
	var answers []replica.Answer
	for index, r := range a.instance.Replicas() {
		if shard != anyShard && shard != index {
			continue
		}
		if answer, ok := r.Peek(ctx, events); ok {
			answers = append(answers, answer)
		}
	}
	switch {
	case ctx.Err() != nil:
		return nil, refuse(http.StatusServiceUnavailable, "not_owner", "the request ended before its answer; keep the connection open, and try again")
	case len(answers) == 0 && shard != anyShard:
		return nil, refuse(http.StatusServiceUnavailable, "not_owner", "this instance is not running shard %d; ask another, or try again", shard)
	case len(answers) == 0:
		state, _ := a.instance.Readiness()
		if state == "running" && a.config.HasState() {
			return nil, refuse(http.StatusServiceUnavailable, "not_owner", "this instance is waiting for a file from state.store, or has lost one; try again")
		}
		return nil, refuse(http.StatusServiceUnavailable, "not_owner", "this instance does not have the state (%s); ask another, or try again", state)
	case shard != anyShard || a.config.Shards == 1:
		return answers[0].Results, nil
	}
	results := make([]encoder.Result, len(events))
	for i := range events {
		var refused *refusal
		if results[i], refused = a.chooseShard(answers, i); refused != nil {
			return nil, refused
		}
	}
	return results, nil
}

// chooseShard returns the answer that counts for one event.
//
// Which shard a key goes to is its producer's choice, so unless the caller says,
// all that run here are asked. Every feature's category includes the key, so
// only its shard has totals for it. If none has, any shard gives the answer.
func (a *encodeAPI) chooseShard(answers []replica.Answer, event int) (encoder.Result, *refusal) {
	chosen := answers[0].Results[event]
	withTotals := 0
	seeded := false
	for _, answer := range answers {
		seeded = seeded || answer.HasOthersKeys
		switch result := answer.Results[event]; {
		case result.Seen():
			chosen = result
			withTotals++
		case withTotals == 0 && result.AsOf > chosen.AsOf:
			chosen = result
		}
	}
	allAsked := len(answers) == a.config.Shards
	switch {
	case withTotals > 1 || (withTotals == 1 && seeded && !allAsked):
		return chosen, refuse(http.StatusConflict, "ambiguous_shard",
			"event %d: more than one shard may have its totals, as after a seed from backfill; %s", event, a.nameThePartition())
	case withTotals == 0 && !allAsked:
		return chosen, refuse(http.StatusServiceUnavailable, "unknown_shard",
			"event %d: the shards that run here have no totals for it; ask another instance, or %s", event, a.nameThePartition())
	}
	return chosen, nil
}

func (a *encodeAPI) nameThePartition() string {
	return fmt.Sprintf("add ?partition=N, the partition of %s that this %s goes to", a.config.Kafka.Input, a.config.PartitionedBy)
}
