package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
)

// printer writes a command's result as a table or, with --json, as JSON.
type printer struct {
	cmd    *cobra.Command
	asJSON bool
}

func newPrinter(cmd *cobra.Command) *printer {
	p := &printer{cmd: cmd}
	cmd.Flags().BoolVar(&p.asJSON, "json", false, "print JSON, for scripts")
	return p
}

func (p *printer) print(result any, rows [][]string) error {
	if p.asJSON {
		out := json.NewEncoder(p.cmd.OutOrStdout())
		out.SetIndent("", "  ")
		out.SetEscapeHTML(false)
		return out.Encode(result)
	}
	out := tabwriter.NewWriter(p.cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	for _, row := range rows {
		_, _ = fmt.Fprintln(out, strings.Join(row, "\t")) // Flush gives the error
	}
	return out.Flush()
}
