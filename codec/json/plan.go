package json

import (
	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/internal/datum"
	"github.com/streamenc/streamenc/codec/internal/registry"
)

// plan is a [codec.OpenPlan] and a [codec.Refuser].
type plan struct {
	schema  *schema
	fields  []field
	missing []string
	refused []refusal
	// record is refilled by each scan.
	record datum.Datum
}

// field is one that a plan reads.
type field struct {
	// Absence has the config's name for it, and path leads to it from the payload.
	codec.Absence
	path  string
	shape *shape
	// settled means that it has been reported as found.
	settled bool
}

type refusal struct {
	name string
	err  error
}

func (s *schema) Plan(names []string) (codec.Plan, error) {
	p := &plan{schema: s}
	for _, name := range names {
		f := field{Absence: codec.Absence{Field: name}, path: s.inPayload(name)}
		f.shape = s.shape.find(f.path)
		f.Found = f.shape != unknown
		if f.shape == nil {
			p.missing = append(p.missing, name)
			f.shape = unknown
		}
		p.fields = append(p.fields, f)
	}
	return p, nil
}

// PlanLoosely is Plan: keys match exactly, as they do in a file.
func (s *schema) PlanLoosely(names []string) (codec.Plan, error) { return s.Plan(names) }

func (p *plan) Missing() []string { return p.missing }

// HasOneType is false, since records are not checked against their schema.
func (p *plan) HasOneType(int) bool { return false }

func (p *plan) Refuse(name string, err error) { p.refused = append(p.refused, refusal{name, err}) }

func (p *plan) TakeAbsences() (absences []codec.Absence) {
	for i := range p.fields {
		f := &p.fields[i]
		if !f.settled && (f.Found || f.Records > 0) {
			absences = append(absences, f.Absence)
			f.settled = f.Found
			f.Records = 0
		}
	}
	return absences
}

func (p *plan) Scan(body []byte, values []codec.Value, scratch []byte) ([]byte, error) {
	if err := p.schema.parse(body, &p.record); err != nil {
		return scratch, err
	}
	if p.record.Type != datum.ObjectType {
		return scratch, registry.Faultf("the record is a JSON %s, not an object; send one object in each record", p.record.Type.Kind)
	}
	for _, r := range p.refused {
		if p.record.Lookup(r.name) != datum.Absent {
			return scratch, registry.Faultf("%v", r.err)
		}
	}
	for i := range p.fields {
		f := &p.fields[i]
		d := p.record.Lookup(f.path)
		f.Found = f.Found || d != datum.Absent
		if !f.Found && !p.record.IsInNull(f.path) {
			f.Records++
			if f.Others == nil {
				f.Others = p.record.DottedNames()
			}
		}
		var err error
		scratch, err = f.shape.read(d, &values[i], scratch)
		if err != nil {
			return scratch, &codec.FieldError{Field: f.Field, Problem: err.Error()}
		}
	}
	return scratch, nil
}

// read sets v to a field's value, and appends its text to scratch.
func (s *shape) read(d *datum.Datum, v *codec.Value, scratch []byte) ([]byte, error) {
	if d.Type == datum.StringType && s.isDecimal {
		return datum.SetBase64Decimal(v, d.Bytes, int64(s.scale), scratch)
	}
	scratch, err := d.Single(v, scratch)
	if v.Kind == codec.Int {
		v.Unit = s.unit
	}
	return scratch, err
}
