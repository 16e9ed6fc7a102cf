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
	// name is the config's, and path leads to it from the payload.
	name, path string
	shape      *shape
	// known means that a schema or a record has had it. Until then, lacking counts the records without it.
	known   bool
	lacking int
}

type refusal struct {
	name string
	err  error
}

func (s *schema) Plan(names []string) (codec.Plan, error) {
	p := &plan{schema: s}
	for _, name := range names {
		f := field{name: name, path: s.inPayload(name)}
		f.shape = s.shape.find(f.path)
		f.known = f.shape != unknown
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

func (p *plan) Unseen(least int) (unseen, others []string) {
	for _, f := range p.fields {
		if !f.known && f.lacking >= least {
			unseen = append(unseen, f.name)
		}
	}
	if unseen == nil {
		return nil, nil
	}
	return unseen, p.record.DottedNames()
}

func (p *plan) Scan(body []byte, values []codec.Value, scratch []byte) ([]byte, error) {
	if err := p.schema.parse(body, &p.record); err != nil {
		p.record.Reset(datum.NullType) // half of one has no names to list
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
		f.known = f.known || d != datum.Absent
		if !f.known && !p.record.IsInNull(f.path) {
			f.lacking++
		}
		var err error
		scratch, err = f.shape.read(d, &values[i], scratch)
		if err != nil {
			return scratch, &codec.FieldError{Field: f.name, Problem: err.Error()}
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
