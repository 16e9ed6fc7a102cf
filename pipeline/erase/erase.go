// Package erase asks a live pipeline to forget some values, and says what became of that.
//
// A value's text goes no further than this process. It is in no request, outcome or
// error: those name a value by its field and by where it was given.
package erase

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/kafkarecord"
	"github.com/streamenc/streamenc/pipeline/history"
	"github.com/streamenc/streamenc/pipeline/internal/erasures"
	"github.com/streamenc/streamenc/pipeline/internal/retry"
	"github.com/streamenc/streamenc/pipeline/internal/servers"
	"github.com/streamenc/streamenc/pipeline/journal"
	"github.com/streamenc/streamenc/pipeline/kafka"
	"github.com/streamenc/streamenc/pipeline/seed"
	"github.com/streamenc/streamenc/statestore"
)

// pollGap paces the looks at the journal while a request is awaited.
const pollGap = 250 * time.Millisecond

// Submit stores the request, and waits for at most so long for every shard to apply it.
// If the outcome has a Request, that is stored, even if there is an error too.
func Submit(ctx context.Context, c *config.Config, r *Request, wait time.Duration) (Outcome, error) {
	s, err := connect(ctx, c)
	if err != nil {
		return Outcome{}, err
	}
	defer s.Close()
	hasRun, err := checkJournal(ctx, s, r.erasure)
	if err != nil {
		return Outcome{}, err
	}
	if err := erasures.Put(ctx, s.Cluster, c.ErasuresTopic(), r.erasure); err != nil {
		return Outcome{}, err
	}
	outcome := r.named(outcomeOf(erasures.Request{Erasure: *r.erasure, Made: time.Now()}, c.Shards))
	if !hasRun {
		slog.Warn("no pipeline with this name has run on these brokers; if one should have, check the config", "name", c.Name)
		return outcome, nil
	}
	t := newTracker(s)
	for deadline := time.Now().Add(wait); time.Now().Before(deadline) && outcome.State == Waiting; {
		if !retry.Sleep(ctx, pollGap) {
			return outcome, ctx.Err()
		}
		outcomes, err := t.outcomes(ctx, func(request erasures.Request, _ int) bool { return request.Request == outcome.Request })
		if err != nil && !kafka.IsTransient(err) {
			return outcome, err
		}
		if len(outcomes) > 0 {
			outcome = r.named(outcomes[0])
		}
	}
	return outcome, nil
}

func connect(ctx context.Context, c *config.Config) (*servers.Servers, error) {
	if err := erasures.CheckTopic(c); err != nil {
		return nil, err
	}
	return servers.ConnectKafka(ctx, c, slog.Default())
}

// checkJournal reports whether there is one, and refuses a request that it has no room for.
func checkJournal(ctx context.Context, s *servers.Servers, request *journal.Erasure) (exists bool, err error) {
	topic := s.Config.JournalTopic()
	_, err = s.Cluster.Identify(ctx, topic)
	if errors.Is(err, kafka.ErrNoTopic) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	most, err := s.Cluster.MaxBytes(ctx, topic)
	if err != nil {
		return false, err
	}
	// This command need have no right to the input, so it allows for many partitions.
	const sources = 1000
	if size := kafkarecord.BatchOverhead + request.MostBytes(sources); size > most {
		return false, fmt.Errorf("the request may take %d bytes in the journal, but the max.message.bytes of topic %s is %d; raise that, or give fewer values at a time", size, topic, most)
	}
	return true, nil
}

// DryRun counts what the request would find in the checkpoint, and writes nothing.
func DryRun(ctx context.Context, c *config.Config, r *Request) (Outcome, error) {
	outcome := outcomeOf(erasures.Request{Erasure: *r.erasure, Made: time.Now()}, c.Shards)
	outcome.Request = ""
	outcome.State = NotMade
	var chosen []encoder.Erasure
	for _, f := range r.erasure.Fields {
		chosen = append(chosen, encoder.Erasure{Field: f.Name, Values: f.Values(), Which: r.erasure.Finder(f)})
	}
	err := history.WithCheckpoints(ctx, c, func(shards []statestore.Source) error {
		for _, shard := range shards {
			state, err := seed.Load(ctx, shard)
			if err != nil {
				return err
			}
			outcome.add(state.Encoder.Search(chosen...).Found().Categories)
		}
		return nil
	})
	outcome.Counted = true
	return r.named(outcome), err
}
