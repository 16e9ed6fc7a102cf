package table

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"slices"

	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/table/internal/driver"
	"github.com/streamenc/streamenc/internal/finding"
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
	// SkipNull makes no record of a row that [Batch.IsNull], where rows are given as records.
	SkipNull bool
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
	// listed also has the empty files.
	listed []fs.FileInfo
	// trailing are the implied columns that no file stores.
	trailing []avrotype.Field
	found    finding.List
}

// Open finds the files at path (a file, a folder, a glob or "-") and checks
// their columns. A pipe is first copied to a temporary file.
func Open(ctx context.Context, path string, options Options) (*Input, error) {
	in := &Input{options: options}
	if err := in.open(ctx, path); err != nil {
		return nil, errors.Join(err, in.Close())
	}
	return in, nil
}

func (in *Input) open(ctx context.Context, path string) error {
	markers, err := in.find(ctx, path)
	if err != nil {
		return err
	}
	for _, f := range in.files {
		in.listed = append(in.listed, f.Info)
	}
	empty, err := in.inspectAll(ctx)
	if err != nil {
		return err
	}
	if names := slices.Concat(empty, markers); len(names) > 0 {
		slog.Info("passing over what has no rows", "files", listSome(names))
	}
	if err := in.noteCopies(); err != nil {
		return err
	}
	in.findTrailing()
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
	return err == nil && slices.ContainsFunc(in.listed, func(f fs.FileInfo) bool { return os.SameFile(f, info) })
}

// inspect reads a file's header, and finds the wanted fields in it.
func (in *Input) inspect(f *driver.File) error {
	err := f.Format.Open(f, in.options.wanted())
	f.IsEmpty = f.IsEmpty || f.Info.Size() == 0
	if err == nil {
		err = in.settleImplied(f)
	}
	if err == nil {
		err = in.locateFields(f)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", f.Name, err)
	}
	return nil
}

// inspectAll keeps the files that have rows, and returns the names of the others. An empty
// part often lacks the columns, or their types. If all are empty, one is kept for its columns.
func (in *Input) inspectAll(ctx context.Context) (empty []string, err error) {
	var (
		withRows []*driver.File
		standIn  *driver.File
		firstErr error
	)
	for _, f := range in.files {
		err := in.inspect(f)
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case !f.IsEmpty && err != nil:
			return nil, err
		case !f.IsEmpty:
			withRows = append(withRows, f)
			continue
		case err == nil:
			standIn = cmp.Or(standIn, f)
		}
		firstErr = cmp.Or(firstErr, err)
		empty = append(empty, f.Name)
	}
	switch {
	case withRows != nil:
		in.files = withRows
		return empty, nil
	case standIn != nil:
		in.files = []*driver.File{standIn}
		return nil, nil
	}
	return nil, firstErr
}
