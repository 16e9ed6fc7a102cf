package step

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/pipeline/journal"
)

// Tasks parse the inbox's records before their turn, each with a copy of the topic's
// reader. They take only the plain case: a good record of a schema that the reader has
// nothing more to learn of. All else is left for the step to parse when it gets there. So each
// wait for the registry, each error and each warning comes where it would with no tasks.

// parsedAhead is a source's next waiting records, in order.
type parsedAhead struct {
	runs []parsedRun
	// records counts those of all runs.
	records int
}

// parsedRun has items that may be touched only once its task, if it still has one, is done.
type parsedRun struct {
	items []*item
	task  *task
}

// parseAhead starts tasks for a source's waiting records, as far as is of use.
func (m *Machine) parseAhead(source int, waiting []*kgo.Record) {
	r, ahead := m.readers[source], &m.parsed[source]
	if r.copies == nil {
		return
	}
	runs, length := m.lead()
	for len(ahead.runs) < runs && len(waiting)-ahead.records >= length {
		settled := r.settledPlans()
		if len(settled) == 0 {
			return
		}
		items := make([]*item, length)
		for i, record := range waiting[ahead.records:][:length] {
			items[i] = m.newItem(record)
		}
		copies := r.copies
		ahead.runs = append(ahead.runs, parsedRun{items, m.startTask(decodeStage, func() { parseRun(copies, settled, items) })})
		ahead.records += length
	}
}

// lead returns how many runs of each source to keep ahead of the step, and their length.
func (m *Machine) lead() (runs, length int) {
	// With no core to spare, the step parses each run just before it is needed, while it stays in the cache.
	if m.cores == 0 {
		return 1, admittedInARun
	}
	// A run must be worth a goroutine, and many sources' runs must not take much memory.
	const shortest, longest, inAll = 16, 256, 2048
	sources := len(m.parsed)
	return 2 + 2*m.cores/sources, min(max(inAll/sources, shortest), longest)
}

// parseRun is a task.
func parseRun(copies *sync.Pool, settled []*plan, items []*item) {
	r, ok := copies.Get().(*reader)
	if !ok {
		return
	}
	defer copies.Put(r)
	r.settled = settled
	for _, it := range items {
		err := r.parseNew(context.Background(), it)
		it.parsed = err == nil && (it.rejection == nil || it.isFiltered())
		if !it.parsed {
			it.reset(it.record)
		}
		if err != nil {
			return
		}
	}
}

// parseNext returns the item of a source's first waiting record.
func (m *Machine) parseNext(ctx context.Context, source int, record *kgo.Record) (*item, error) {
	it := m.parsed[source].take(ctx)
	if it == nil || it.record != record {
		// The last record was not taken after all, or this is another inbox.
		m.parsed[source] = parsedAhead{}
		it = m.newItem(record)
	}
	if it.parsed {
		return it, nil
	}
	return it, m.readers[source].parseNew(ctx, it)
}

// take returns nil if there is no item.
func (p *parsedAhead) take(ctx context.Context) *item {
	if len(p.runs) == 0 {
		return nil
	}
	run := &p.runs[0]
	if run.task != nil {
		run.task.wait(ctx)
		run.task = nil
	}
	it := run.items[0]
	run.items = run.items[1:]
	if len(run.items) == 0 {
		p.runs = slices.Delete(p.runs, 0, 1)
	}
	p.records--
	return it
}

// parseNew is parse for a record that no step has read yet.
func (r *reader) parseNew(ctx context.Context, it *item) error {
	err := r.parse(ctx, it)
	it.checkSize()
	it.digest = digest(it.record)
	return err
}

// allowCopies lets tasks parse the reader's records, if its resolver suits that.
func (r *reader) allowCopies(resolver codec.Resolver, rules journal.Rules, setup journal.Setup, source journal.Source) {
	caching, ok := resolver.(codec.CachingResolver)
	if !ok {
		return
	}
	r.copies = &sync.Pool{New: func() any {
		c, err := newReader(rules, &setup, source)
		if err != nil {
			return nil // the same call has made r
		}
		c.isCopy = true
		c.resolver = neverRetrying{onlyCached{caching}}
		return c
	}}
}

type onlyCached struct{ resolver codec.CachingResolver }

func (o onlyCached) Resolve(_ context.Context, value []byte, headers []codec.Header) (codec.Schema, []byte, error) {
	return o.resolver.ResolveCached(value, headers)
}

// settledPlans lists the plans that no record can teach anything more. Tasks share the list, so it only grows.
func (r *reader) settledPlans() []*plan {
	if len(r.settled) == len(r.plans) {
		return r.settled
	}
	for _, p := range r.plans {
		_, open := p.fields.(codec.OpenPlan)
		countsAbsences := open && r.onMissing != "missing" && p.found < len(r.inValue())
		if p.trusted && !countsAbsences && !slices.Contains(r.settled, p) {
			r.settled = append(r.settled, p)
		}
	}
	return r.settled
}

var errUnsettled = errors.New("the schema is not yet one for tasks to read")

// copyPlan gives a copy of a reader its own way to scan a settled schema, and the original's output.
func (r *reader) copyPlan(schema codec.Schema) (*plan, error) {
	at := slices.IndexFunc(r.settled, func(p *plan) bool { return p.schema == schema })
	if at < 0 {
		return nil, errUnsettled
	}
	p, err := r.newPlan(schema)
	if err != nil {
		return nil, err
	}
	p.output = r.settled[at].output
	p.releasedSchema = r.settled[at].releasedSchema
	p.trusted = true
	return p, nil
}
