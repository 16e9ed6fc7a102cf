package main

import (
	"github.com/spf13/cobra"

	"github.com/streamenc/streamenc/config"
)

func init() { register(groupInspect, newSchemaCommand) }

func newSchemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the config's JSON Schema, for editors",
		Long: "With a YAML language server, an editor completes and checks a config that starts with this line:\n\n" +
			"  # yaml-language-server: $schema=config.schema.json",
		Example: "  streamenc schema > config.schema.json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			schema, err := config.JSONSchema()
			if err == nil {
				_, err = cmd.OutOrStdout().Write(schema)
			}
			return err
		},
	}
}
