// Package delta finds the files that make up the newest version of a Delta
// table. Its folder also has those that updates have replaced.
//
// A table is refused if its rows are anything but the rows of those files, under
// the names that the files give their columns.
package delta

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/streamenc/streamenc/codec/internal/datum"
)

// LogFolder is the folder that makes the one around it a Delta table.
const LogFolder = "_delta_log"

// File is one of a table's Parquet files.
type File struct {
	// Path is relative to the table's folder.
	Path string
	// Partition has the values of the partition columns, with their names as keys.
	Partition []datum.Datum
	// Columns are the table's. A file that is older than one lacks it, and its rows have null there.
	Columns []string
}

// RowReader gives each row of a file of JSON Lines or Parquet to do, as JSON.
type RowReader func(path string, do func(row []byte) error) error

// action is one line of a commit, or one row of a checkpoint.
type action struct {
	Add, Remove *fileAction
	MetaData    *metadata
	Protocol    *protocol
	Sidecar     *struct{}
}

type fileAction struct {
	Path            string
	PartitionValues map[string]string
	DeletionVector  *struct{ StorageType string }
}

type metadata struct {
	SchemaString     string
	PartitionColumns []string
	Configuration    map[string]string
}

type protocol struct {
	MinReaderVersion int
	ReaderFeatures   []string
}

// snapshot is a table at one version.
type snapshot struct {
	files    map[string]*fileAction
	metadata *metadata
	protocol *protocol
}

// Files lists the files of the table in a folder, in order of path.
func Files(folder string, read RowReader) ([]File, error) {
	s, err := replay(filepath.Join(folder, LogFolder), read)
	if err != nil {
		return nil, err
	}
	if err := s.checkFeatures(); err != nil {
		return nil, err
	}
	types, err := s.metadata.columnTypes()
	if err != nil {
		return nil, err
	}
	columns := slices.Sorted(maps.Keys(types))
	var files []File
	for _, path := range slices.Sorted(maps.Keys(s.files)) {
		added := s.files[path]
		if added.DeletionVector != nil && added.DeletionVector.StorageType != "" {
			return nil, errors.New("it marks deleted rows with deletion vectors")
		}
		if address, err := url.Parse(added.Path); err == nil && address.IsAbs() || !filepath.IsLocal(path) {
			return nil, errors.New("it has files outside its folder")
		}
		file := File{Path: filepath.Clean(path), Columns: columns}
		for _, name := range s.metadata.PartitionColumns {
			file.Partition = append(file.Partition, partitionValue(name, types[name], added.PartitionValues[name]))
		}
		files = append(files, file)
	}
	return files, nil
}

func replay(log string, read RowReader) (*snapshot, error) {
	entries, err := os.ReadDir(log)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	segment, err := findSegment(names)
	if err != nil {
		return nil, err
	}
	s := &snapshot{files: map[string]*fileAction{}}
	for _, version := range slices.Concat([][]string{segment.checkpoint}, slices.Collect(slices.Chunk(segment.commits, 1))) {
		// A version's actions have no order, and it may remove a file only to add it again.
		added := map[string]*fileAction{}
		for _, name := range version {
			if err := read(filepath.Join(log, name), func(row []byte) error { return s.apply(row, added) }); err != nil {
				return nil, err
			}
		}
		maps.Copy(s.files, added)
	}
	if s.metadata == nil || s.protocol == nil {
		return nil, errors.New("its log does not describe a table")
	}
	return s, nil
}

func (s *snapshot) apply(row []byte, added map[string]*fileAction) error {
	var a action
	if err := json.Unmarshal(row, &a); err != nil {
		return fmt.Errorf("its log is damaged: %w", err)
	}
	if a.Sidecar != nil {
		return errors.New("its checkpoint has sidecar files")
	}
	if a.Remove != nil {
		delete(s.files, a.Remove.unescapedPath())
	}
	if a.Add != nil {
		added[a.Add.unescapedPath()] = a.Add
	}
	s.metadata = cmp.Or(a.MetaData, s.metadata)
	s.protocol = cmp.Or(a.Protocol, s.protocol)
	return nil
}

func (a *fileAction) unescapedPath() string {
	path, err := url.PathUnescape(a.Path)
	if err != nil {
		return a.Path
	}
	return path
}

// knownFeatures change nothing for a reader of whole files, or are refused where they are used.
var knownFeatures = []string{"timestampNtz", "vacuumProtocolCheck", "v2Checkpoint", "deletionVectors", "columnMapping"}

func (s *snapshot) checkFeatures() error {
	const newestReader = 3
	if s.protocol.MinReaderVersion > newestReader {
		return fmt.Errorf("it needs a reader of version %d", s.protocol.MinReaderVersion)
	}
	for _, feature := range s.protocol.ReaderFeatures {
		if !slices.Contains(knownFeatures, feature) {
			return fmt.Errorf("it uses the feature %.60q", feature)
		}
	}
	if mode := s.metadata.Configuration["delta.columnMapping.mode"]; mode != "" && mode != "none" {
		return errors.New("it uses column mapping")
	}
	return nil
}

// columnTypes returns the name of each column's type, or "" if that is nested.
func (m *metadata) columnTypes() (map[string]string, error) {
	var schema struct {
		Fields []struct {
			Name string
			Type any
		}
	}
	if err := json.Unmarshal([]byte(m.SchemaString), &schema); err != nil {
		return nil, fmt.Errorf("its schema is damaged: %w", err)
	}
	types := map[string]string{}
	for _, field := range schema.Fields {
		types[field.Name], _ = field.Type.(string)
	}
	return types, nil
}

// partitionValue gives a value the type that the table declares, if that is a
// number or a boolean. The text of any other reads as its value would.
func partitionValue(name, typeName, text string) datum.Datum {
	d := datum.Datum{Type: datum.StringType, Key: []byte(name), Bytes: []byte(text)}
	if text == "" {
		d.Type = datum.NullType
		return d
	}
	switch typeName {
	case "byte", "short", "integer", "long":
		if n, err := strconv.ParseInt(text, 10, 64); err == nil {
			d.SetWhole(n)
		}
	case "float", "double":
		if f, err := strconv.ParseFloat(text, 64); err == nil {
			d.Type = datum.DoubleType
			d.Float = f
		}
	case "boolean":
		d.Type = datum.BoolType
		if text == "true" {
			d.Int = 1
		}
	}
	return d
}
