package table

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/streamenc/streamenc/codec/table/internal/driver"
	"github.com/streamenc/streamenc/internal/finding"
)

// noteCopies finds the files that repeat another in their folder: one with the
// same bytes, as a job that ran twice leaves, or with the same name in another format.
func (in *Input) noteCopies() error {
	type folderAndSize struct {
		folder string
		size   int64
	}
	sized := func(f *driver.File) folderAndSize { return folderAndSize{filepath.Dir(f.Path), f.Info.Size()} }
	ofSize := map[folderAndSize]int{}
	for _, f := range in.files {
		ofSize[sized(f)]++
	}
	first := map[string]*driver.File{}
	for _, f := range in.files {
		marks := []string{stem(f.Path)}
		if ofSize[sized(f)] > 1 && !f.IsLogged {
			digest, err := digestOfEnds(f)
			if err != nil {
				return err
			}
			marks = append(marks, fmt.Sprintf("%v %x", sized(f), digest))
		}
		for _, mark := range marks {
			if original := first[mark]; original != nil {
				in.noteCopy(f, original)
				break
			}
			first[mark] = f
		}
	}
	return nil
}

func (in *Input) noteCopy(f, original *driver.File) {
	in.found.Add(finding.Finding{
		Kind: finding.RepeatedFile, Count: 1, Noun: "file", Example: f.Name + " beside " + original.Name,
		Problem: "a file seems to be a copy of another, and the rows of both are read",
		Cure:    "if it is one, move it away or choose the files with a glob",
	})
}

// stem is a path without the extensions that name its format and compression.
func stem(path string) string {
	for formatOf(path).driver != nil {
		path = strings.TrimSuffix(path, filepath.Ext(path))
	}
	return path
}

// digestOfEnds stands for a file's content, without the cost of reading a large one twice.
func digestOfEnds(f *driver.File) ([]byte, error) {
	const end = 64 << 10
	file, err := os.Open(f.Path)
	if err != nil {
		return nil, err
	}
	hash := sha256.New()
	_, err = io.Copy(hash, io.MultiReader(io.NewSectionReader(file, 0, end), io.NewSectionReader(file, max(0, f.Info.Size()-end), end)))
	return hash.Sum(nil), errors.Join(err, file.Close())
}
