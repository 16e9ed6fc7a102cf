package table

import (
	"bytes"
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

	"github.com/streamenc/streamenc/codec/internal/datum"
	"github.com/streamenc/streamenc/codec/table/internal/driver"
	"github.com/streamenc/streamenc/codec/table/internal/folder"
	"github.com/streamenc/streamenc/internal/outfile"
)

// find lists the files at a path. It returns those that it passed over, since they hold no rows.
func (in *Input) find(ctx context.Context, path string) (passedOver []string, err error) {
	if path == Stdio {
		return nil, in.addPipe(ctx, "standard input", in.options.Stdin)
	}
	options := folder.Options{
		FollowLinks: in.options.Format != Format{},
		Read:        func(path string, do func([]byte) error) error { return eachJSON(ctx, path, do) },
	}
	var listing folder.Listing
	switch info, statErr := os.Stat(path); {
	case statErr != nil && strings.ContainsAny(path, folder.Wildcards):
		listing, err = folder.Glob(path, options)
	case statErr == nil && info.IsDir():
		listing, err = folder.List(path, options)
	default:
		return nil, in.add(ctx, folder.Part{Path: path, IsData: true})
	}
	if errors.Is(err, filepath.ErrBadPattern) {
		return nil, &UsageError{fmt.Sprintf("%s: %v", path, err)}
	}
	if err != nil {
		return nil, err
	}
	for _, part := range listing.Parts {
		switch format := in.formatOfPart(part); {
		case format != nil:
			err = in.add(ctx, part)
		case isBlank(part.Path) || notes.MatchString(filepath.Base(part.Path)):
			listing.PassedOver = append(listing.PassedOver, part.Path)
		case part.IsData:
			err = in.add(ctx, part) // a pipe, or an error
		default:
			listing.LeftOut = append(listing.LeftOut, part.Path)
		}
		if err != nil {
			return nil, err
		}
	}
	if len(in.files) == 0 {
		return nil, noFile(path, listing)
	}
	in.noteLeftOut(path, listing.LeftOut)
	return listing.PassedOver, nil
}

// notes matches what is plainly written for people.
var notes = regexp.MustCompile(`(?i)^(readme|license)|\.md$`)

func noFile(path string, listing folder.Listing) error {
	only := ""
	if others := slices.Concat(listing.LeftOut, listing.PassedOver); len(others) > 0 {
		only = ", only " + listSome(others)
	}
	return fmt.Errorf("%s: found no file to read%s; their names should end in %s, or give --input-format", path, only, formatChoice)
}

func isBlank(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Size() == 0
}

// formatOfPart returns a file's format, or nil if nothing tells it.
func (in *Input) formatOfPart(part folder.Part) *driver.Format {
	format := cmp.Or(in.options.Format.driver, recognize(part.Path, formatOf(part.Path).driver))
	if format == nil && part.IsData {
		return in.options.Fallback.driver
	}
	return format
}

// recognize returns the format whose mark a regular file starts with, or else the named one.
func recognize(path string, named *driver.Format) *driver.Format {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		return named
	}
	file, err := os.Open(path)
	if err != nil {
		return named // the error comes again if the file is read
	}
	defer func() { _ = file.Close() }() // it was only read
	has := func(mark string, at int64) bool {
		found := make([]byte, len(mark))
		_, err := file.ReadAt(found, at)
		return mark == "" || err == nil && bytes.Equal(found, []byte(mark))
	}
	for _, d := range drivers {
		// PAR1 could also be the name of a CSV file's first column.
		if d.Start != "" && has(d.Start, 0) && (named == nil || has(d.End, info.Size()-int64(len(d.End)))) {
			return d
		}
	}
	return named
}

func (in *Input) add(ctx context.Context, part folder.Part) error {
	path := part.Path
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return fmt.Errorf("%s: %w", path, cmp.Or(errors.Unwrap(err), err))
	case !info.Mode().IsRegular():
		pipe, err := os.Open(path)
		if err != nil {
			return err
		}
		return errors.Join(in.addPipe(ctx, path, pipe), pipe.Close())
	}
	f := &driver.File{Name: path, Path: path, Format: in.formatOfPart(part), Info: info, IsLogged: part.Columns != nil}
	if f.Format == nil {
		return unknownFormat(path, "--input-format")
	}
	for _, value := range part.Partition {
		f.Implied = append(f.Implied, driver.Implied{First: value})
	}
	for _, name := range in.options.Fields {
		// Those that the file stores, or has as partitions, are dropped again once it is open.
		if at := slices.IndexFunc(part.Columns, func(column string) bool { return strings.EqualFold(column, name) }); at >= 0 {
			f.Implied = append(f.Implied, driver.Implied{First: datum.Datum{Type: datum.NullType, Key: []byte(part.Columns[at])}})
		}
	}
	in.files = append(in.files, f)
	return nil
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
	named := cmp.Or(formatOf(name).driver, in.options.Fallback.driver, defaultDriver)
	format := cmp.Or(in.options.Format.driver, recognize(spool.Name(), named))
	in.files = append(in.files, &driver.File{Name: name, Path: spool.Name(), Format: format, Info: info})
	return err
}

// eachJSON gives every row of a file to do, as JSON that lasts only for the call.
func eachJSON(ctx context.Context, path string, do func(row []byte) error) error {
	in, err := Open(ctx, path, Options{})
	if err != nil {
		return err
	}
	var text []byte
	return errors.Join(in.eachRow(ctx, in.files[0], func(b *Batch, i int, row *datum.Datum) error {
		if err := b.Err(i); err != nil {
			return err
		}
		text = row.AppendJSON(text[:0])
		return do(text)
	}), in.Close())
}
