package serve

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/internal/replica"
)

// lookup is a request that has been read, and the shards that are to answer it.
type lookup struct {
	query
	// list means that the body was an array.
	list bool
	// routes has each event's shard, or anyShard.
	routes    []int
	questions []question
	// lagging has the refusal of each shard that was left out for its lag.
	lagging map[int]*refusal
}

// question is a request as it is put to one shard.
type question struct {
	Shard
	index   int
	rules   *replica.Rules
	dialect *dialect
	// events has those that may be the shard's, and places says where each is in the request.
	events []encoder.Event
	places []int
	// Answer is there once the shard has been asked.
	replica.Answer
}

// result is for an event that the shard was asked about.
func (q *question) result(event int) encoder.Result {
	at, _ := slices.BinarySearch(q.places, event)
	return q.Results[at]
}

// lookUp returns the features of a body's events, and whether that was an array.
func (a *encodeAPI) lookUp(r *http.Request, q query, body []byte) (answers []answer, list bool, refused *refusal) {
	ctx := r.Context()
	for {
		l := &lookup{query: q}
		if refused = a.parse(body, l); refused != nil {
			return nil, false, refused
		}
		outdated := a.ask(ctx, l)
		if ctx.Err() != nil {
			return nil, false, refuse(http.StatusServiceUnavailable, "not_owner", "the request ended before its answer; keep the connection open, and try again")
		}
		if outdated {
			continue
		}
		answers, refused = a.combine(l)
		if refused != nil && refused.status == http.StatusServiceUnavailable {
			refused = a.redirect(r, l.routes, refused)
		}
		return answers, l.list, refused
	}
}

// prepare lists the shards to ask, once the routes are known.
func (a *encodeAPI) prepare(l *lookup) *refusal {
	for index, shard := range a.instance.Shards() {
		q := question{Shard: shard, index: index, rules: shard.Replica.Rules()}
		for event, route := range l.routes {
			if route == index || route == anyShard {
				q.places = append(q.places, event)
			}
		}
		if q.rules == nil || (len(q.places) == 0 && len(l.routes) > 0) {
			continue
		}
		if a.config.RefusesLag(shard.Lag, shard.Owned) {
			a.noteLagging(l, q)
			continue
		}
		if l.moment == atEventTime && q.rules.Spec.Time == "" {
			return refuse(http.StatusBadRequest, "bad_request", "at=event needs event.time, and this pipeline takes its times from Kafka; use at=now, or give the time")
		}
		// A replica has read its input under these rules, so they make a binder.
		var err error
		if q.dialect, err = a.dialects.of(q.rules, l.moment == atEventTime); err == nil {
			l.questions = append(l.questions, q)
		}
	}
	return nil
}

func (a *encodeAPI) noteLagging(l *lookup, q question) {
	if l.lagging == nil {
		l.lagging = map[int]*refusal{}
	}
	refused := refuse(http.StatusServiceUnavailable, "lagging", "this instance last reached the end of shard %d's journal %v ago, which is over standby.max_lag (%v); "+
		"ask another, or try again", q.index, q.Lag.Round(time.Millisecond), a.config.Standby.MaxLag)
	l.lagging[q.index] = refused
	l.lagging[anyShard] = refused
}

// ask keeps the questions that got an answer. Outdated means that a shard has taken other rules meanwhile.
func (a *encodeAPI) ask(ctx context.Context, l *lookup) (outdated bool) {
	answered := l.questions[:0]
	for _, q := range l.questions {
		var ok bool
		if l.moment == afterTheClock {
			q.Answer, ok = q.Replica.Peek(ctx, q.rules, q.events)
		} else {
			q.Answer, ok = q.Replica.PeekAt(ctx, q.rules, q.events, replica.When{Now: l.moment == atNow, MostDue: a.config.HTTP.MaxDue})
		}
		if ok {
			answered = append(answered, q)
		} else if q.Replica.Rules() != q.rules {
			return true
		}
	}
	l.questions = answered
	return false
}

// explainSilence says why a shard has not answered, or with anyShard why none has.
func (a *encodeAPI) explainSilence(l *lookup, shard int) *refusal {
	if refused := l.lagging[shard]; refused != nil {
		return refused
	}
	held := a.instance.Shards()
	_, isHeld := held[shard]
	switch {
	case a.config.HasState() && (isHeld || (shard == anyShard && len(held) > 0)):
		return refuse(http.StatusServiceUnavailable, "not_owner", "this instance is waiting for a file from state.store, or has lost one; try again")
	case shard != anyShard && a.config.Shards > 1:
		return refuse(http.StatusServiceUnavailable, "not_owner", "this instance is not running shard %d; ask another, or try again. "+
			"The events of one request must be of one instance's shards", shard)
	}
	state, _ := a.instance.Readiness()
	return refuse(http.StatusServiceUnavailable, "not_owner", "this instance does not have the state (%s); ask another, or try again", state)
}

// combine gives each event the answer of the shard that counts for it.
func (a *encodeAPI) combine(l *lookup) ([]answer, *refusal) {
	if len(l.routes) == 0 && len(l.questions) == 0 {
		return nil, a.explainSilence(l, anyShard)
	}
	for _, q := range l.questions {
		if q.TooFar {
			return nil, refuse(http.StatusUnprocessableEntity, "too_far", "event %d: over %d observations fall due between the pipeline's clock and that time; "+
				"ask for an earlier time or leave out at, let the pipeline catch up, or raise http.max_due", q.places[q.TooFarAt], a.config.HTTP.MaxDue)
		}
	}
	answers := make([]answer, len(l.routes))
	for event := range answers {
		chosen, refused := a.shardFor(l, event)
		if refused != nil {
			return nil, refused
		}
		result := chosen.result(event)
		answers[event] = chosen.dialect.answer(result, chosen.Lag)
		if l.moment != afterTheClock {
			answers[event].Late = &result.Late
		}
	}
	return answers, nil
}

func (a *encodeAPI) shardFor(l *lookup, event int) (*question, *refusal) {
	route := l.routes[event]
	if route == anyShard && len(l.questions) > 0 {
		return a.chooseShard(l.questions, event)
	}
	if at := slices.IndexFunc(l.questions, func(q question) bool { return q.index == route }); at >= 0 {
		return &l.questions[at], nil
	}
	return nil, a.explainSilence(l, route)
}

// chooseShard returns the shard whose answer counts for an event that has no route.
//
// All that are held here have been asked. Every feature's category includes the key, so
// only its shard has totals for it. If none has, any shard gives the answer.
func (a *encodeAPI) chooseShard(answers []question, event int) (*question, *refusal) {
	chosen := &answers[0]
	withTotals := 0
	seeded := false
	for i := range answers {
		answer := &answers[i]
		seeded = seeded || answer.HasOthersKeys
		switch result := answer.result(event); {
		case result.Seen():
			chosen = answer
			withTotals++
		case withTotals == 0 && result.AsOf > chosen.result(event).AsOf:
			chosen = answer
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
	cure := fmt.Sprintf("add ?partition=N, the partition of %s that this %s goes to", a.config.Kafka.Input, a.config.PartitionedBy)
	if a.keys == nil {
		cure += ", or set kafka.partitioner"
	}
	return cure
}
