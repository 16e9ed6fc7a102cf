package main

import "github.com/spf13/cobra"

// flagChoices lists the values of the flags that have only a few.
var flagChoices = map[string][]cobra.Completion{
	"log-level":     {"debug", "info", "warn", "error"},
	"log-format":    {"text", "json"},
	"messages":      {"text", "json"},
	"scheme":        {"permutation", "kfold", "loo", "full"},
	"input-format":  {"csv", "tsv", "jsonl", "avro", "parquet"},
	"output-format": {"csv", "tsv", "jsonl", "avro", "parquet"},
}

// addCompletion must come after SetOut, since cobra's command keeps the writer.
func addCompletion(root *cobra.Command) {
	for _, cmd := range append([]*cobra.Command{root}, root.Commands()...) {
		for name, choices := range flagChoices {
			if cmd.LocalFlags().Lookup(name) != nil {
				cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)))
			}
		}
		// Otherwise the shell offers files, where only flags can follow.
		if cmd != root && cmd.ValidArgsFunction == nil {
			cmd.ValidArgsFunction = cobra.NoFileCompletions
		}
	}
	root.InitDefaultCompletionCmd()
	completion, _, err := root.Find([]string{"completion"})
	cobra.CheckErr(err)
	completion.Example = "  source <(streamenc completion bash)\n" +
		"  streamenc completion zsh > \"${fpath[1]}/_streamenc\"\n" +
		"  streamenc completion fish > ~/.config/fish/completions/streamenc.fish"
}
