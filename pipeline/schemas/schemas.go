// Package schemas gives a pipeline its topics' Avro schemas, and waits out a
// registry that is down: an outage must never turn a good record into a dead letter.
package schemas

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/streamenc/streamenc/codec/avro"
	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/pipeline/step"
)

// Set is the schemas of one config. It is safe for concurrent use.
type Set struct {
	config   *config.Config
	registry *sr.Client
	log      *slog.Logger

	mu sync.Mutex
	// catalogs has one for each schema file, and one for none.
	catalogs map[string]*avro.Catalog
}

// New returns the set, having read the input's schema file if there is one.
// The registry may be nil.
func New(c *config.Config, registry *sr.Client, log *slog.Logger) (*Set, error) {
	s := &Set{config: c, registry: registry, log: log, catalogs: map[string]*avro.Catalog{}}
	_, err := s.catalog(c.Kafka.Input)
	return s, err
}

func (s *Set) catalog(topic string) (catalog *avro.Catalog, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	file := s.config.SchemaFileFor(topic)
	if catalog = s.catalogs[file]; catalog == nil {
		if catalog, err = avro.NewCatalog(s.registry, file); err == nil {
			s.catalogs[file] = catalog
		}
	}
	return catalog, err
}

// Topic is a [step.Catalog].
func (s *Set) Topic(topic string) (step.Schemas, error) {
	catalog, err := s.catalog(topic)
	return &patient{catalog, s}, err
}

type patient struct {
	catalog *avro.Catalog
	set     *Set
}

func (p *patient) Resolve(ctx context.Context, value []byte, headers []kgo.RecordHeader) (*avro.Schema, []byte, error) {
	for attempt := 0; ; attempt++ {
		schema, body, err := p.catalog.Resolve(ctx, value, headers)
		if err == nil || !p.set.retry(ctx, err, attempt) {
			return schema, body, err
		}
	}
}

// Framer returns a [step.Maker]'s Frame for a topic, which registers each schema.
func (s *Set) Framer(ctx context.Context, topic string) func(*avro.Schema) ([]byte, error) {
	registry := s.config.Kafka.Registry
	output := avro.Output{Topic: topic, Strategy: registry.SubjectStrategy, AutoRegister: registry.AutoRegister}
	return func(schema *avro.Schema) ([]byte, error) {
		catalog, err := s.catalog(s.config.Kafka.Input)
		for attempt := 0; err == nil; attempt++ {
			frame, err := catalog.Frame(ctx, schema, output)
			if err == nil || !s.retry(ctx, err, attempt) {
				return frame, err
			}
		}
		return nil, err
	}
}

// retry waits, and reports whether the call that failed is to be made again.
func (s *Set) retry(ctx context.Context, err error, attempt int) bool {
	if !errors.Is(err, avro.ErrUnavailable) || ctx.Err() != nil {
		return false
	}
	if attempt%15 == 0 {
		s.log.Warn("waiting for the schema registry; nothing is lost meanwhile", "error", err)
	}
	select {
	case <-ctx.Done():
		return false
	case <-time.After(min(100*time.Millisecond<<min(attempt, 5), 2*time.Second)):
		return true
	}
}
