package serve

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/internal/replica"
)

// anyShard leaves it to the lookup to find the shard.
const anyShard = -1

// question is a request as it is put to one shard.
type question struct {
	Shard
	rules   *replica.Rules
	dialect *dialect
	events  []encoder.Event
	// Answer is there once the shard has been asked.
	replica.Answer
}

// lookUp returns the features of a body's events, and whether that was an array.
func (a *encodeAPI) lookUp(ctx context.Context, shard int, body []byte) (answers []answer, list bool, refused *refusal) {
	for {
		questions, lagging := a.prepare(shard)
		list, refused = a.parse(body, questions)
		if refused != nil {
			return nil, false, refused
		}
		answered, outdated := ask(ctx, questions)
		switch {
		case ctx.Err() != nil:
			return nil, false, refuse(http.StatusServiceUnavailable, "not_owner", "the request ended before its answer; keep the connection open, and try again")
		case outdated:
			continue
		case len(answered) == 0 && lagging != nil:
			return nil, false, lagging
		case len(answered) == 0:
			return nil, false, a.explainSilence(shard)
		}
		answers, refused = a.combine(answered, shard)
		return answers, list, refused
	}
}

// prepare lists the shards to ask. If it leaves one out for its lag, it gives that refusal too.
func (a *encodeAPI) prepare(wanted int) (questions []question, lagging *refusal) {
	for index, shard := range a.instance.Shards() {
		rules := shard.Replica.Rules()
		if rules == nil || (wanted != anyShard && wanted != index) {
			continue
		}
		if a.config.RefusesLag(shard.Lag, shard.Owned) {
			lagging = refuse(http.StatusServiceUnavailable, "lagging", "this instance last reached the end of shard %d's journal %v ago, which is over standby.max_lag (%v); "+
				"ask another, or try again", index, shard.Lag.Round(time.Millisecond), a.config.Standby.MaxLag)
			continue
		}
		// A replica has read its input under these rules, so they make a binder.
		if dialect, err := a.dialects.of(rules); err == nil {
			questions = append(questions, question{Shard: shard, rules: rules, dialect: dialect})
		}
	}
	return questions, lagging
}

// ask returns the questions that got an answer. Outdated means that a shard has taken other rules meanwhile.
func ask(ctx context.Context, questions []question) (answered []question, outdated bool) {
	for _, q := range questions {
		var ok bool
		q.Answer, ok = q.Replica.Peek(ctx, q.rules, q.events)
		if ok {
			answered = append(answered, q)
		} else if q.Replica.Rules() != q.rules {
			return nil, true
		}
	}
	return answered, false
}

// explainSilence says why no shard has answered.
func (a *encodeAPI) explainSilence(shard int) *refusal {
	if shard != anyShard {
		return refuse(http.StatusServiceUnavailable, "not_owner", "this instance is not running shard %d; ask another, or try again", shard)
	}
	state, _ := a.instance.Readiness()
	if len(a.instance.Shards()) > 0 && a.config.HasState() {
		return refuse(http.StatusServiceUnavailable, "not_owner", "this instance is waiting for a file from state.store, or has lost one; try again")
	}
	return refuse(http.StatusServiceUnavailable, "not_owner", "this instance does not have the state (%s); ask another, or try again", state)
}

// combine gives each event the answer of the shard that counts for it.
func (a *encodeAPI) combine(answered []question, shard int) ([]answer, *refusal) {
	answers := make([]answer, len(answered[0].events))
	for i := range answers {
		chosen := &answered[0]
		if shard == anyShard && a.config.Shards > 1 {
			var refused *refusal
			chosen, refused = a.chooseShard(answered, i)
			if refused != nil {
				return nil, refused
			}
		}
		answers[i] = chosen.dialect.answer(chosen.Results[i], chosen.Lag)
	}
	return answers, nil
}

// chooseShard returns the shard whose answer counts for one event.
//
// Which shard a key goes to is its producer's choice, so unless the caller says,
// all that are held here are asked. Every feature's category includes the key, so
// only its shard has totals for it. If none has, any shard gives the answer.
func (a *encodeAPI) chooseShard(answers []question, event int) (*question, *refusal) {
	chosen := &answers[0]
	withTotals := 0
	seeded := false
	for i, answer := range answers {
		seeded = seeded || answer.HasOthersKeys
		switch result := answer.Results[event]; {
		case result.Seen():
			chosen = &answers[i]
			withTotals++
		case withTotals == 0 && result.AsOf > chosen.Results[event].AsOf:
			chosen = &answers[i]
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
