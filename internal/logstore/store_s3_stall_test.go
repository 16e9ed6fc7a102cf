package logstore_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/streamenc/streamenc/internal/logstore"
)

// slowDisk takes a second for each read.
type slowDisk struct{}

func (slowDisk) ReadAt(into []byte, _ int64) (int, error) {
	time.Sleep(time.Second)
	return len(into), nil
}

// sink stands in for a server, which takes a body and answers after a pause.
type sink struct{ pause time.Duration }

func (s sink) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	if _, err := io.Copy(io.Discard, r.Body); err != nil {
		return nil, err
	}
	select {
	case <-r.Context().Done():
		return nil, r.Context().Err()
	case <-time.After(s.pause):
		return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody, Request: r}, nil
	}
}

func TestAnUploadStallsOnASilentServerButNotOnASlowDisk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		put := func(server sink) error {
			client, err := minio.New("127.0.0.1:1", &minio.Options{
				Creds: credentials.NewStaticV4("user", "password", ""), Region: "here", Transport: server, MaxRetries: 1,
			})
			if err != nil {
				t.Fatal(err)
			}
			// Working out the checksum takes 32 reads of 32 KiB, before any byte is sent.
			content := io.NewSectionReader(slowDisk{}, 0, 1<<20)
			return logstore.NewBucket(client, "bucket", "", 15*time.Second).Put(t.Context(), "key", content)
		}
		if err := put(sink{pause: time.Second}); err != nil {
			t.Errorf("from a slow disk: %v", err)
		}
		if err := put(sink{pause: time.Minute}); err == nil || !strings.Contains(err.Error(), "silent for 15s") {
			t.Errorf("to a silent server: %v", err)
		}
	})
}
