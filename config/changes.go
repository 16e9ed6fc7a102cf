package config

import (
	"slices"
	"strings"

	"github.com/streamenc/streamenc/internal/debezium"
)

// warnOfUpdates warns of a config that reads Debezium's rows and cannot tell an insert from an update.
func (c *Config) warnOfUpdates() {
	var tested []string
	if where := c.expressionAt("event.where"); where != nil {
		tested = where.Reads()
	}
	for _, name := range append([]string{c.spec.Time, c.spec.ID}, c.spec.Fields()...) {
		for _, field := range c.eventFields().Named(name).Reads() {
			prefix, isInRow := debezium.Envelope(field)
			tellsChange := func(other string) bool { return other == prefix+"op" || strings.HasPrefix(other, prefix+"before.") }
			if isInRow && !slices.ContainsFunc(tested, tellsChange) {
				c.warnings = append(c.warnings, c.source.errorf("event.where", "%s is in a row of Debezium's, and event.where does not read %sop, "+
					`so each update of a row counts as one more event; write event.where: '%[2]sop in ["c", "r"]'`, field, prefix))
				return
			}
		}
	}
}
