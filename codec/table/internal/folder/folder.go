// Package folder lists the parts of a table that is a folder or a glob, as Spark
// and pandas find them. Outside a table that has its own log, every entry ends up
// in one of a [Listing]'s lists, so that none is dropped unsaid.
package folder

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/streamenc/streamenc/codec/internal/datum"
	"github.com/streamenc/streamenc/codec/table/internal/delta"
)

// Part is a file that may hold some of a table's rows.
type Part struct {
	Path string
	// Partition has the values of the partition columns, with their names as keys.
	Partition []datum.Datum
	// Columns are those that a table's log declares. Any that the file lacks is null.
	Columns []string
	// IsData is true if a glob or a log has named the file. Otherwise it only lies in the folder.
	IsData bool
}

// Listing is what a folder or a glob holds.
type Listing struct {
	// Parts are in order of name, part-2 before part-10.
	Parts []Part
	// PassedOver lists what is known to hold none of the table's rows, such as markers and checksums.
	PassedOver []string
	// LeftOut lists what may hold rows, but is hidden, is a link to a folder, or was never committed.
	LeftOut []string
}

// Options say how to list.
type Options struct {
	// FollowLinks enters the links to folders that are inside a folder.
	FollowLinks bool
	// Read reads the files of a table's log.
	Read delta.RowReader
}

type lister struct {
	Listing
	followLinks bool
	read        delta.RowReader
	// base is the folder below which names give partition columns.
	base string
	// tables has the answers of tableAround.
	tables map[string]logged
}

func newLister(base string, o Options) *lister {
	return &lister{base: base, followLinks: o.FollowLinks, read: o.Read, tables: map[string]logged{}}
}

// List lists a folder and its subfolders.
func List(folder string, o Options) (Listing, error) {
	l := newLister(folder, o)
	err := l.addFolder(folder)
	return l.sorted(), err
}

// Wildcards are the characters that make a path a glob.
const Wildcards = "*?["

// Glob lists the files that match a pattern, and those in the folders that do.
func Glob(pattern string, o Options) (Listing, error) {
	paths, err := filepath.Glob(pattern)
	if err != nil {
		return Listing{}, err
	}
	base := pattern
	for strings.ContainsAny(base, Wildcards) {
		base = filepath.Dir(base)
	}
	l := newLister(base, o)
	for _, path := range paths {
		if err := l.addMatch(path, filepath.Clean(pattern)); err != nil {
			return Listing{}, err
		}
	}
	return l.sorted(), nil
}

func (l *lister) addMatch(path, pattern string) error {
	// A wildcard must not lead into _temporary, or a table's log, unless the pattern asks for such a name.
	for at := path; at != l.base && at != filepath.Dir(at); at = filepath.Dir(at) {
		if isHidden(at) && (at == path || !isHidden(pattern)) {
			l.skip(path, at)
			return nil
		}
		pattern = filepath.Dir(pattern)
	}
	table, err := l.tableAround(filepath.Dir(path))
	switch {
	case err != nil:
		return err
	case table.delta != nil:
		return l.addFromTable(table.delta, path)
	case isFolder(path):
		return l.addFolder(path)
	}
	return l.addFile(table, Part{Path: path, IsData: true})
}

func (l *lister) addFolder(folder string) error {
	table, err := l.tableAround(folder)
	if err != nil {
		return err
	}
	if table.delta != nil {
		return l.addFromTable(table.delta, folder)
	}
	entries, err := os.ReadDir(folder)
	for i := 0; i < len(entries) && err == nil; i++ {
		switch path := filepath.Join(folder, entries[i].Name()); {
		case isHidden(path):
			l.skip(path, path)
		case !isFolder(path):
			err = l.addFile(table, Part{Path: path})
		case entries[i].IsDir() || l.followLinks:
			err = l.addFolder(path)
		default:
			l.LeftOut = append(l.LeftOut, path)
		}
	}
	return err
}

func (l *lister) addFile(table logged, part Part) error {
	if table.committed != nil && !table.committed[filepath.Base(part.Path)] {
		l.LeftOut = append(l.LeftOut, part.Path)
		return nil
	}
	inside, err := filepath.Rel(l.base, filepath.Dir(part.Path))
	part.Partition = Partitions(inside)
	l.Parts = append(l.Parts, part)
	return err
}

// isHidden follows Spark. Hadoop gives the suffix to a file that is still being copied.
func isHidden(path string) bool {
	name := filepath.Base(path)
	return name[0] == '.' || name[0] == '_' && !isPartition(name) || strings.HasSuffix(name, "._COPYING_")
}

// markers matches the hidden names that writers and file managers leave beside data.
var markers = regexp.MustCompile(`^(_SUCCESS|_(common_)?metadata|_(started|committed)_.*|_delta_log|_spark_metadata|\..*\.crc|\.DS_Store|\._.*|\.git.*|\.ipynb_checkpoints)$`)

// skip notes a path that is hidden, or is inside a folder that is.
func (l *lister) skip(path, hidden string) {
	if markers.MatchString(filepath.Base(hidden)) {
		l.PassedOver = append(l.PassedOver, path)
	} else {
		l.LeftOut = append(l.LeftOut, path)
	}
}

var digitRuns = regexp.MustCompile(`[0-9]+`)

func (l *lister) sorted() Listing {
	const width = 24
	keys := map[string]string{}
	for _, part := range l.Parts {
		padded := digitRuns.ReplaceAllStringFunc(part.Path, func(digits string) string { return strings.Repeat("0", max(0, width-len(digits))) + digits })
		keys[part.Path] = padded + "\x00" + part.Path
	}
	slices.SortFunc(l.Parts, func(a, b Part) int { return strings.Compare(keys[a.Path], keys[b.Path]) })
	return l.Listing
}
