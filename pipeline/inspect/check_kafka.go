package inspect

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/pipeline/internal/layout"
	"github.com/streamenc/streamenc/pipeline/kafka"
)

const seeRights = "grant what docs/security.md lists"

// checkTopics reports whether all that recovery reads can be read.
func (k *checker) checkTopics(ctx context.Context) (readable bool) {
	c := k.config
	readable = true
	for _, name := range layout.InputsOf(c) {
		readable = k.checkInput(ctx, name) && readable
	}
	for _, name := range []string{c.Kafka.Output, c.Kafka.DeadLetter} {
		_, settings, _ := k.checkWritten(ctx, name, 1, kadm.OpWrite)
		k.checkRoom(ctx, name, settings)
		if compacts(settings) {
			k.add(Warning, "topic "+name, "it is compacted, which drops records that share a key and refuses those with none; set cleanup.policy=delete")
		}
	}
	subject := "topic " + c.JournalTopic()
	partitions, settings, usable := k.checkWritten(ctx, c.JournalTopic(), c.Shards, kadm.OpRead, kadm.OpWrite)
	if compacts(settings) {
		k.add(Error, subject, "it is compacted, and so refuses journal entries, which have no key; set cleanup.policy=delete")
	}
	if _, kept := retention(settings); kept != "" {
		k.add(Warning, subject, "it keeps only %s, and without its oldest entries replay, verify and rebuilding fail; set retention.ms=-1 and retention.bytes=-1", kept)
	}
	if partitions > 0 {
		k.checkTrimming(ctx)
	}
	return (partitions == 0 || k.passes(subject, k.servers.CheckShards(ctx, partitions))) && usable && readable
}

// describe returns a topic's number of partitions, which is 0 if it does not
// exist, and whether the rights to it are there.
func (k *checker) describe(ctx context.Context, name string, rights ...kadm.ACLOperation) (partitions int, allowed bool) {
	subject := "topic " + name
	identity, err := k.servers.Cluster.Identify(ctx, name)
	if errors.Is(err, kafka.ErrNoTopic) {
		return 0, true
	}
	if !k.passes(subject, err) {
		return 0, false
	}
	ctx, cancel := context.WithTimeout(kadm.WithAuthorizedOps(ctx), requestTimeout)
	defer cancel()
	topics, err := k.servers.Cluster.Admin().ListTopics(ctx, name)
	return identity.Partitions, k.passes(subject, err) && k.hasRights(subject, topics[name].AuthorizedOperations, rights...)
}

// hasRights trusts a broker that does not list any.
func (k *checker) hasRights(subject string, granted []kadm.ACLOperation, needed ...kadm.ACLOperation) bool {
	var lacking []string
	for _, right := range needed {
		if len(granted) > 0 && !slices.Contains(granted, right) {
			lacking = append(lacking, right.String())
		}
	}
	if len(lacking) > 0 {
		k.add(Error, subject, "this user lacks %s on it; %s", strings.Join(lacking, " and "), seeRights)
	}
	return len(lacking) == 0
}

func (k *checker) checkInput(ctx context.Context, name string) bool {
	subject := "topic " + name
	partitions, allowed := k.describe(ctx, name, kadm.OpRead)
	switch {
	case !allowed:
		return false
	case partitions == 0:
		return k.passes(subject, layout.MissingTopic(name))
	case name == k.config.Kafka.Input && !k.passes(subject, layout.CheckPartitions(k.config, partitions)):
		return false
	}
	k.add(OK, subject, "can be read; partitions: %d", partitions)
	settings, err := k.servers.Cluster.Settings(ctx, name)
	if err != nil {
		k.add(Note, subject, "its retention and compaction are unknown; to have them checked, grant DescribeConfigs on it")
		return true
	}
	if compacts(settings) {
		k.add(Warning, subject, "it is compacted, so records that were read will vanish, and recovery and replay cannot repeat their steps; set cleanup.policy=delete")
	}
	const onlyCopy = "past that, Redis and snapshots hold the only copy of the totals"
	switch keeps, kept := retention(settings); {
	case kept == "":
	case k.config.TakesSnapshots():
		k.checkSchedule(subject, kept, keeps)
	case keeps > 0 && keeps < k.longestMemory():
		k.add(Warning, subject, "it keeps %s, less than the longest horizon or window (%v); %s and open events, so raise retention.ms, or run streamenc snapshot well within that time",
			kept, config.Duration(k.longestMemory()), onlyCopy)
	default:
		k.add(Note, subject, "it keeps %s; %s, so run streamenc snapshot well within that", kept, onlyCopy)
	}
	return true
}

// checkWritten returns no partitions and no settings for a topic that the run would create.
func (k *checker) checkWritten(ctx context.Context, name string, create int, rights ...kadm.ACLOperation) (partitions int, settings map[string]string, usable bool) {
	subject := "topic " + name
	partitions, allowed := k.describe(ctx, name, append(rights, kadm.OpDescribeConfigs)...)
	if !allowed {
		return partitions, nil, false
	}
	if partitions > 0 {
		settings, err := k.servers.Cluster.Settings(ctx, name)
		if k.passes(subject, err) {
			k.add(OK, subject, "can be written; partitions: %d", partitions)
		}
		k.checkReplicas(ctx, name)
		return partitions, settings, true
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	answers, err := k.servers.Cluster.Admin().ValidateCreateTopics(ctx, int32(create), int16(k.config.Kafka.ReplicationFactor), nil, name)
	err = cmp.Or(err, answers[name].Err)
	if err != nil && !errors.Is(err, kerr.TopicAlreadyExists) {
		k.add(Error, subject, "it does not exist and cannot be created: %v; create it yourself, or check kafka.replication_factor and the right to Create", err)
	} else {
		k.add(OK, subject, "the run will create it")
		k.checkNewReplicas(ctx, answers[name])
	}
	return 0, nil, true
}

// checkRoom compares the largest record that a written topic takes with the input's.
func (k *checker) checkRoom(ctx context.Context, name string, settings map[string]string) {
	const key = "max.message.bytes"
	takes, err := strconv.Atoi(settings[key])
	if err != nil {
		return // the run will create it
	}
	// If the input's settings cannot be read, that is a finding already.
	input, _ := k.servers.Cluster.Settings(ctx, k.config.Kafka.Input)
	needs, err := strconv.Atoi(input[key])
	if err != nil || takes >= needs {
		return
	}
	loss := "large events would be rejected"
	if name == k.config.Kafka.DeadLetter {
		loss = "large dead letters would be cut, and could not be sent again"
	}
	k.add(Warning, "topic "+name, "its %s is %d and the input's is %d, so %s; raise it above the input's", key, takes, needs, loss)
}

func compacts(settings map[string]string) bool {
	return strings.Contains(settings["cleanup.policy"], "compact")
}

// retention returns how long a topic keeps records, or 0, and its limits in words, or "".
func retention(settings map[string]string) (keeps time.Duration, kept string) {
	const forever = 100 * 365 * 24 * time.Hour
	if !strings.Contains(settings["cleanup.policy"], "delete") {
		return 0, ""
	}
	var limits []string
	if ms, err := strconv.ParseInt(settings["retention.ms"], 10, 64); err == nil && ms >= 0 && ms < forever.Milliseconds() {
		keeps = time.Duration(max(ms, 1)) * time.Millisecond
		limits = append(limits, config.Duration(keeps).String())
	}
	if bytes, err := strconv.ParseInt(settings["retention.bytes"], 10, 64); err == nil && bytes >= 0 {
		limits = append(limits, Size(bytes)+" a partition")
	}
	return keeps, strings.Join(limits, " or ")
}

// longestMemory is the longest time for which the state holds single events.
func (k *checker) longestMemory() time.Duration {
	spec := k.config.Spec()
	longest := spec.Dedupe
	for _, t := range spec.Targets {
		longest = max(longest, t.Delay, t.DefaultAfter)
		if t.Stream != nil {
			longest = max(longest, t.Stream.Horizon)
		}
	}
	for _, f := range spec.Features {
		longest = max(longest, f.Window+f.Offset)
	}
	return longest
}
