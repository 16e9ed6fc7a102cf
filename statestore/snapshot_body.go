package statestore

import (
	"bytes"
	"context"
	"io"
)

// WriteBody writes one checkpoint as a snapshot that neither lists nor holds its
// files. It is for a caller that keeps them, and their list, elsewhere. After an
// error, the stream has part of a snapshot.
func WriteBody(ctx context.Context, to io.Writer, checkpoint Source) error {
	return StreamSnapshot(ctx, to, []Source{withoutFiles{checkpoint}})
}

type withoutFiles struct{ Source }

func (s withoutFiles) Read(ctx context.Context, use func(Stream) error) error {
	return s.Source.Read(ctx, func(stream Stream) error {
		stream.Files = nil
		return use(stream)
	})
}

// ReadBody is a [Source]'s Read for what [WriteBody] wrote. It goes through the body
// once, from start to end, however much of it use takes.
func ReadBody(ctx context.Context, body *io.SectionReader, use func(Stream) error) error {
	r := newSnapshotReader(body, body.Size())
	shards, err := r.header()
	if err != nil {
		return err
	}
	if shards != 1 {
		return errSnapshotDamaged
	}
	var useErr error
	if err := r.streamShard(ctx, nil, func(stream Stream) { useErr = use(stream) }); err != nil {
		return err
	}
	claimed, err := r.trailer()
	if err != nil {
		return err
	}
	if !bytes.Equal(claimed, r.digest.Sum(nil)) {
		return errSnapshotDamaged
	}
	return useErr
}
