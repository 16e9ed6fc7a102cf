package statestore

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// A manifest has the lowest format that holds it.
const (
	manifestPlain     = 1
	manifestWithFiles = 2
)

// manifest lists a checkpoint's chunks. It is stored as its checksum, a space and JSON.
type manifest struct {
	Format  int       `json:"format"`
	Epoch   int64     `json:"epoch"`
	SavedAt time.Time `json:"saved_at"`
	// Version follows from the previous version and the update alone, so that an
	// update that is repeated after a lost reply recognizes itself.
	Version string `json:"version"`
	// Parts is the meta, then the segments.
	Parts []part `json:"parts"`
	// Files is nil in format 1.
	Files *fileList `json:"files,omitempty"`

	// metaChunks has the stored size of each chunk of the meta and of the list of files,
	// if this process has saved them and has no reason to doubt that they are still there.
	metaChunks map[string]int64
}

// part is one byte string. Its chunks are named EPOCH-CHECKSUM, so a name
// always stands for the same bytes, and writing one twice is harmless.
type part struct {
	Size   int64    `json:"size"`
	Stored int64    `json:"stored"`
	Chunks []string `json:"chunks"`
}

// fileList is the part that lists a checkpoint's files, with their totals.
type fileList struct {
	List  part  `json:"list"`
	Count int   `json:"count"`
	Bytes int64 `json:"bytes"`
}

func newPart(epoch int64, chunks []chunk) part {
	var p part
	for _, c := range chunks {
		p.Size += int64(c.size)
		p.Chunks = append(p.Chunks, fmt.Sprintf("%d-%s", epoch, c.sum))
	}
	return p
}

func isChunk(name string, data []byte) bool { return strings.HasSuffix(name, "-"+checksum(data)) }

func (m *manifest) lowestFormat() int {
	if m.Files != nil {
		return manifestWithFiles
	}
	return manifestPlain
}

func (m *manifest) allParts() []part {
	if m.Files == nil {
		return m.Parts
	}
	return append([]part{m.Files.List}, m.Parts...)
}

func (m *manifest) chunks() []string {
	var names []string
	for _, p := range m.allParts() {
		names = append(names, p.Chunks...)
	}
	return names
}

func (m *manifest) stored() int64 {
	var total int64
	for _, p := range m.allParts() {
		total += p.Stored
	}
	return total
}

func (m *manifest) marshal() (string, error) {
	body, err := json.Marshal(m)
	return checksum(body) + " " + string(body), err
}

func parseManifest(text string) (*manifest, error) {
	sum, body, _ := strings.Cut(text, " ")
	var m manifest
	intact := sum == checksum([]byte(body))
	// A newer format may differ in all but its number, so that is looked at before the error.
	err := json.Unmarshal([]byte(body), &m)
	if intact && m.Format > manifestWithFiles {
		return nil, fmt.Errorf("it has format %d but this build reads up to %d; %w", m.Format, manifestWithFiles, ErrNewer)
	}
	intact = intact && err == nil && m.Format == m.lowestFormat() && len(m.Parts) >= 2
	for _, p := range m.allParts() {
		intact = intact && p.Size >= 0 && chunkCount(p.Size) == int64(len(p.Chunks))
	}
	if !intact {
		return nil, fmt.Errorf("%w: the manifest is corrupt", ErrDamaged)
	}
	return &m, nil
}
