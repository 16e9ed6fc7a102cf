package logstore_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/streamenc/streamenc/internal/logstore"
	"github.com/streamenc/streamenc/internal/testbed"
)

func bucketAt(t *testing.T, addr string, stallLimit time.Duration) *logstore.Bucket {
	client, err := minio.New(addr, &minio.Options{
		Creds: credentials.NewStaticV4(testbed.User, testbed.Password, ""), Region: testbed.Region, MaxRetries: 1,
	})
	must(t, err)
	return logstore.NewBucket(client, testbed.Bucket, "team/a", stallLimit)
}

func get(ctx context.Context, store logstore.Store, key string, offset, length int64) ([]byte, error) {
	body, err := store.Get(ctx, key, offset, length)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(body)
}

func TestEveryStoreKeepsTheContract(t *testing.T) {
	server, err := testbed.StartS3(testbed.Real())
	must(t, err)
	defer server.Close()
	for name, store := range map[string]logstore.Store{
		"memory": logstore.NewMemory(),
		"folder": logstore.NewFolder(filepath.Join(t.TempDir(), "not", "yet")),
		"bucket": bucketAt(t, server.Addr, time.Minute),
	} {
		t.Run(name, func(t *testing.T) {
			t.Run("list", func(t *testing.T) { checkListing(t, store) })
			t.Run("get", func(t *testing.T) { checkRanges(t, store) })
			t.Run("failed calls", func(t *testing.T) { checkFailedCalls(t, store) })
			t.Run("probe", func(t *testing.T) {
				shard := logstore.Shard{Store: store, Pipeline: "probed"}
				must(t, shard.Probe(t.Context()))
				if count, size, err := shard.Usage(t.Context()); count != 0 || size != 0 || err != nil {
					t.Errorf("a probe leaves %d objects of %d bytes: %v", count, size, err)
				}
			})
		})
	}
}

func checkListing(t *testing.T, store logstore.Store) {
	want := func(want ...logstore.Object) {
		t.Helper()
		got, err := store.List(t.Context(), "p/1/")
		must(t, err)
		slices.SortFunc(got, func(a, b logstore.Object) int { return strings.Compare(a.Key, b.Key) })
		if !slices.Equal(got, want) {
			t.Fatalf("listed %v, want %v", got, want)
		}
	}
	want()
	for key, content := range map[string]string{"p/1/a": "a", "p/1/b": "bb", "p/1/deeper/c": "c", "p/10/d": "d", "p/e": "e"} {
		must(t, store.Put(t.Context(), key, section([]byte(content))))
	}
	want(logstore.Object{Key: "p/1/a", Size: 1}, logstore.Object{Key: "p/1/b", Size: 2})
	must(t, store.Put(t.Context(), "p/1/b", section([]byte("again"))))
	for range 2 {
		must(t, store.Delete(t.Context(), "p/1/a"))
	}
	want(logstore.Object{Key: "p/1/b", Size: 5})
	must(t, store.Put(t.Context(), "p/1/empty", section(nil)))
	want(logstore.Object{Key: "p/1/b", Size: 5}, logstore.Object{Key: "p/1/empty"})
}

func checkRanges(t *testing.T, store logstore.Store) {
	content := samples(1)[0].content
	must(t, store.Put(t.Context(), "r/file", section(content)))
	for _, r := range [][2]int64{{0, fileSize}, {0, 1}, {fileSize - 1, 1}, {17, 300}} {
		got, err := get(t.Context(), store, "r/file", r[0], r[1])
		if err != nil || !bytes.Equal(got, content[r[0]:r[0]+r[1]]) {
			t.Errorf("%d bytes at %d: got %d, or other ones: %v", r[1], r[0], len(got), err)
		}
	}
	for _, r := range [][2]int64{{0, fileSize + 1}, {fileSize - 1, 2}, {fileSize, 1}, {2 * fileSize, 5}} {
		_, err := get(t.Context(), store, "r/file", r[0], r[1])
		wantError(t, err, logstore.ErrDamaged)
	}
	_, err := get(t.Context(), store, "r/other", 0, 1)
	wantError(t, err, logstore.ErrMissing)
}

// checkFailedCalls shows that a failure never passes for an answer.
func checkFailedCalls(t *testing.T, store logstore.Store) {
	short := io.NewSectionReader(strings.NewReader("short"), 0, 10)
	wantError(t, store.Put(t.Context(), "f/short", short), nil)
	if left, err := store.List(t.Context(), "f/"); len(left) > 0 || err != nil {
		t.Errorf("a failed upload leaves %v: %v", left, err)
	}
	must(t, store.Put(t.Context(), "f/kept", section([]byte("kept"))))
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, listErr := store.List(ended, "f/")
	_, getErr := get(ended, store, "f/kept", 0, 1)
	for _, err := range []error{listErr, getErr, store.Put(ended, "f/new", section([]byte("new"))), store.Delete(ended, "f/kept")} {
		wantError(t, err, context.Canceled)
	}
}

func TestABucketListsMoreThanOnePage(t *testing.T) {
	server, err := testbed.StartS3(false)
	must(t, err)
	defer server.Close()
	shard := logstore.Shard{Store: bucketAt(t, server.Addr, time.Minute), Pipeline: "p"}
	const objects = 1001
	for i := range objects {
		must(t, shard.Store.Put(t.Context(), fmt.Sprint("p/0/", i), section([]byte("ab"))))
	}
	if count, size, err := shard.Usage(t.Context()); count != objects || size != 2*objects || err != nil {
		t.Errorf("%d objects of %d bytes: %v", count, size, err)
	}
}

func TestAFolderThatHasGoneIsNotTakenForEmpty(t *testing.T) {
	path := filepath.Join(t.TempDir(), "mounted")
	store := logstore.NewFolder(path)
	must(t, store.Put(t.Context(), "p/a", section([]byte("a"))))
	must(t, os.Rename(path, path+".away"))
	_, listErr := store.List(t.Context(), "p/")
	_, getErr := get(t.Context(), store, "p/a", 0, 1)
	for _, err := range []error{listErr, getErr, store.Put(t.Context(), "p/b", section([]byte("b")))} {
		if wantError(t, err, nil, path, "mount it"); logstore.IsFinal(err) {
			t.Errorf("it may come back, but this is final: %v", err)
		}
	}
	must(t, os.Rename(path+".away", path))
	_, err := get(t.Context(), store, "p/a", 0, 1)
	must(t, err)
}

func TestABucketsFaultsAreWorthAnotherAttempt(t *testing.T) {
	stall := func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}
	begin := func(w http.ResponseWriter, length, sent int) {
		w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
		w.Header().Set("Content-Length", fmt.Sprint(length))
		_, _ = w.Write(make([]byte, sent))
		w.(http.Flusher).Flush()
	}
	for _, fault := range []struct {
		name, want string
		stallLimit time.Duration
		// everyCall is false if only a read can meet it.
		everyCall bool
		serve     http.HandlerFunc
	}{
		{"silent", "silent for 20ms", 20 * time.Millisecond, true, stall},
		{"unavailable", "", time.Minute, true, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }},
		{"stalls amid a body", "silent for 50ms", 50 * time.Millisecond, false, func(w http.ResponseWriter, r *http.Request) { begin(w, 10, 5); stall(w, r) }},
		{"hangs up amid a body", "EOF", time.Minute, false, func(w http.ResponseWriter, _ *http.Request) { begin(w, 10, 5) }},
		{"ignores the range", "ignores the range", time.Minute, false, func(w http.ResponseWriter, _ *http.Request) { begin(w, 99, 99) }},
	} {
		t.Run(fault.name, func(t *testing.T) {
			server := httptest.NewServer(fault.serve)
			defer server.Close()
			store := bucketAt(t, server.Listener.Addr().String(), fault.stallLimit)
			_, err := get(t.Context(), store, "p/a", 20, 10)
			errs := []error{err}
			if fault.everyCall {
				_, err := store.List(t.Context(), "p/")
				errs = append(errs, err, store.Put(t.Context(), "p/a", section([]byte("a"))), store.Delete(t.Context(), "p/a"))
			}
			for _, err := range errs {
				if wantError(t, err, nil, fault.want); logstore.IsFinal(err) {
					t.Errorf("this is final: %v", err)
				}
			}
		})
	}
}
