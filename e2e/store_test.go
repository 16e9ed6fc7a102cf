package e2e

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/minio/minio-go/v7"

	"github.com/streamenc/streamenc/internal/testbed"
)

// inFolder is the part of a config that seals each page as soon as it is full.
// inBucket adds the keys, without which the binary would look for a cloud's.
const (
	inFolder = `
state:
  dir: ${DISK}
  store: ${STORE}
  keep_rows: 0
  file_rows: 512
  grace: ${GRACE:-1h}
`
	inBucket = inFolder + `  endpoint: http://${S3}
  region: ` + testbed.Region + `
  access_key: ` + testbed.User + `
  secret_key: ${SECRET_KEY}
`
)

// pageRows is how many rows the configs above seal at a time.
const pageRows = 512

// sharedS3 is started by the first test that needs it. None may break it, but each may put a proxy in front.
var sharedS3 struct {
	once   sync.Once
	server *testbed.S3
	err    error
}

// place is a store or a disk, as seen by someone who tampers with it.
type place interface {
	// Sizes has each file's size, by its key or path. It leaves out empty files, such as locks and claims.
	Sizes() map[string]int64
	// Damage changes every byte of a file, and Remove deletes it. Either lets it be gone already.
	Damage(key string)
	Remove(key string)
}

// UseBucket gives the scene an empty disk and a prefix in a bucket. It returns the config for them.
func (s *scene) UseBucket() string {
	s.t.Helper()
	sharedS3.once.Do(func() { sharedS3.server, sharedS3.err = testbed.StartS3(testbed.Real()) })
	s.Must(sharedS3.err)
	s.S3 = sharedS3.server
	s.Store = bucket{s, s.Name + "/"}
	s.Env["STORE"] = "s3://" + testbed.Bucket + "/" + s.Name
	s.Env["S3"] = s.S3.Addr
	s.Env["SECRET_KEY"] = testbed.Password
	s.NewDisk()
	return inBucket
}

// UseFolder gives the scene an empty disk and a shared folder. It returns the config for them.
func (s *scene) UseFolder() string {
	s.t.Helper()
	store := folder{s, s.t.TempDir()}
	s.Store = store
	s.Env["STORE"] = store.path
	s.NewDisk()
	return inFolder
}

// NewDisk gives an empty state.dir to the instances that are started from now on.
func (s *scene) NewDisk() folder {
	disk := folder{s, filepath.Join(s.Dir, "disk-"+rand.Text()[:6])}
	s.Env["DISK"] = disk.path
	return disk
}

func invert(data []byte) []byte {
	for i := range data {
		data[i] = ^data[i]
	}
	return data
}

// each visits every file that a place has, in order.
func each(p place, visit func(key string)) {
	for _, key := range slices.Sorted(maps.Keys(p.Sizes())) {
		visit(key)
	}
}

func totalSize(p place) (total int64) {
	for _, size := range p.Sizes() {
		total += size
	}
	return total
}

type bucket struct {
	*scene
	prefix string
}

func (b bucket) Sizes() map[string]int64 {
	sizes := map[string]int64{}
	for object := range b.S3.Admin.ListObjects(b.Context(), testbed.Bucket, minio.ListObjectsOptions{Prefix: b.prefix, Recursive: true}) {
		b.Must(object.Err)
		if object.Size > 0 {
			sizes[object.Key] = object.Size
		}
	}
	return sizes
}

func (b bucket) Damage(key string) {
	object, err := b.S3.Admin.GetObject(b.Context(), testbed.Bucket, key, minio.GetObjectOptions{})
	b.Must(err)
	defer object.Close()
	data, err := io.ReadAll(object)
	if minio.ToErrorResponse(err).Code == minio.NoSuchKey {
		return
	}
	b.Must(err)
	_, err = b.S3.Admin.PutObject(b.Context(), testbed.Bucket, key, bytes.NewReader(invert(data)), int64(len(data)), minio.PutObjectOptions{})
	b.Must(err)
}

func (b bucket) Remove(key string) {
	b.Must(b.S3.Admin.RemoveObject(b.Context(), testbed.Bucket, key, minio.RemoveObjectOptions{}))
}

type folder struct {
	*scene
	path string
}

// mustUnlessGone allows for a running instance, which deletes files as it goes.
func (f folder) mustUnlessGone(err error) {
	if !errors.Is(err, fs.ErrNotExist) {
		f.Must(err)
	}
}

func (f folder) Sizes() map[string]int64 {
	sizes := map[string]int64{}
	f.Must(filepath.WalkDir(f.path, func(path string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		f.mustUnlessGone(err)
		if err == nil && info.Mode().IsRegular() && info.Size() > 0 {
			sizes[path] = info.Size()
		}
		return nil
	}))
	return sizes
}

// Damage writes in place, so that it reaches an instance that has the file open.
func (f folder) Damage(path string) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		f.mustUnlessGone(err)
		return
	}
	defer file.Close()
	data, err := io.ReadAll(file)
	f.Must(err)
	_, err = file.WriteAt(invert(data), 0)
	f.Must(err)
}

func (f folder) Remove(path string) { f.mustUnlessGone(os.Remove(path)) }

// Lose takes the whole folder away at one stroke.
func (f folder) Lose() {
	lost := f.path + "-lost"
	f.mustUnlessGone(os.Rename(f.path, lost))
	// An instance may just be making a file there. The test's folder goes at the end anyway.
	if os.RemoveAll(lost) != nil {
		f.Must(os.RemoveAll(lost))
	}
}
