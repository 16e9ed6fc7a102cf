package table

import (
	"context"
	"os"
)

// Reopen opens the path that the input came from once more, for other fields.
// Unlike [Open] it can do so for a pipe, of which the input has a copy.
func (in *Input) Reopen(ctx context.Context, path string, options Options) (*Input, error) {
	options.Format = in.options.Format
	options.CSV = in.options.CSV
	if in.spool == nil {
		return Open(ctx, path, options)
	}
	copied, err := os.Open(in.spool.Name())
	if err != nil {
		return nil, err
	}
	defer copied.Close()
	options.Stdin = copied
	if options.Format == (Format{}) {
		options.Format = formatOf(path)
	}
	return Open(ctx, Stdio, options)
}
