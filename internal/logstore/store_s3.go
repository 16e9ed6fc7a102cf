package logstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
)

// Bucket is a [Store] on a server that speaks S3.
type Bucket struct {
	client *minio.Client
	name   string
	// prefix is empty, or ends in a slash.
	prefix     string
	stallLimit time.Duration
}

// NewBucket returns the store under a prefix, which may be empty. A call fails
// once it has made no progress for stallLimit. One that is slow may take any time.
func NewBucket(client *minio.Client, name, prefix string, stallLimit time.Duration) *Bucket {
	if prefix != "" {
		prefix += "/"
	}
	return &Bucket{client: client, name: name, prefix: prefix, stallLimit: stallLimit}
}

func (b *Bucket) String() string { return strings.TrimSuffix("s3://"+b.name+"/"+b.prefix, "/") }

// Put implements [Store]. It is one request, so a crash leaves no parts to pay for.
func (b *Bucket) Put(ctx context.Context, key string, content *io.SectionReader) error {
	call := b.begin(ctx)
	defer call.end()
	body := io.NewSectionReader(upload{call, content}, 0, content.Size())
	_, err := b.client.PutObject(call.ctx, b.name, b.prefix+key, body, content.Size(), minio.PutObjectOptions{
		DisableMultipart: true,
		// The server checks the MD5. Not every server can read a body that is signed in chunks.
		SendContentMd5:       true,
		DisableContentSha256: true,
	})
	return call.explain(err)
}

// Get implements [Store].
func (b *Bucket) Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	var options minio.GetObjectOptions
	if err := options.SetRange(offset, offset+length-1); err != nil {
		return nil, err
	}
	call := b.begin(ctx)
	body, info, _, err := minio.Core{Client: b.client}.GetObject(call.ctx, b.name, b.prefix+key, options)
	if err == nil && (info.Size == length || info.Size < 0) {
		return download{call, body}, nil
	}
	defer call.end()
	if err == nil {
		body.Close()
	}
	switch code := minio.ToErrorResponse(err).Code; {
	case code == minio.NoSuchKey:
		return nil, ErrMissing
	case code == minio.InvalidRange, err == nil && info.Size < length:
		return nil, ErrDamaged
	case err == nil:
		return nil, errors.New("the server ignores the range of a request")
	}
	return nil, call.explain(err)
}

// List implements [Store].
func (b *Bucket) List(ctx context.Context, prefix string) ([]Object, error) {
	call := b.begin(ctx)
	defer call.end()
	var objects []Object
	for object := range b.client.ListObjectsIter(call.ctx, b.name, minio.ListObjectsOptions{Prefix: b.prefix + prefix}) {
		if object.Err != nil {
			return nil, call.explain(object.Err)
		}
		call.progressed()
		if !strings.HasSuffix(object.Key, "/") {
			objects = append(objects, Object{Key: strings.TrimPrefix(object.Key, b.prefix), Size: object.Size})
		}
	}
	// The client ends a cancelled listing as if it were complete.
	if err := call.ctx.Err(); err != nil {
		return nil, call.explain(err)
	}
	return objects, nil
}

// Delete implements [Store].
func (b *Bucket) Delete(ctx context.Context, key string) error {
	call := b.begin(ctx)
	defer call.end()
	err := b.client.RemoveObject(call.ctx, b.name, b.prefix+key, minio.RemoveObjectOptions{})
	if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
		return nil
	}
	return call.explain(err)
}

// call is a request that is cancelled if it stalls.
type call struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	timer  *time.Timer
	limit  time.Duration
}

func (b *Bucket) begin(ctx context.Context) *call {
	c := &call{limit: b.stallLimit}
	c.ctx, c.cancel = context.WithCancelCause(ctx)
	c.timer = time.AfterFunc(c.limit, func() { c.cancel(fmt.Errorf("the server was silent for %s", c.limit)) })
	return c
}

func (c *call) progressed() { c.timer.Reset(c.limit) }

func (c *call) end() {
	c.timer.Stop()
	c.cancel(nil)
}

// explain replaces the error of a cancelled call with the reason.
func (c *call) explain(err error) error {
	if err != nil && c.ctx.Err() != nil {
		return context.Cause(c.ctx)
	}
	return err
}

// upload counts each read as progress. The client reads all of a body for its
// checksum before it sends any, which for a large file can outlast the stall limit.
type upload struct {
	call    *call
	content io.ReaderAt
}

func (u upload) ReadAt(into []byte, offset int64) (int, error) {
	defer u.call.progressed()
	return u.content.ReadAt(into, offset)
}

type download struct {
	call *call
	body io.ReadCloser
}

func (d download) Read(into []byte) (int, error) {
	// The time between reads is not the server's.
	d.call.progressed()
	defer d.call.timer.Stop()
	n, err := d.body.Read(into)
	return n, d.call.explain(err)
}

func (d download) Close() error {
	defer d.call.end()
	return d.body.Close()
}
