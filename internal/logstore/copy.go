package logstore

import (
	"context"
	"io"
	"os"

	"github.com/streamenc/streamenc/encoder"
)

// Copy writes a whole file, waiting for the store as [Files.Read] does. If the
// content is not what the name says it fails, though w may have had it by then.
func (f *Files) Copy(ctx context.Context, w io.Writer, file encoder.File) error {
	f.mu.Lock()
	e, err := f.find(file)
	f.mu.Unlock()
	if err != nil {
		return err
	}
	local, localErr := f.openVerified(e)
	if localErr == nil {
		defer local.Close()
		return copyVerified(w, io.NewSectionReader(local, 0, file.Size), file)
	}
	remote := &remoteReader{ctx: ctx, files: f, entry: e, localErr: localErr}
	defer remote.hangUp()
	err = copyVerified(w, remote, file)
	if err == ErrDamaged { //nolint:errorlint // one that is wrapped has its place already
		return remote.from.explain(err)
	}
	return err
}

// openVerified opens a local copy for the caller alone, once all of it has been checked.
func (f *Files) openVerified(e *entry) (*os.File, error) {
	f.mu.Lock()
	version := e.version
	file, err := f.openLocal(e)
	f.mu.Unlock()
	if err == nil {
		err = verify(file, e.File)
	}
	if err != nil {
		file.Close()
		f.condemn(e, version, err)
		return nil, err
	}
	return file, nil
}

// remoteReader reads a file from start to end, and resumes where a connection broke.
type remoteReader struct {
	ctx      context.Context
	files    *Files
	entry    *entry
	localErr error

	offset int64
	// body is the rest of the file, or nil.
	body io.ReadCloser
	from source
}

func (r *remoteReader) Read(into []byte) (int, error) {
	into = into[:min(int64(len(into)), r.entry.Size-r.offset)]
	if len(into) == 0 {
		return 0, io.EOF
	}
	if r.body == nil || r.fill(into) != nil {
		err := r.files.fetch(r.ctx, r.entry, r.localErr, func(ctx context.Context, from source) error {
			body, err := from.open(ctx, r.offset, r.entry.Size-r.offset)
			if err != nil {
				return err
			}
			r.body = body
			r.from = from
			return r.fill(into)
		})
		if err != nil {
			return 0, err
		}
	}
	return len(into), nil
}

func (r *remoteReader) fill(into []byte) error {
	if _, err := io.ReadFull(r.body, into); err != nil {
		r.hangUp()
		return err
	}
	r.offset += int64(len(into))
	r.files.countFetch(r.from, int64(len(into)))
	return nil
}

func (r *remoteReader) hangUp() {
	if r.body != nil {
		r.body.Close()
		r.body = nil
	}
}
