package seed

import (
	"context"
	"slices"
	"strings"

	"github.com/streamenc/streamenc/statestore"
)

// Kept returns one of the snapshots that a pipeline keeps in its store as a seed.
// Meta and files are as its record has them.
func Kept(address, digest string, meta []byte, files []statestore.File, source statestore.Source) *File {
	return &File{Path: address, Digest: digest, Source: source, snapshot: keptOutline{meta, files, source}}
}

type keptOutline struct {
	meta   []byte
	files  []statestore.File
	source statestore.Source
}

func (k keptOutline) Meta(int) ([]byte, error)    { return k.meta, nil }
func (k keptOutline) Files(int) []statestore.File { return k.files }

func (k keptOutline) CheckFiles(ctx context.Context, _ int) error {
	return k.source.Read(ctx, func(stream statestore.Stream) error { return stream.CheckFiles(ctx) })
}

// IsAmong reports whether a pipeline that has adopted seeds with these digests has had this one.
func (f *File) IsAmong(digests []string) bool {
	return slices.ContainsFunc(digests, func(digest string) bool {
		return digest == f.Digest || f.Series != "" && strings.HasSuffix(digest, f.Series)
	})
}
