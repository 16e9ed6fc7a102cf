package step

import (
	"context"
	"slices"

	"github.com/streamenc/streamenc/codec"
)

// trustSchema notes that a record of the item's schemas was accepted. From then
// on, also after a restart, a registry that denies the schema is waited for.
func (m *Machine) trustSchema(r *reader, it *item) {
	if it.plan != nil && !it.plan.trusted {
		m.trust(r, it.plan)
	}
	if it.keyPlan != nil && !it.keyPlan.trusted {
		m.trust(r, it.keyPlan)
	}
}

func (m *Machine) trust(r *reader, p *plan) {
	p.trusted = true
	id := p.schema.ID()
	if id == "" || slices.Contains(m.schemas[r.topic], id) {
		return
	}
	// Captures share the old list.
	m.schemas[r.topic] = append(slices.Clone(m.schemas[r.topic]), id)
	r.resolver.Trust(id)
}

func asRetrying(resolver codec.Resolver) codec.RetryingResolver {
	if retrying, ok := resolver.(codec.RetryingResolver); ok {
		return retrying
	}
	return neverRetrying{resolver}
}

// neverRetrying is a resolver that has no use for being told what was accepted.
type neverRetrying struct{ codec.Resolver }

func (neverRetrying) Trust(string) {}

func (n neverRetrying) ResolveAccepted(ctx context.Context, value []byte, headers []codec.Header) (codec.Schema, []byte, error) {
	return n.Resolve(ctx, value, headers)
}
