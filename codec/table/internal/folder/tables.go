package folder

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/streamenc/streamenc/codec/table/internal/delta"
)

// The folder of a table that has versions holds old rows beside their
// replacements. Only the table's own log says which files count.

const exportCure = "export its rows to plain Parquet with Spark, DuckDB or Polars, and read that"

// logged is what a folder's log says of its files. Both are nil if it has no log.
type logged struct {
	// delta has the files of a Delta table's newest version, by absolute path.
	delta deltaTable
	// committed has the names of the files that a stream has committed.
	committed map[string]bool
}

type deltaTable map[string]delta.File

// tableAround reads the log of the table that a folder is, or is a partition of. It
// refuses a table whose log it cannot read.
func (l *lister) tableAround(folder string) (table logged, err error) {
	folder, err = filepath.Abs(folder)
	if err != nil {
		return table, err
	}
	if table, known := l.tables[folder]; known {
		return table, nil
	}
	entries, _ := os.ReadDir(folder) // one above the input need not be readable
	has := func(prefix string) bool {
		return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return strings.HasPrefix(e.Name(), prefix) })
	}
	name := filepath.Base(folder)
	switch {
	case isFolder(filepath.Join(folder, delta.LogFolder)):
		table.delta, err = l.readDelta(folder)
	case isFolder(filepath.Join(folder, streamLog)):
		table.committed, err = readStreamLog(filepath.Join(folder, streamLog))
	case has(".hoodie"):
		err = refuse(folder, "a Hudi")
	case isIceberg(folder), name == "data" && isIceberg(filepath.Dir(folder)):
		err = refuse(folder, "an Iceberg")
	case isPartition(name):
		table, err = l.tableAround(filepath.Dir(folder))
	}
	l.tables[folder] = table
	return table, err
}

func refuse(folder, kind string) error {
	return fmt.Errorf("%s belongs to %s table, whose files can include rows that were since replaced or deleted; %s", folder, kind, exportCure)
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

func isIceberg(folder string) bool {
	entries, _ := os.ReadDir(filepath.Join(folder, "metadata"))
	return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return strings.Contains(e.Name(), ".metadata.json") })
}

func (l *lister) readDelta(folder string) (deltaTable, error) {
	files, err := delta.Files(folder, l.read)
	if err != nil {
		return nil, fmt.Errorf("%s is a Delta table that cannot be read: %w; %s", folder, err, exportCure)
	}
	table := deltaTable{}
	for _, file := range files {
		table[filepath.Join(folder, file.Path)] = file
	}
	return table, nil
}

// addFromTable adds the table's files that are at a path, or under it.
func (l *lister) addFromTable(table deltaTable, path string) error {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return err
	}
	if file, live := table[absolute]; live {
		l.Parts = append(l.Parts, Part{Path: path, Partition: file.Partition, Columns: file.Columns, IsData: true})
		return nil
	}
	if !isFolder(path) {
		l.PassedOver = append(l.PassedOver, path)
		return nil
	}
	for at, file := range table {
		inside, ok := strings.CutPrefix(at, absolute+string(filepath.Separator))
		if !ok {
			continue
		}
		if _, err := os.Stat(at); err != nil {
			return fmt.Errorf("the Delta table lacks a file that its log lists; copy the whole table: %w", err)
		}
		l.Parts = append(l.Parts, Part{Path: filepath.Join(path, inside), Partition: file.Partition, Columns: file.Columns, IsData: true})
	}
	return nil
}
