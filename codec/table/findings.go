package table

import (
	"fmt"
	"slices"
	"strings"

	"github.com/streamenc/streamenc/codec/table/internal/driver"
	"github.com/streamenc/streamenc/internal/finding"
)

// Findings returns the mistakes that the input's files have shown so far, such as a
// file left out of a folder. Some show only when the rows are read, which must have ended.
func (in *Input) Findings() []finding.Finding {
	found := slices.Clone(in.found)
	for _, f := range in.files {
		found.Add(f.Findings()...)
	}
	return found
}

func (in *Input) noteLeftOut(path string, leftOut []string) {
	if len(leftOut) == 0 {
		return
	}
	in.found.Add(finding.Finding{
		Kind: finding.FilesLeftOut, Subject: path, Count: int64(len(leftOut)), Noun: "name", Example: listSome(leftOut),
		Problem: "some of " + path + " is left out: it is hidden, of no known format, a link to a folder, or not in _spark_metadata",
		Cure:    "if it has rows, rename it or give --input-format; if not, move it away or choose the files with a glob",
	})
}

func (in *Input) noteHiddenColumn(f *driver.File, name string) {
	in.found.Add(finding.Finding{
		Kind: finding.HiddenColumn, Subject: name, Count: 1, Noun: "file", Example: f.Name,
		Problem: fmt.Sprintf("the partition or index %q is left out of the output, which adds a column of that name", name),
		Cure:    "rename the feature",
	})
}

// listSome joins the first of many names.
func listSome(names []string) string {
	const most = 20
	list := strings.Join(names[:min(len(names), most)], ", ")
	if len(names) > most {
		list += fmt.Sprintf(" and %d more", len(names)-most)
	}
	return list
}
