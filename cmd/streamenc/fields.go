package main

import (
	"github.com/spf13/cobra"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/config"
)

func init() { register(groupInspect, newFieldsCommand) }

func newFieldsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "fields -c CONFIG",
		Short: "List the fields that a config reads, derives and adds",
		Long: "Lists the fields that events and label records must have, those that are derived from them,\n" +
			"and the features that are added. An export for backfill needs only those that are read.",
		Example: "  streamenc fields -c risk.yaml\n" +
			"  streamenc fields -c risk.yaml --json",
		Args: cobra.NoArgs,
	}
	path := configFlag(cmd)
	out := newPrinter(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		c, err := loadConfig(cmd, *path)
		if err != nil {
			return err
		}
		uses, err := fieldUses(c)
		if err != nil {
			return err
		}
		rows := [][]string{{"FIELD", "USE", "RECORDS"}}
		for _, u := range uses {
			records := "events"
			if u.Labels != "" {
				records = "labels of " + u.Labels
			}
			rows = append(rows, []string{u.Field, u.Use, records})
		}
		return out.print(uses, rows)
	}
	return cmd
}

type fieldUse struct {
	Field string `json:"field"`
	// Use is read, derived or added.
	Use string `json:"use"`
	// Labels is the target whose label records have the field. It is empty for an event's.
	Labels string `json:"labels,omitempty"`
}

// binder is what the binders of events and of labels have in common.
type binder interface {
	Fields() []string
	Derived() []string
}

func fieldUses(c *config.Config) ([]fieldUse, error) {
	spec := c.Spec()
	times := codec.TimeOptions(c.Times())
	events, err := codec.NewBinder(spec, times)
	if err != nil {
		return nil, err
	}
	uses := usesOf(events, "")
	for _, column := range spec.Columns() {
		uses = append(uses, fieldUse{Field: column, Use: "added"})
	}
	for _, target := range spec.Targets {
		if target.Stream == nil {
			continue
		}
		labels, err := codec.NewLabelBinder(target, times)
		if err != nil {
			return nil, err
		}
		uses = append(uses, usesOf(labels, target.Name)...)
	}
	return uses, nil
}

func usesOf(b binder, labels string) (uses []fieldUse) {
	for _, field := range b.Fields() {
		uses = append(uses, fieldUse{Field: field, Use: "read", Labels: labels})
	}
	for _, field := range b.Derived() {
		uses = append(uses, fieldUse{Field: field, Use: "derived", Labels: labels})
	}
	return uses
}
