package schemas

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/pipeline/internal/retry"
)

// registryFormat is a format whose records name their schemas in a registry.
type registryFormat interface {
	// Recheck asks the registry anew for a schema, past any cache.
	Recheck(ctx context.Context, schemaID string) error
	// Fetched lists the IDs of the schemas that the registry has given.
	Fetched() []string
}

// deniedError is an error of a [registryFormat] that may name a schema which
// the registry says it lacks.
type deniedError interface {
	error
	SchemaID() string
}

// resolver reads one topic's records, for all shards and sessions of a process.
//
// A registry that restarts or lags denies good IDs in the same words as junk. So
// a record is blamed for its ID only if all of these hold:
//
//   - no accepted record has had the ID;
//   - the registry has gone on denying it for as long as [graces] allows;
//   - the registry has just answered for a schema that is known to exist.
//
// The last alone would not do: a node that lags has every schema but the newest.
type resolver struct {
	set    *Set
	topic  string
	format codec.Format
	graces *graces

	mu      sync.Mutex
	trusted map[string]bool
}

var (
	_ codec.RetryingResolver = (*resolver)(nil)
	_ codec.CachingResolver  = (*resolver)(nil)
)

func newResolver(set *Set, topic string, format codec.Format) *resolver {
	return &resolver{set: set, topic: topic, format: format, graces: newGraces(set.grace()), trusted: map[string]bool{}}
}

func (r *resolver) Trust(schemaID string) {
	if schemaID == "" {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.trusted[schemaID] = true
}

func (r *resolver) trusts(schemaID string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.trusted[schemaID]
}

func (r *resolver) Resolve(ctx context.Context, value []byte, headers []codec.Header) (codec.Schema, []byte, error) {
	return r.resolve(ctx, value, headers, r.await)
}

// ended keeps a format from asking the registry.
var ended = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

func (r *resolver) ResolveCached(value []byte, headers []codec.Header) (codec.Schema, []byte, error) {
	return r.format.Resolve(ended, value, headers)
}

func (r *resolver) ResolveAccepted(ctx context.Context, value []byte, headers []codec.Header) (codec.Schema, []byte, error) {
	return r.resolve(ctx, value, headers, func(ctx context.Context, registry registryFormat, denial error) error {
		r.Trust(deniedID(denial))
		return r.await(ctx, registry, denial)
	})
}

// resolve tries until the record resolves or the error is final.
func (r *resolver) resolve(ctx context.Context, value []byte, headers []codec.Header,
	await func(context.Context, registryFormat, error) error,
) (codec.Schema, []byte, error) {
	var down outage
	for {
		schema, body, err := r.format.Resolve(ctx, value, headers)
		if err == nil {
			return schema, body, nil
		}
		if registry, ok := r.format.(registryFormat); ok && deniedID(err) != "" {
			if final := await(ctx, registry, err); final != nil {
				return nil, nil, final
			}
		} else if !r.set.waitToRetry(ctx, err, &down) {
			return nil, nil, err
		}
	}
}

func deniedID(err error) string {
	if denial, ok := errors.AsType[deniedError](err); ok {
		return denial.SchemaID()
	}
	return ""
}

// What a wait is for, as the log says it.
const (
	waitInGrace = "waiting for a schema that the registry says it lacks; its records are rejected if it does not appear within kafka.registry.grace"
	waitTrusted = "waiting for a schema that the registry says it lacks, although accepted records have had it; " +
		"nothing is lost meanwhile; if it was deleted, restore it under the same ID"
	waitUnwell = "waiting for a schema registry that denies schemas which it has had; " +
		"nothing is lost meanwhile; if they are gone for good, restore them, or set kafka.registry.grace to 0s"
)

// await returns nil once the registry has the schema that it denied, and else the final error.
func (r *resolver) await(ctx context.Context, registry registryFormat, denial error) error {
	id := deniedID(denial)
	grace := r.set.grace()
	start := time.Now()
	if !r.trusts(id) && (grace == 0 || r.graces.stillGivenUp(id, start)) {
		return denial
	}
	known := r.known(registry)
	allowed := r.graces.allowance(id, known, start)
	deadline := start.Add(allowed)
	// A stream of junk gets many short waits, which must not flood the log.
	quiet := allowed < grace/refillFactor
	reason, logged := waitInGrace, ""
	for attempt := 0; ; attempt++ {
		overdue := !time.Now().Before(deadline)
		if r.trusts(id) {
			reason = waitTrusted
		} else if overdue {
			well, err := r.answersForAny(ctx, registry, known)
			switch {
			case err != nil:
				return err
			case !well:
				reason = waitUnwell
			case reason == waitUnwell:
				// A registry that starts reads its oldest schemas first, so the rest need time.
				reason = waitInGrace
				deadline = time.Now().Add(grace)
				overdue = false
			}
		}

		// Only a denial that comes after the probe counts: the registry may have just recovered.
		asked := time.Now()
		denial = r.recheck(ctx, registry, id)
		if deniedID(denial) == "" {
			return denial
		}
		// The time that the registry was down is not part of the grace period.
		deadline = deadline.Add(time.Since(asked))

		switch {
		case reason == waitInGrace && overdue:
			r.graces.giveUp(id, known, allowed, time.Now())
			if !quiet {
				r.set.log.Warn("the schema has not appeared, so its records are rejected", "topic", r.topic, "schema", id)
			}
			return denial
		case reason != waitInGrace && r.set.bounded && time.Since(start) >= grace:
			return lostSchema(denial)
		case reason == waitInGrace && quiet:
		case reason != logged || attempt%attemptsPerWarning == 0:
			r.set.log.Warn(reason, "topic", r.topic, "schema", id, "error", denial)
			logged = reason
		}
		pause := registryBackoff.After(attempt)
		if reason == waitInGrace {
			pause = min(pause, time.Until(deadline))
		}
		if !retry.Sleep(ctx, pause) {
			return ctx.Err()
		}
	}
}

// lostSchema keeps only the denial's text, so that it does not match [codec.ErrBadRecord].
func lostSchema(denial error) error {
	return fmt.Errorf("%s, but it has lost schemas of this topic that it once had; "+
		"try again when it has caught up, or restore them under the same IDs", denial.Error())
}

// recheck waits out a registry that is down.
func (r *resolver) recheck(ctx context.Context, registry registryFormat, id string) error {
	var down outage
	for {
		err := registry.Recheck(ctx, id)
		if err == nil || !r.set.waitToRetry(ctx, err, &down) {
			return err
		}
	}
}

// known lists the schemas that are known to exist, with the highest IDs first.
func (r *resolver) known(registry registryFormat) []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	ids := slices.AppendSeq(registry.Fetched(), maps.Keys(r.trusted))
	slices.SortFunc(ids, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(b, a)) })
	return slices.Compact(ids)
}

// answersForAny reports whether the registry has any of the first few schemas,
// or there are none to ask for. One denial proves little: a schema can be deleted.
func (r *resolver) answersForAny(ctx context.Context, registry registryFormat, known []string) (bool, error) {
	const mostAsked = 3
	for _, id := range known[:min(len(known), mostAsked)] {
		switch err := r.recheck(ctx, registry, id); {
		case errors.Is(err, codec.ErrUnknownSchema):
		case err == nil, errors.Is(err, codec.ErrBadRecord):
			return true, nil
		default:
			return false, err
		}
	}
	return len(known) == 0, nil
}
