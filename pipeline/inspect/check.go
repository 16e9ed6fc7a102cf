// Package inspect looks at a pipeline from outside: whether it would run, how it
// stands, and why a feature has its value. Nothing here joins a group or fences
// an owner. The only write is of a small object in state.store, which is deleted again.
package inspect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/internal/replica"
	"github.com/streamenc/streamenc/pipeline/internal/servers"
)

// requestTimeout bounds one question to a server.
const requestTimeout = 15 * time.Second

// Level is how much a finding matters.
type Level string

// The levels of a finding.
const (
	OK      Level = "ok"
	Note    Level = "note"
	Warning Level = "warning" // the run would start, but is at risk
	Error   Level = "error"   // the run would stop, reject all of a topic, or lose its journal with one broker
)

// Finding is one thing that [Check] saw. A warning's or error's message ends with its cure.
type Finding struct {
	Level   Level  `json:"level"`
	Subject string `json:"subject"`
	Message string `json:"message"`
}

// CheckOptions are the choices of one check.
type CheckOptions struct {
	// Seeds are those that the run would be given.
	Seeds []string
	// Rate is the events per second to size the state for. If 0, it is measured.
	Rate float64
}

type checker struct {
	config   *config.Config
	options  CheckOptions
	findings []Finding
	// servers is nil unless Kafka and the registry have answered.
	servers *servers.Servers
	// samples is nil until the topics have been read.
	samples *samples
	// rate is that of the newest events, and state the size of the recovered shards.
	rate  float64
	state encoder.Stats
	// freeDisk is the room in state.dir, or nil if that is not known.
	freeDisk *int64
}

func (k *checker) add(level Level, subject, format string, args ...any) {
	if f := (Finding{level, subject, fmt.Sprintf(format, args...)}); !slices.Contains(k.findings, f) {
		k.findings = append(k.findings, f)
	}
}

// passes makes an error a finding.
func (k *checker) passes(subject string, err error) bool {
	if err != nil {
		k.add(Error, subject, "%v", k.config.LocateField(err))
	}
	return err == nil
}

// reported tells whether an error only adds its place to one that is a finding already.
func (k *checker) reported(err error) bool {
	return slices.ContainsFunc(k.findings, func(f Finding) bool {
		return f.Level == Error && strings.Contains(err.Error(), f.Message)
	})
}

// Check tries a config against whatever it names. An error means that the config
// itself is wrong, or that ctx ended.
func Check(ctx context.Context, c *config.Config, o CheckOptions) ([]Finding, error) {
	k := &checker{config: c, options: o}
	spec := c.Spec()
	k.add(OK, "config", "valid; targets: %d, output columns: %d", len(spec.Targets), len(spec.Columns()))
	for _, warning := range c.Warnings() {
		k.add(Warning, "config", "%v", warning)
	}
	forFiles := c.RequireFiles()
	if c.NamesServers() {
		if err := c.RequireLive(); err != nil {
			return nil, err
		}
		if forFiles != nil {
			k.add(Note, "config", "backfill cannot use it: %v", forFiles)
		}
		k.checkServers(ctx)
	} else {
		if forFiles != nil {
			return nil, forFiles
		}
		k.add(Note, "config", "it names no servers, so it is for files only; for a live run add name, kafka and redis")
		k.checkSchemaFiles()
	}
	if err := k.estimate(); err != nil {
		return nil, err
	}
	return k.findings, ctx.Err()
}

func (k *checker) checkServers(ctx context.Context) {
	hasRedis := k.checkRedis(ctx)
	hasStore := k.checkState(ctx)
	k.checkHTTP()
	var err error
	// A check reports a schema that the registry denies, where a run would wait for it.
	noGrace := *k.config
	noGrace.Kafka.Registry.Grace = 0
	// What the pipeline would log of a trial is not news.
	k.servers, err = servers.Connect(ctx, &noGrace, slog.New(slog.DiscardHandler))
	if !k.passes("kafka", err) {
		k.checkSchemaFiles()
		return
	}
	defer k.servers.Close()
	k.servers.Schemas.BoundWaits()
	readable := k.checkTopics(ctx)
	k.checkGroups(ctx)
	k.checkTransactions(ctx)
	if readable {
		k.checkSchemas(ctx)
	}
	if !readable || !hasRedis || !hasStore {
		k.add(Note, "state", "records and recovery are tried in full once the errors above are cured")
		return
	}
	for shard := range k.config.Shards {
		k.checkTakeover(ctx, shard)
	}
}

// recoveryLimit is how long a trial recovery may take. With no checkpoint it
// reads all of the input again.
const recoveryLimit = time.Minute

// checkTakeover recovers a shard as a new owner would, and drops the result.
func (k *checker) checkTakeover(ctx context.Context, shard int) {
	subject := "state"
	if k.config.Shards > 1 {
		subject = fmt.Sprint("state of shard ", shard)
	}
	trial, cancel := context.WithTimeout(ctx, recoveryLimit)
	defer cancel()
	var taken *replica.Takeover
	err := k.servers.WithShard(shard, k.options.Seeds, func(past *replica.Shard) (err error) {
		taken, err = past.Recover(trial, replica.RecoverOptions{Now: time.Now()})
		return err
	})
	if err != nil && trial.Err() != nil {
		k.add(Warning, subject, "recovery was still going after %v, and so would a restart's be; give a recent snapshot with --seed", config.Duration(recoveryLimit))
		return
	}
	if err == nil {
		err = k.servers.CheckNew(ctx, taken.Setup)
	}
	if !k.passes(subject, err) {
		return
	}
	for _, warning := range taken.Warnings {
		k.add(Warning, subject, "%s", warning)
	}
	k.compareSpellings(ctx, subject, taken.Replica.Machine())
	stats := taken.Replica.Machine().Encoder().Stats()
	k.state.Bytes += stats.Bytes
	k.state.Files.Count += stats.Files.Count
	k.state.Files.Bytes += stats.Files.Bytes
	k.state.Categories += stats.Categories
	switch setup := taken.Setup; {
	case setup.Setup.Origin.Seed != "" && setup.Setup.Origin.Entry == setup.Number:
		k.add(OK, subject, "the run would take its state from the seed")
	case setup.Number == 1:
		k.add(OK, subject, "the pipeline is new, and would start from the oldest input")
	case taken.FromSnapshot != "":
		k.add(Warning, subject, "Redis has no usable checkpoint, so a start would go on from %s, with %d events to encode again; run the pipeline to save one",
			taken.FromSnapshot, taken.Redone)
	case taken.NoCheckpoint != nil:
		problem := cmp.Or(errors.Unwrap(taken.NoCheckpoint), taken.NoCheckpoint)
		k.add(Warning, subject, "%v, so a start would encode %d events again, as long as Kafka has them; run the pipeline to save one", problem, taken.Redone)
	default:
		k.add(OK, subject, "this config can take over the checkpoint, with %d events to encode again", taken.Redone)
	}
}
