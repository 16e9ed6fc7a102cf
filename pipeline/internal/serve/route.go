package serve

import (
	"net/http"
	"slices"

	"github.com/streamenc/streamenc/codec/table"
	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/partitioner"
	"github.com/streamenc/streamenc/pipeline/internal/replica"
	"github.com/streamenc/streamenc/pipeline/journal"
)

// anyShard leaves it to the lookup to find the shard that has an event's totals.
const anyShard = -1

// keyDialect reads only partitioned_by, under the instance's own config, since one that
// has no shard must find the key too. It is nil if the config does not say where keys go.
func keyDialect(c *config.Config) (*dialect, error) {
	if c.Shards == 1 || partitioner.Named(c.Kafka.Partitioner) == partitioner.Unknown {
		return nil, nil
	}
	spec := c.Spec()
	spec.Features = []encoder.Feature{{Name: "key", Kind: encoder.Count, By: []string{c.PartitionedBy}}}
	spec.Targets = nil
	rules := &replica.Rules{Spec: spec, Times: journal.Times(c.Times()), Format: c.Kafka.Format, OnMissingField: c.Kafka.OnMissingField}
	return newDialect(rules, false)
}

// route returns each event's shard, or anyShard where that is not known.
func (a *encodeAPI) route(q query, objects []table.JSONEvent) ([]int, *refusal) {
	if a.config.Shards == 1 {
		return make([]int, len(objects)), nil
	}
	routes := slices.Repeat([]int{q.shard}, len(objects))
	partitions := a.instance.InputPartitions()
	if q.shard != anyShard || a.keys == nil || partitions == 0 {
		return routes, nil
	}
	events, refused := a.keys.bindAll(objects)
	for i, event := range events {
		// Producers spread the events that have no key.
		if key := event.Fields[0]; len(key) > 0 {
			routes[i] = int(partitioner.Named(a.config.Kafka.Partitioner).Partition(key, partitions)) % a.config.Shards
		}
	}
	return routes, refused
}

// redirected marks a request that has been sent on, so that two instances with old news cannot pass it to and fro.
const redirected = "redirected"

// redirect sends a request that cannot be answered here to the instance that runs all of its
// events' shards. If there is none, or its address is not known, the refusal stands.
func (a *encodeAPI) redirect(r *http.Request, routes []int, refused *refusal) *refusal {
	values := r.URL.Query()
	if len(routes) == 0 || values.Has(redirected) {
		return refused
	}
	addresses := a.instance.Addresses()
	address := addresses[routes[0]]
	if address == "" || address == a.config.HTTP.Advertise || slices.ContainsFunc(routes, func(shard int) bool { return addresses[shard] != address }) {
		return refused
	}
	values.Set(redirected, "true")
	moved := refuse(http.StatusTemporaryRedirect, "elsewhere", "shard %d runs at %s; send the request there, as the Location header says", routes[0], address)
	moved.location = address + r.URL.Path + "?" + values.Encode()
	return moved
}
