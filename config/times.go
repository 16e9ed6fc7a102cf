package config

import (
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // a container may have no zone files

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/expr"
	"github.com/streamenc/streamenc/internal/suggest"
)

// Times is how times are read. It converts to the options of package codec.
type Times struct{ Unit, Format, Zone string }

// Times returns the settings of that kind under event.
func (c *Config) Times() Times { return Times{c.Event.TimeUnit, c.Event.TimeFormat, c.Event.TimeZone} }

// checkTimes checks the settings whose keys begin with a prefix.
func (c *Config) checkTimes(prefix string, t Times) error {
	if _, err := time.LoadLocation(t.Zone); err != nil || t.Zone == "Local" {
		problem := fmt.Sprintf("%q is not an IANA zone, such as UTC or Europe/Paris", t.Zone)
		if c.Event.Time != "" && !strings.Contains(t.Zone, "/") {
			problem += fmt.Sprintf("; if it is a field that holds the zone, derive fields: {at: '%s'} and name at as the time", expr.Concat(c.Event.Time, t.Zone))
		}
		return c.Errorf(prefix+"zone", "%s", problem)
	}
	if t.Format != "" && !strings.Contains(t.Format, "%") {
		return c.Errorf(prefix+"format", `%q is not a strftime pattern, such as "%%d/%%m/%%Y %%H:%%M"`, t.Format)
	}
	return nil
}

// joinCure shows the derived field that stands for a list of them.
func joinCure(fields []*node) string {
	var names []string
	for _, field := range fields {
		names = append(names, field.text)
	}
	if len(names) < 2 {
		names = []string{"Date", "Time"}
	}
	return fmt.Sprintf("derive fields: {at: '%s'} and name at here", expr.Concat(names...))
}

// addTimeFields puts times, and each labels.times, in the spec. The rest of it must be built.
func (c *Config) addTimeFields() (err error) {
	named := []string{c.spec.Time}
	for _, t := range c.spec.Targets {
		named = append(named, t.KnownAt)
	}
	c.spec.TimeFields, err = c.timeFields("times", c.TimeFields, c.readAsTimes(c.eventFields(), named...))
	if err != nil {
		return err
	}
	for i, t := range c.Targets {
		if t.Labels == nil {
			continue
		}
		read := c.readAsTimes(c.labelFields(t.Name), t.Labels.Time)
		c.spec.Targets[i].LabelTimes, err = c.timeFields(targetKey(t.Name, "labels.times"), listed(t.Labels.Times), read)
		if err != nil {
			return err
		}
	}
	return nil
}

// readAsTimes lists the fields of a scope that are read as times: those named,
// those that they choose among, and those that an expression reads so.
func (c *Config) readAsTimes(scope *fieldScope, named ...string) (names []string) {
	for _, name := range named {
		names = append(append(names, name), scope.Named(name).Choices()...)
	}
	for _, e := range c.expressions {
		if e.scope == scope {
			names = append(names, e.TimeNames()...)
		}
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}

// timeFields refuses settings that would do nothing: the field that was meant would be misread in silence.
func (c *Config) timeFields(key string, fields []TimeField, read []string) (own []encoder.TimeField, err error) {
	for _, f := range fields {
		path := key + "." + f.Name
		times := Times{f.Unit, f.Format, f.Zone}
		switch near := suggest.Near(f.Name, read); {
		case slices.Contains(read, f.Name):
		case len(near) > 0:
			return nil, c.Errorf(path, "is not read as a time; did you mean %s?", near[0])
		default:
			return nil, c.Errorf(path, "is not among the fields read as times here, which are %q; times is for events, and labels.times for label records", read)
		}
		if times == (Times{}) {
			return nil, c.Errorf(path, "needs a unit, a format or a zone, as in {unit: ms}")
		}
		if err := c.checkTimes(path+".", times); err != nil {
			return nil, err
		}
		own = append(own, encoder.TimeField{Name: f.Name, Times: encoder.Times(times)})
	}
	slices.SortFunc(own, func(a, b encoder.TimeField) int { return strings.Compare(a.Name, b.Name) })
	return own, nil
}
