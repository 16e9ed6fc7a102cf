package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/table/internal/driver"
	"github.com/streamenc/streamenc/internal/outfile"
)

// Options say how to read an input.
type Options struct {
	// Format overrides the files' extensions, and Fallback serves a named file
	// or pipe whose extension says nothing. A pipe with neither is CSV.
	Format, Fallback Format
	// CSV says how to read the files that are CSV or TSV.
	CSV CSV
	// Stdin is read for the path "-".
	Stdin io.Reader
	// Fields are the fields that [Batch.Values] gives. Each must be in every
	// file. They also tell a CSV header from the title rows above it.
	Fields []string
	// Numbers are those Fields whose spelling means nothing, unlike a
	// category's or an id's. Conversion may store their CSV cell 1.0 as a double.
	Numbers []string
	// Adds names columns that the output will add, and so the input must not have.
	Adds []string
	// Derived names the config's derived fields, which the input must not have either.
	Derived []string
	// Warn, if set, is told once of each thing that is likely to be a mistake, such as a
	// file left out of a folder. It may be called while rows are read, but calls never overlap.
	Warn func(warning string)
}

func (o Options) wanted() driver.Wanted {
	return driver.Wanted{
		Fields: o.Fields, Numbers: o.Numbers, Adds: o.Adds, Derived: o.Derived,
		NoHeader: o.CSV.NoHeader || o.CSV.Columns != "", Columns: o.CSV.names(), BackslashQuotes: o.CSV.BackslashQuotes,
	}
}

// Input is one table, in one file or many. It can be read any number of times.
type Input struct {
	options Options
	files   []*driver.File
	spool   *os.File       // the copy of a pipe
	row     *avrotype.Type // set by rowType

	warnMutex sync.Mutex
	warned    map[string]bool
}

// warn passes a warning on, unless an earlier reading of the input has.
func (in *Input) warn(warning string) {
	in.warnMutex.Lock()
	defer in.warnMutex.Unlock()
	if in.options.Warn != nil && !in.warned[warning] {
		in.warned[warning] = true
		in.options.Warn(warning)
	}
}

// Open finds the files at path (a file, a folder, a glob or "-") and checks
// their columns. A pipe is first copied to a temporary file.
func Open(ctx context.Context, path string, options Options) (*Input, error) {
	in := &Input{options: options, warned: map[string]bool{}}
	if err := in.open(ctx, path); err != nil {
		return nil, errors.Join(err, in.Close())
	}
	return in, nil
}

func (in *Input) open(ctx context.Context, path string) error {
	if err := in.find(ctx, path); err != nil {
		return err
	}
	for _, f := range in.files {
		if err := cmp.Or(ctx.Err(), in.inspect(f)); err != nil {
			return err
		}
	}
	return in.checkUndeclaredFields(ctx)
}

// Close removes the copy of a pipe.
func (in *Input) Close() error {
	if in.spool != nil {
		outfile.Discard(in.spool)
	}
	return nil
}

// Size is the number of bytes in the input's files, which [Batch.Progress] counts up to.
func (in *Input) Size() (size int64) {
	for _, f := range in.files {
		size += f.Info.Size()
	}
	return size
}

// Contains says whether path is one of the input's files, under any name.
func (in *Input) Contains(path string) bool {
	info, err := os.Stat(path)
	return err == nil && slices.ContainsFunc(in.files, func(f *driver.File) bool { return os.SameFile(f.Info, info) })
}

func (in *Input) find(ctx context.Context, path string) error {
	if path == Stdio {
		return in.addPipe(ctx, "standard input", in.options.Stdin)
	}
	paths := []string{path}
	if _, err := os.Stat(path); err != nil && strings.ContainsAny(path, "*?[") {
		paths, err = filepath.Glob(path)
		if err != nil {
			return &UsageError{fmt.Sprintf("%s: %v", path, err)}
		}
		paths = slices.DeleteFunc(paths, isHidden)
	}
	for _, p := range paths {
		if err := in.add(ctx, p); err != nil {
			return err
		}
	}
	if len(in.files) == 0 {
		return fmt.Errorf("%s: found no file to read; their names should end in %s, or give --input-format", path, formatChoice)
	}
	slices.SortStableFunc(in.files, func(a, b *driver.File) int { return strings.Compare(sortKey(a.Name), sortKey(b.Name)) })
	return nil
}

// isHidden is true of the markers and checksums that Spark and others leave beside their output.
func isHidden(path string) bool {
	name := filepath.Base(path)
	return name[0] == '.' || name[0] == '_'
}

var digitRuns = regexp.MustCompile(`[0-9]+`)

// sortKey puts part-2 before part-10.
func sortKey(name string) string {
	return digitRuns.ReplaceAllStringFunc(name, func(digits string) string { return fmt.Sprintf("%024s", digits) })
}

func (in *Input) add(ctx context.Context, path string) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", path, cmp.Or(errors.Unwrap(err), err))
	case info.IsDir():
		return in.addFolder(ctx, path)
	case !info.Mode().IsRegular():
		pipe, err := os.Open(path)
		if err != nil {
			return err
		}
		return errors.Join(in.addPipe(ctx, path, pipe), pipe.Close())
	}
	format := cmp.Or(in.options.Format, formatOf(path), in.options.Fallback).driver
	if format == nil {
		return unknownFormat(path, "--input-format")
	}
	in.files = append(in.files, &driver.File{Name: path, Path: path, Format: format, Info: info})
	return nil
}

func (in *Input) addFolder(ctx context.Context, folder string) error {
	entries, err := os.ReadDir(folder)
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if err == nil && !isHidden(path) && (entry.IsDir() || cmp.Or(in.options.Format, formatOf(path)) != Format{}) {
			err = in.add(ctx, path)
		}
	}
	return err
}

func (in *Input) addPipe(ctx context.Context, name string, pipe io.Reader) error {
	if in.spool != nil {
		return &UsageError{name + ": only one of an input's files can be a pipe"}
	}
	spool, err := outfile.NamedScratch()
	if err != nil {
		return err
	}
	in.spool = spool
	// A read from a pipe cannot be interrupted, so it is left behind on cancellation.
	copied := make(chan error, 1)
	go func() {
		_, err := io.Copy(spool, pipe)
		copied <- errors.Join(err, spool.Close())
	}()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err := <-copied:
		if err != nil {
			return fmt.Errorf("copying %s to a temporary file (TMPDIR says where): %w", name, err)
		}
	}
	info, err := os.Stat(spool.Name())
	format := cmp.Or(in.options.Format.driver, formatOf(name).driver, in.options.Fallback.driver, defaultDriver)
	in.files = append(in.files, &driver.File{Name: name, Path: spool.Name(), Format: format, Info: info})
	return err
}

// inspect reads a file's header, and finds the wanted fields in it.
func (in *Input) inspect(f *driver.File) error {
	f.Doubt = func(problem string) { in.warn(f.Name + ": " + problem) }
	err := f.Format.Open(f, in.options.wanted())
	if err == nil && f.Declared != nil {
		err = in.locateFields(f)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", f.Name, err)
	}
	return nil
}
