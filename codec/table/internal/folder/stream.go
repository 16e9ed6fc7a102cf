package folder

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
)

// streamLog is the folder in which Spark's Structured Streaming lists the files that it has
// committed. The others are from attempts that failed, and repeat rows.
const streamLog = "_spark_metadata"

var batchName = regexp.MustCompile(`^\d+(\.compact)?$`)

// readStreamLog returns the names of the files that a log lists. Each has a UUID in
// it, so its folder, which may have been copied since, does not matter.
func readStreamLog(log string) (map[string]bool, error) {
	entries, err := os.ReadDir(log)
	if err != nil {
		return nil, err
	}
	committed := map[string]bool{}
	for _, entry := range entries {
		if !batchName.MatchString(entry.Name()) {
			continue
		}
		batch := filepath.Join(log, entry.Name())
		text, err := os.ReadFile(batch)
		if err != nil {
			return nil, err
		}
		_, files, _ := bytes.Cut(text, []byte("\n")) // the first line is the log's version
		for line := range bytes.Lines(files) {
			var file struct{ Path string }
			if err := json.Unmarshal(line, &file); err != nil {
				return nil, fmt.Errorf("%s: Spark's list of committed files is damaged: %w; %s", batch, err, exportCure)
			}
			committed[path.Base(file.Path)] = true
		}
	}
	return committed, nil
}
