package starter

import (
	"fmt"
	"slices"
	"strings"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/internal/debezium"
	"github.com/streamenc/streamenc/internal/expr"
)

// The ops of the changes that are events, and of those that can set a label.
var (
	newRowOps = []string{"c", debezium.SnapshotRead}
	labelOps  = []string{"c", "u", debezium.SnapshotRead}
)

// changes describes the records of a Debezium topic, in an envelope or flattened.
type changes struct {
	op   string
	opAt int
	// ops are those of the records that count.
	ops []string
}

// changesIn returns nil if the fields are not those of a change.
func changesIn(fields, ops []string) *changes {
	at := debezium.OpIn(fields)
	if at < 0 {
		return nil
	}
	return &changes{op: fields[at], opAt: at, ops: ops}
}

// ownName is a field's name without that of the envelope's new row, which says nothing of it.
func ownName(field string) string {
	if prefix, ok := debezium.Envelope(field); ok {
		return strings.TrimPrefix(field, prefix+"after.")
	}
	return field
}

// beside names a field that Debezium puts beside the op.
func (c *changes) beside(name string) string { return strings.TrimSuffix(c.op, "op") + name }

// isInRow is false of the old row, and of what describes the change itself.
func (c *changes) isInRow(field string) bool {
	if strings.HasSuffix(c.op, "__op") {
		return !strings.HasPrefix(field, c.beside(""))
	}
	return strings.HasPrefix(field, c.beside("after."))
}

func (c *changes) takes(values []codec.Value) bool {
	return slices.Contains(c.ops, string(values[c.opAt].Text))
}

func (c *changes) where() string {
	return fmt.Sprintf(`%s in ["%s"]`, expr.FieldSource(c.op), strings.Join(c.ops, `", "`))
}

// changeTime returns the column that says when each change was made, or nil.
func (s *survey) changeTime() *column {
	if s.changes == nil {
		return nil
	}
	for _, name := range []string{"ts_ms", "source.ts_ms", "source_ts_ms"} {
		if c := s.find(s.changes.beside(name)); c != nil && c.asTime() != nil && c.asTime().good == s.rows {
			return c
		}
	}
	return nil
}
