package testbed

import (
	"context"
	"fmt"
	"net/http/httptest"
	"strings"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

// The one bucket of an [S3] server, and its region.
const (
	Bucket = "streamenc"
	Region = "us-east-1"
)

// S3 is an S3-compatible server that speaks plain HTTP and has an empty [Bucket].
// Its access key is [User], and the secret key [Password]. Always give a client
// those, or it may go and ask a cloud's metadata service for some.
type S3 struct {
	// Addr is its HOST:PORT.
	Addr string
	// Admin has every right.
	Admin *minio.Client
	// Server is the real server, or nil for the stand-in.
	Server *Server

	close func()
}

// StartS3 starts SeaweedFS, or else gofakes3 in this process. That one takes any keys.
func StartS3(realServer bool) (*S3, error) {
	if realServer {
		return startSeaweedFS()
	}
	fake := httptest.NewServer(gofakes3.New(s3mem.New()).Server())
	s := &S3{Addr: fake.Listener.Addr().String(), close: fake.Close}
	err := s.connect()
	if err == nil {
		err = s.makeBucket(context.Background())
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *S3) connect() (err error) {
	s.Admin, err = minio.New(s.Addr, &minio.Options{
		Creds:      credentials.NewStaticV4(s3Admin, adminPassword, ""),
		Region:     Region,
		MaxRetries: 1,
	})
	return err
}

// makeBucket makes the bucket if it is missing, and shows that it takes an object.
func (s *S3) makeBucket(ctx context.Context) error {
	exists, err := s.Admin.BucketExists(ctx, Bucket)
	if err == nil && !exists {
		err = s.Admin.MakeBucket(ctx, Bucket, minio.MakeBucketOptions{})
	}
	if err != nil {
		return fmt.Errorf("make the bucket: %w", err)
	}
	const probe = "probe"
	_, err = s.Admin.PutObject(ctx, Bucket, probe, strings.NewReader(probe), int64(len(probe)), minio.PutObjectOptions{})
	if err != nil {
		return fmt.Errorf("write to the bucket: %w", err)
	}
	return s.Admin.RemoveObject(ctx, Bucket, probe, minio.RemoveObjectOptions{})
}

// String names the program that serves.
func (s *S3) String() string {
	if s.Server != nil {
		return "SeaweedFS"
	}
	return "gofakes3"
}

// Close ends the server and deletes its data.
func (s *S3) Close() { s.close() }
