package step

import (
	"github.com/streamenc/streamenc/codec/avro"
	"github.com/streamenc/streamenc/pipeline/journal"
)

// Fit is how the records of one writer schema would fare.
type Fit struct {
	// Unusable says why they would all be rejected.
	Unusable error
	// Missing lists the configured fields that the schema lacks.
	Missing []string
	// Enriched is the schema of their output, if they are events.
	Enriched *avro.Schema
}

// FitOf tries a schema of one of the rules' topics. An error means that its
// records would stop the run.
func FitOf(rules journal.Rules, source journal.Source, schema *avro.Schema) (Fit, error) {
	m := New(func(string) (Schemas, error) { return nil, nil }, nil)
	m.rules = rules
	r, err := m.newReader(source)
	if err != nil || r == nil {
		return Fit{}, err
	}
	p, err := r.planFor(schema)
	if err != nil {
		return Fit{}, err
	}
	if p.unusable != nil {
		return Fit{Unusable: p.unusable}, nil
	}
	return Fit{Missing: p.Missing, Enriched: p.enriched}, nil
}
