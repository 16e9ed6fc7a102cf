package erase

import (
	"context"
	"fmt"
	"slices"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/pipeline/internal/erasures"
	"github.com/streamenc/streamenc/pipeline/internal/replica"
	"github.com/streamenc/streamenc/pipeline/internal/servers"
	"github.com/streamenc/streamenc/pipeline/journal"
)

// Listed is how many of the newest requests [Status] gives if none is named.
const Listed = 20

// Status returns the outcomes of the named requests, or of the newest, oldest first.
func Status(ctx context.Context, c *config.Config, names []string) ([]Outcome, error) {
	s, err := connect(ctx, c)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	outcomes, err := newTracker(s).outcomes(ctx, func(r erasures.Request, newer int) bool {
		return slices.Contains(names, r.Request) || (len(names) == 0 && newer < Listed)
	})
	if err != nil {
		return nil, err
	}
	for i, name := range names {
		if !slices.ContainsFunc(outcomes, func(o Outcome) bool { return o.Request == name }) {
			return nil, fmt.Errorf("argument %d names no request in topic %s; --status alone lists the newest", i+1, c.ErasuresTopic())
		}
	}
	return outcomes, nil
}

// tracker compares the requests with the shards' journals.
type tracker struct {
	servers  *servers.Servers
	reader   *erasures.Reader
	requests []erasures.Request
}

func newTracker(s *servers.Servers) *tracker {
	return &tracker{servers: s, reader: erasures.NewReader(s.Cluster, s.Config.ErasuresTopic(), s.Logger)}
}

// progress is how far one shard has got.
type progress struct {
	journal *replica.Journal
	// last is nil if it has applied no request.
	last *journal.ErasureMark
}

// outcomes returns those of the requests that are wanted, given how many are newer than each.
func (t *tracker) outcomes(ctx context.Context, wanted func(r erasures.Request, newer int) bool) ([]Outcome, error) {
	log := t.servers.Cluster.NewLog()
	defer log.Close()
	shards := make([]progress, t.servers.Config.Shards)
	for i := range shards {
		j, err := (&replica.Shard{Config: t.servers.Config, Index: i, Log: log}).OpenJournal(ctx)
		if err != nil {
			return nil, err
		}
		last, err := j.Last(ctx)
		if err != nil {
			return nil, err
		}
		shards[i].journal = j
		if last.Exists() {
			shards[i].last = last.NewestErasure(last.Offset)
		}
	}
	// Read after the journals, the requests include all that those name.
	more, err := t.reader.Read(ctx)
	if err != nil {
		return nil, err
	}
	t.requests = append(t.requests, more...)

	outcomes := []Outcome{}
	for place, r := range t.requests {
		if wanted(r, len(t.requests)-1-place) {
			outcomes = append(outcomes, outcomeOf(r, len(shards)))
		}
	}
	counted := make([]int, len(outcomes))
	for _, shard := range shards {
		if err := t.addShard(ctx, shard, outcomes, counted); err != nil {
			return nil, err
		}
	}
	for i := range outcomes {
		if o := &outcomes[i]; o.AppliedBy == o.Shards {
			o.State = Applied
			o.Counted = counted[i] == o.Shards
		}
	}
	return outcomes, nil
}

// placeOf is -1 for a request that the topic no longer has, and that so came before all of its own.
func (t *tracker) placeOf(name string) int {
	return slices.IndexFunc(t.requests, func(r erasures.Request) bool { return r.Request == name })
}

// addShard goes back through a shard's erasures, for as long as the journal has them and the outcomes need them.
func (t *tracker) addShard(ctx context.Context, shard progress, outcomes []Outcome, counted []int) error {
	if shard.last == nil || len(outcomes) == 0 {
		return nil
	}
	for i := range outcomes {
		if t.placeOf(outcomes[i].Request) <= t.placeOf(shard.last.Request) {
			outcomes[i].AppliedBy++
		}
	}
	oldest := t.placeOf(outcomes[0].Request)
	for mark := shard.last; mark != nil && mark.At >= shard.journal.Start && t.placeOf(mark.Request) >= oldest; {
		e, err := shard.entryAt(ctx, mark)
		if err != nil || e == nil {
			return err
		}
		if i := slices.IndexFunc(outcomes, func(o Outcome) bool { return o.Request == mark.Request }); i >= 0 {
			var categories [][]int
			for _, f := range e.Erasure.Fields {
				categories = append(categories, f.Categories)
			}
			outcomes[i].add(categories)
			counted[i]++
		}
		mark = e.LastErasure
	}
	return nil
}

// entryAt returns nil if the mark is not of this journal.
func (p progress) entryAt(ctx context.Context, mark *journal.ErasureMark) (*journal.Entry, error) {
	for e, err := range p.journal.Entries(ctx, mark.At, min(mark.At+1, p.journal.End)) {
		if err != nil || (e.Erasure != nil && e.Erasure.Request == mark.Request) {
			return e.Entry, err
		}
	}
	return nil, nil
}
