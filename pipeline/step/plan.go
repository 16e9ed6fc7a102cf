package step

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/internal/expr"
	"github.com/streamenc/streamenc/internal/kafkarecord"
	"github.com/streamenc/streamenc/internal/suggest"
	"github.com/streamenc/streamenc/pipeline/journal"
)

// plan is how to read, and for events how to write, one writer schema.
type plan struct {
	schema codec.Schema
	fields codec.Plan
	// unusable says why records of this schema cannot be read under the config.
	unusable error
	// anyCase means that a field was found only in another letter case.
	anyCase bool
	// trusted means that the resolver has been told that a record of this schema was accepted.
	trusted bool
	// found counts the fields that a [codec.OpenPlan] has reported as found.
	found int

	output         codec.OutputSchema
	releasedSchema *avroSchema
	// room is the most that an event's key, body and headers may take, or 0 for no limit.
	room int
	// growth is the output's MaxGrowth.
	growth int
}

// planFor returns an error if the schema's records must stop the run.
func (r *reader) planFor(schema codec.Schema) (*plan, error) {
	if r.lastPlan != nil && r.lastPlan.schema == schema {
		return r.lastPlan, nil
	}
	p := r.plans[schema]
	if p == nil {
		makePlan := r.newPlan
		if r.isCopy {
			makePlan = r.copyPlan
		}
		var err error
		if p, err = makePlan(schema); err != nil {
			return nil, err
		}
		r.plans[schema] = p
	}
	r.lastPlan = p
	return p, nil
}

const rejectSuchRecords = "to send such records to the dead-letter topic, set kafka.on_missing_field: reject"

func (r *reader) newPlan(schema codec.Schema) (*plan, error) {
	p := &plan{schema: schema}
	p.fields, p.unusable = schema.Plan(r.inValue())
	if p.unusable == nil && len(p.fields.Missing()) > 0 && r.anyCase {
		missing := len(p.fields.Missing())
		p.fields, p.unusable = schema.PlanLoosely(r.inValue())
		p.anyCase = p.unusable == nil && len(p.fields.Missing()) < missing
	}
	cure := rejectSuchRecords
	if p.unusable == nil && len(p.fields.Missing()) > 0 && r.onMissing != "missing" {
		name := p.fields.Missing()[0]
		p.unusable = expr.Missing(name, missingField(schema, name))
		cure = "correct the config; or, if the field was renamed, give it its old name as an Avro alias or a Protobuf json_name; or set kafka.on_missing_field to reject or missing"
	}
	if p.unusable == nil {
		p.unusable = r.checkDerived(schema)
	}
	if r.isOfLabels(p.unusable) {
		p.unusable = expr.InLabels(p.unusable)
	}
	if p.unusable != nil && r.onMissing != "reject" {
		return nil, fmt.Errorf("%w; %s", p.unusable, cure)
	}
	if p.unusable != nil {
		return p, nil
	}
	r.refuseTakenNames(p.fields)
	if r.events == nil {
		return p, nil
	}

	var err error
	if p.output, err = schema.Enrich(r.features); err != nil {
		return nil, err
	}
	p.releasedSchema = avroSchemaOf(p.output)
	p.growth = p.output.MaxGrowth()
	if r.maxOutputBytes > 0 {
		p.room = max(1, r.maxOutputBytes-kafkarecord.BatchOverhead-p.growth)
	}
	return p, nil
}

// isOfLabels reports whether an error is about a name that no event needs.
func (r *reader) isOfLabels(err error) bool {
	fault, ok := errors.AsType[*expr.NameError](err)
	return ok && (r.events == nil || !slices.Contains(r.fields[:r.eventFields], fault.Name) && !slices.Contains(r.events.Derived(), fault.Name))
}

// refuseTakenNames is for fields that no schema lists, and so only a record can show.
func (r *reader) refuseTakenNames(fields codec.Plan) {
	refuser, ok := fields.(codec.Refuser)
	if !ok {
		return
	}
	for _, name := range r.derived() {
		refuser.Refuse(name, expr.Hides(name))
	}
	if r.events == nil {
		return
	}
	for i, name := range r.features.Names() {
		refuser.Refuse(name, fmt.Errorf("the record already has a field %q; %s", name, r.features.Cure(i)))
	}
}

// noteAbsences tallies the fields that records have left out, unless the config expects some to be missing.
func (m *Machine) noteAbsences() {
	for _, r := range m.readers {
		if r == nil || r.onMissing == "missing" {
			continue
		}
		for _, p := range r.plans {
			if open, ok := p.fields.(codec.OpenPlan); ok {
				for _, absence := range open.TakeAbsences() {
					m.tally.evidence.NoteAbsence(r.topic, absence)
					if absence.Found {
						p.found++
					}
				}
			}
		}
	}
}

// derived names the derived fields of all that is read from the topic.
func (r *reader) derived() (derived []string) {
	if r.events != nil {
		derived = r.events.Derived()
	}
	for _, l := range r.labels {
		derived = append(derived, l.binder.Derived()...)
	}
	return derived
}

// checkDerived refuses a schema that has a field with the name of a derived one.
func (r *reader) checkDerived(schema codec.Schema) error {
	derived := r.derived()
	if len(derived) == 0 {
		return nil
	}
	for _, name := range schema.FieldNames() {
		if slices.Contains(derived, name) {
			return fmt.Errorf("%v: %w", schema, expr.Hides(name))
		}
	}
	return nil
}

func missingField(schema codec.Schema, field string) error {
	if near := suggest.Near(field, schema.FieldNames()); len(near) > 0 {
		return fmt.Errorf("%v has no field %s (it has %s)", schema, field, strings.Join(near, ", "))
	}
	return fmt.Errorf("%v has no field %s", schema, field)
}

// SchemaFit is how the records of one writer schema would fare.
type SchemaFit struct {
	// Unusable says why they would all be rejected.
	Unusable error
	// Missing lists the configured fields that the schema lacks.
	Missing []string
	// Open means that they may have other fields than the schema lists, and may lack those.
	Open bool
	// Output is the schema of their output, if they are events.
	Output codec.OutputSchema
}

// TrySchema tries a schema of one of the setup's topics. An error means that
// its records would stop the run.
func TrySchema(setup *journal.Setup, source journal.Source, schema codec.Schema) (SchemaFit, error) {
	r, err := newReader(setup.Rules, setup, source)
	if err != nil || r == nil {
		return SchemaFit{}, err
	}
	p, err := r.planFor(schema)
	if err != nil {
		return SchemaFit{}, err
	}
	if p.unusable != nil {
		return SchemaFit{Unusable: p.unusable}, nil
	}
	_, open := p.fields.(codec.OpenPlan)
	return SchemaFit{Missing: p.fields.Missing(), Open: open, Output: p.output}, nil
}
