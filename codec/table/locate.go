package table

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/streamenc/streamenc/codec/internal/avrotype"
	"github.com/streamenc/streamenc/codec/internal/datum"
	"github.com/streamenc/streamenc/codec/table/internal/driver"
	"github.com/streamenc/streamenc/internal/expr"
	"github.com/streamenc/streamenc/internal/suggest"
)

// locateFields finds the wanted fields among the columns that a file declares or implies.
func (in *Input) locateFields(f *driver.File) error {
	implied := impliedType(f)
	f.Picks = make([]*driver.Implied, len(in.options.Fields))
	for j, name := range in.options.Fields {
		if found := implied.Matches(name); found != nil {
			f.Picks[j] = &f.Implied[found[0]]
		}
	}
	if f.Declared == nil {
		return nil
	}
	if err := datum.CheckColumns(f.Declared); err != nil {
		return fmt.Errorf("%w; export only the columns that you need", err)
	}
	for _, name := range in.options.Derived {
		// Only an exact name hides: email may be derived from Email.
		if path, _ := f.Declared.Locate(name); path.String() == name {
			return expr.Hides(name)
		}
	}
	f.Paths = nil
	for j, name := range in.options.Fields {
		path, err := locate(f.Declared, name)
		if err != nil {
			return err
		}
		if path != nil {
			f.Picks[j] = nil
		} else if f.Picks[j] == nil {
			return expr.Missing(name, withHint(missingColumn(name, withFields(f.Declared, implied.Fields)), f.Hint))
		}
		f.Paths = append(f.Paths, path)
	}
	for _, name := range f.Declared.FieldNames() {
		if slices.Contains(in.options.Adds, name) {
			return driver.TakenColumn(name)
		}
	}
	return nil
}

// locate returns the path from a row to the single value that has the name, or nil.
func locate(row *avrotype.Type, name string) (avrotype.Path, error) {
	// Of two enclosing records that answer to the name, a file's first is taken.
	path, err := row.Locate(name)
	if ambiguous, ok := errors.AsType[*avrotype.AmbiguousError](err); ok && path == nil {
		return nil, fmt.Errorf("columns %d and %d are both named %q; rename one", ambiguous.First.Index+1, ambiguous.Second.Index+1, ambiguous.Name)
	}
	if path == nil {
		return nil, nil
	}
	if t := path[len(path)-1].Type.WithoutNull(); t.Kind.IsNested() && !t.IsSingle() {
		return nil, fmt.Errorf("column %q is of type %s, not a single value; name a field such as merchant.id", name, t.Kind)
	}
	return path, nil
}

var errAllSeen = errors.New("every field was seen")

// checkUndeclaredFields reads the files that declare no columns, until each wanted
// field has turned up. A row may leave a key out, but one that no row has is a
// mistake, not a missing value.
func (in *Input) checkUndeclaredFields(ctx context.Context) error {
	files := slices.DeleteFunc(slices.Clone(in.files), func(f *driver.File) bool { return f.Declared != nil })
	var unseen []string
	for j, name := range in.options.Fields {
		if !slices.ContainsFunc(files, func(f *driver.File) bool { return f.Picks[j] != nil }) {
			unseen = append(unseen, name)
		}
	}
	var (
		keys    datum.Inference // of the first rows, to suggest from
		decoder rowDecoder
	)
	defer decoder.close()
	err := (&Reader{in: in, files: files}).Each(ctx, func(b *Batch) error {
		for i := 0; i < b.Len() && len(unseen) > 0; i++ {
			row, err := decoder.decode(&b.batch, i)
			if err != nil || row.Type.Kind != avrotype.Record {
				continue // the row is rejected when it is read
			}
			unseen = slices.DeleteFunc(unseen, func(name string) bool { return row.Lookup(name) != datum.Absent })
			if b.batch.First == 0 && len(unseen) > 0 {
				_ = keys.Add(row) // past the limit it takes no more, and has enough
			}
		}
		if len(unseen) == 0 {
			return errAllSeen
		}
		return nil
	})
	switch {
	case errors.Is(err, errAllSeen):
		return nil
	case err != nil || keys.Type() == nil:
		return err
	}
	return fmt.Errorf("%s: %w", files[0].Name, expr.Missing(unseen[0], missingColumn(unseen[0], withFields(keys.Type(), impliedType(files[0]).Fields))))
}

// dottedNames lists a record's fields as a config would name them, down to a depth.
func dottedNames(t *avrotype.Type, depth int) (names []string) {
	for _, f := range t.Fields {
		inner := f.Type.WithoutNull()
		if inner.Kind != avrotype.Record || depth == 0 {
			names = append(names, f.Name)
			continue
		}
		for _, name := range dottedNames(inner, depth-1) {
			names = append(names, f.Name+"."+name)
		}
	}
	return names
}

func missingColumn(name string, row *avrotype.Type) error {
	const depth, listed = 3, 20
	known := dottedNames(row, depth)
	if near := suggest.Near(name, known); len(near) > 0 {
		return fmt.Errorf("there is no column %q; did you mean %s?", name, quoteAll(near, " or "))
	}
	more := ""
	if len(known) > listed {
		more = fmt.Sprintf(" and %d more", len(known)-listed)
		known = known[:listed]
	}
	return fmt.Errorf("there is no column %q; the columns are %s%s", name, quoteAll(known, ", "), more)
}

func withHint(err error, hint string) error {
	if hint == "" {
		return err
	}
	return fmt.Errorf("%w; %s", err, hint)
}

func quoteAll(names []string, between string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = fmt.Sprintf("%.60q", name)
	}
	return strings.Join(quoted, between)
}
