package encoder_test

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/zeebo/xxh3"

	"github.com/streamenc/streamenc/encoder"
)

// memoryFiles is a strict [encoder.Files]: a released file is gone at once.
type memoryFiles struct {
	content map[string][]byte
	// drafts counts the files begun and not ended.
	drafts int
	tally  *fileTally
	// fault, if set, is asked before each write and each read.
	fault func() error
}

// fileTally is shared by an encoder's files across restarts.
type fileTally struct{ aborts, reads, bytesRead int }

func newMemoryFiles() *memoryFiles {
	return &memoryFiles{content: map[string][]byte{}, tally: new(fileTally)}
}

// fork returns what a second encoder, loaded from a checkpoint made now, would be given.
func (m *memoryFiles) fork() *memoryFiles {
	return &memoryFiles{content: maps.Clone(m.content), tally: m.tally}
}

func (m *memoryFiles) names() []string { return slices.Sorted(maps.Keys(m.content)) }

func (m *memoryFiles) fail() error {
	if m.fault == nil {
		return nil
	}
	return m.fault()
}

func (m *memoryFiles) Create() (encoder.FileWriter, error) {
	if err := m.fail(); err != nil {
		return nil, err
	}
	m.drafts++
	return &memoryDraft{files: m}, nil
}

func (m *memoryFiles) Read(file encoder.File, offset int64, into []byte, sound func() bool) error {
	if err := m.fail(); err != nil {
		return err
	}
	content, found := m.content[file.Name]
	if !found {
		return fmt.Errorf("there is no file %s", file.Name)
	}
	m.tally.reads++
	m.tally.bytesRead += len(into)
	if copy(into, content[offset:]) != len(into) || !sound() {
		return fmt.Errorf("file %s is damaged", file.Name)
	}
	return nil
}

func (m *memoryFiles) Release(file encoder.File) { delete(m.content, file.Name) }

type memoryDraft struct {
	files   *memoryFiles
	content bytes.Buffer
}

func (d *memoryDraft) Write(data []byte) (int, error) {
	if err := d.files.fail(); err != nil {
		return 0, err
	}
	return d.content.Write(data)
}

func (d *memoryDraft) Commit(file encoder.File) error {
	d.files.drafts--
	content := d.content.Bytes()
	if want := (encoder.File{Name: fmt.Sprintf("%x", xxh3.Hash128(content).Bytes()), Size: int64(len(content))}); file != want {
		return fmt.Errorf("file %v should be %v", file, want)
	}
	d.files.content[file.Name] = content
	return d.files.fail()
}

func (d *memoryDraft) Abort() {
	d.files.drafts--
	d.files.tally.aborts++
}

// singlePages seals each page as soon as it is full.
var singlePages = encoder.Sealing{FileRows: 512}

// seal makes the subject keep its logs in files from now on.
func (s *subject) seal(how encoder.Sealing) *subject {
	s.t.Helper()
	if s.files == nil {
		s.files = newMemoryFiles()
	}
	s.sealing = how
	s.UseFiles(s.files)
	if err := s.StartSealing(how); err != nil {
		s.t.Fatal(err)
	}
	return s
}

// restore loads segments that list the subject's present files.
func (s *subject) restore(segments ...[]byte) (*encoder.Encoder, *memoryFiles) {
	s.t.Helper()
	enc, err := encoder.Restore(segments)
	if err != nil {
		s.t.Fatal(err)
	}
	if s.files == nil {
		return enc, nil
	}
	files := s.files.fork()
	enc.UseFiles(files)
	return enc, files
}

// wantExactFiles checks that no file has been released too soon, or is never released.
func (s *subject) wantExactFiles() {
	s.t.Helper()
	if s.files == nil {
		return
	}
	var listed []string
	for _, file := range s.ListFiles() {
		listed = append(listed, file.Name)
	}
	if !slices.Equal(listed, s.files.names()) || s.Stats().Files.Count != len(listed) {
		s.t.Fatalf("the encoder lists %v and counts %+v, but the files are %v", listed, s.Stats().Files, s.files.names())
	}
}

// subject returns one for the case. In two of three cases it has files of a single
// page. Its row numbers then start just below 2³², so that even a short input fills a page.
func (c randomCase) subject(t testing.TB, spec encoder.Spec) *subject {
	t.Helper()
	s := newSubject(t, spec)
	if c.seals {
		s.NumberRowsFrom(1<<32 - 1 - int64(len(c.records)%40))
		s.seal(singlePages)
	}
	return s
}
