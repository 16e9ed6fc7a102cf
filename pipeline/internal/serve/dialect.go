package serve

import (
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/table"
	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/suggest"
	"github.com/streamenc/streamenc/pipeline/internal/replica"
)

// dialect reads events and names their features under one set of journalled rules.
type dialect struct {
	rules           *replica.Rules
	binder          *codec.ReadBinder
	fields, columns []string
}

// newDialect reads each event's time too, if it is timed.
func newDialect(rules *replica.Rules, timed bool) (*dialect, error) {
	spec := rules.Spec
	spec.Where = "" // a lookup answers for any event
	newBinder := codec.NewReadBinder
	if timed {
		newBinder = codec.NewTimedReadBinder
	}
	binder, err := newBinder(spec, codec.TimeOptions(rules.Times))
	if err != nil {
		return nil, err
	}
	return &dialect{rules: rules, binder: binder, fields: binder.Fields(), columns: spec.Columns()}, nil
}

// dialects has those of each set of rules that has been met, by its key.
type dialects struct{ plain, timed sync.Map }

func (d *dialects) of(rules *replica.Rules, timed bool) (*dialect, error) {
	kept := &d.plain
	if timed {
		kept = &d.timed
	}
	if known, found := kept.Load(rules.Key); found {
		return known.(*dialect), nil
	}
	made, err := newDialect(rules, timed)
	if err == nil {
		kept.Store(rules.Key, made)
	}
	return made, err
}

func (d *dialect) bindAll(objects []table.JSONEvent) ([]encoder.Event, *refusal) {
	events := make([]encoder.Event, len(objects))
	for i, object := range objects {
		if err := d.bind(object, &events[i]); err != nil {
			return nil, refuse(http.StatusBadRequest, "bad_field", "event %d: %v", i, err)
		}
	}
	return events, nil
}

func (d *dialect) bind(event table.JSONEvent, bound *encoder.Event) error {
	values := make([]codec.Value, len(d.fields))
	for i, name := range d.fields {
		value, found, err := event.Field(name)
		if err != nil {
			return err
		}
		// As on the topic, a misspelt or renamed field must not pass for a missing value.
		if !found && d.rules.OnMissingField != "missing" {
			if err := d.checkAbsent(name, event); err != nil {
				return err
			}
		}
		values[i] = value
	}
	_, err := d.binder.Bind(values, bound, nil)
	return err
}

// checkAbsent lets an event leave out a field only as one on a topic of JSON may, and if no other key looks like it.
func (d *dialect) checkAbsent(name string, event table.JSONEvent) error {
	others := slices.DeleteFunc(event.FieldNames(), func(other string) bool { return slices.Contains(d.fields, other) })
	hint := ""
	if near := suggest.Near(name, others); len(near) > 0 {
		hint = " (it has " + strings.Join(near, ", ") + ")"
	} else if d.rules.Format == config.JSON {
		return nil
	}
	if d.rules.Format == config.Protobuf {
		// Protobuf's own JSON leaves out zeros, and those are categories on the topic.
		return fmt.Errorf("it has no field %s%s; give it, as its zero if proto3 leaves that out, or as null if it has no value", name, hint)
	}
	return fmt.Errorf("it has no field %s%s; give it, as null if it has no value", name, hint)
}

func (d *dialect) answer(result encoder.Result, lag time.Duration) answer {
	a := answer{Features: make(map[string]*float64, len(d.columns)), Lag: float64(lag.Milliseconds()) / 1000}
	for at, name := range d.columns {
		a.Features[name] = nil
		if !math.IsNaN(result.Values[at]) {
			a.Features[name] = &result.Values[at]
		}
	}
	if result.AsOf > encoder.MinTime {
		a.AsOf = new(time.UnixMicro(min(result.AsOf, encoder.MaxTime)).UTC())
	}
	return a
}
