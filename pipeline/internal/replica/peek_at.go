package replica

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/streamenc/streamenc/encoder"
)

// When says for which time a lookup is.
type When struct {
	// Now takes the present in place of each event's Time.
	Now bool
	// MostDue is as in [encoder.Encoder.PeekAt].
	MostDue int
}

// PeekAt is [Replica.Peek] for a time of the caller's choice.
//
// However many ask, and for whatever times, their work leaves the stream at least half
// of the guard: after a long turn, no lookup begins such work again for as long as that took.
func (r *Replica) PeekAt(ctx context.Context, rules *Rules, events []encoder.Event, when When) (Answer, bool) {
	return r.withPatience(ctx, func(ctx context.Context) (Answer, bool) {
		p := &timedPeek{replica: r, rules: rules, when: when, events: events}
		p.answer.Results = make([]encoder.Result, len(events))
		// In order of time, each goes on from the one before.
		for i := range events {
			p.left = append(p.left, i)
		}
		slices.SortFunc(p.left, func(a, b int) int { return cmp.Compare(events[a].Time, events[b].Time) })
		for len(p.left) > 0 && !p.answer.TooFar {
			if !p.takeTurn(ctx) {
				return Answer{}, false
			}
		}
		return p.answer, true
	})
}

// timedPeek is one call of PeekAt.
type timedPeek struct {
	replica *Replica
	rules   *Rules
	when    When
	events  []encoder.Event
	// left has the places of the events that have no result yet.
	left   []int
	answer Answer
}

// takeTurn answers for some events, or waits until it may.
func (p *timedPeek) takeTurn(ctx context.Context) bool {
	var rest time.Duration
	if !p.replica.withState(ctx, p.rules, &p.answer, func(enc *encoder.Encoder) { rest = p.answerSome(enc) }) {
		return false
	}
	if rest <= 0 {
		return true
	}
	select {
	case <-time.After(rest):
		return true
	case <-ctx.Done():
		return false
	}
}

// longTurn is about what the stream takes for a turn of its own.
const longTurn = 100 * time.Microsecond

// answerSome needs the guard. It returns how long to wait if it may not begin.
func (p *timedPeek) answerSome(enc *encoder.Encoder) (rest time.Duration) {
	r := p.replica
	// Taken under the guard, the present never goes back from one lookup to the next.
	began := time.Now()
	for range min(len(p.left), eventsInATurn) {
		at := p.left[0]
		event := p.events[at]
		if p.when.Now {
			event.Time = began.UnixMicro()
		}
		if began.Before(r.restUntil) && !enc.Foresees(event.Time) {
			rest = r.restUntil.Sub(began)
			break
		}
		var err error
		p.answer.Results[at], err = enc.PeekAt(&event, p.when.MostDue)
		p.left = p.left[1:]
		if err != nil {
			// The times have been checked, and a failed file shows as a failed machine.
			p.answer.TooFar = errors.Is(err, encoder.ErrTooFar)
			p.answer.TooFarAt = at
			break
		}
	}
	if took := time.Since(began); took > longTurn {
		r.restUntil = began.Add(2*took + max(r.restUntil.Sub(began), 0))
	}
	return rest
}
