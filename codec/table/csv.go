package table

import "strings"

// CSV says what a file of CSV or TSV does not show of itself. Other formats ignore it.
type CSV struct {
	// NoHeader means that the first row is data. The columns are then c1, c2 and so on.
	NoHeader bool
	// Columns names the columns instead, with commas between. It implies NoHeader.
	Columns string
	// BackslashQuotes reads \" and \\ inside quotes as " and \, as Spark writes them.
	BackslashQuotes bool
}

// WithColumns returns the settings for another input of the same command, such
// as its labels. That has a header unless columns names some.
func (c CSV) WithColumns(columns string) CSV {
	return CSV{Columns: columns, BackslashQuotes: c.BackslashQuotes}
}

func (c CSV) names() (names []string) {
	if c.Columns == "" {
		return nil
	}
	for name := range strings.SplitSeq(c.Columns, ",") {
		names = append(names, strings.TrimSpace(name))
	}
	return names
}
