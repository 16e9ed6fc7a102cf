package config

import (
	"maps"
	"slices"

	"github.com/streamenc/streamenc/internal/recordpart"
)

// From maps a field's name to the part of a Kafka record that holds it: key, key.FIELD or header.NAME.
type From map[string]string

// fromSection is event.from or a labels.from.
type fromSection struct {
	key, topic string
	from       From
	scope      *fieldScope
}

func (c *Config) fromSections() (sections []fromSection) {
	if c.Event.From != nil {
		sections = append(sections, fromSection{"event.from", c.Kafka.Input, *c.Event.From, c.eventFields()})
	}
	for _, t := range c.Targets {
		if l := t.Labels; l != nil && l.From != nil {
			sections = append(sections, fromSection{targetKey(t.Name, "labels.from"), l.Topic, *l.From, c.labelFields(t.Name)})
		}
	}
	return sections
}

// FromOn returns the fields of a topic's records that are not in their values, or nil.
func (c *Config) FromOn(topic string) From {
	all := From{}
	for _, section := range c.fromSections() {
		if section.topic == topic {
			maps.Copy(all, section.from)
		}
	}
	if len(all) == 0 {
		return nil
	}
	return all
}

func (c *Config) checkFrom() error {
	for _, section := range c.fromSections() {
		onTopic := c.FromOn(section.topic)
		for _, name := range slices.Sorted(maps.Keys(section.from)) {
			key := section.key + "." + name
			if _, err := recordpart.Parse(section.from[name]); err != nil {
				return c.Errorf(key, "%v", err)
			}
			if section.scope.IsDerived(name) {
				return c.Errorf(key, "is also a derived field; give one of them another name")
			}
			if section.topic != "" && onTopic[name] != section.from[name] {
				return c.Errorf(key, "comes from %s elsewhere in the config, on the same topic; give one of them another name", onTopic[name])
			}
		}
	}
	return nil
}
