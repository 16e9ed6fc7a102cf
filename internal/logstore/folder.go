package logstore

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/internal/outfile"
)

var (
	contentName = regexp.MustCompile(`^[0-9a-f]{32}$`)
	// cacheName is strict, since what it matches may be deleted.
	cacheName = regexp.MustCompile(`^cache-[A-Z2-7]{26,}$`)
)

// folder is the local folder of one [Files]: a temporary one, or
// DIR/PIPELINE/SHARD/cache-RANDOM. A cache is locked for as long as it is in use,
// so instances that share DIR each have their own, and a dead one's is inherited.
type folder struct {
	// parent holds a shard's caches. It is empty for a temporary folder.
	parent string
	// root is nil while there is no folder.
	root *os.Root
	lock *os.File
	// used is the size of all that is in it.
	used int64
	disk *Disk
	// leftovers has the sizes of an earlier run's files that nothing has claimed yet.
	leftovers map[string]int64
}

func newFolder(options Options) folder {
	if options.Dir == "" {
		return folder{disk: options.Disk}
	}
	return folder{disk: options.Disk, parent: filepath.Join(options.Dir, options.Shard.Pipeline, strconv.Itoa(options.Shard.Number))}
}

func (d *folder) isTemporary() bool { return d.parent == "" }

func (d *folder) grow(bytes int64) {
	d.used += bytes
	d.disk.used.Add(bytes)
}

// place names the folder in messages.
func (d *folder) place() string {
	if d.isTemporary() {
		return "TMPDIR (" + os.TempDir() + ")"
	}
	return "state.dir (" + d.parent + ")"
}

func (d *folder) acquire() error {
	if d.isTemporary() {
		return d.acquireTemporary()
	}
	if err := d.acquireCache(); err != nil {
		d.release()
		return fmt.Errorf("cannot use %s: %w; give a local folder that this user can write", d.place(), err)
	}
	return nil
}

func (d *folder) acquireTemporary() error {
	path, err := outfile.ScratchFolder()
	if err != nil {
		return fmt.Errorf("spill the state to disk: %w", err)
	}
	d.root, err = os.OpenRoot(path)
	return err
}

func (d *folder) acquireCache() error {
	if err := os.MkdirAll(d.parent, 0o700); err != nil {
		return err
	}
	// Without this, another instance could inherit a new cache before its maker has locked it.
	turn, err := lockFolder(d.parent, true)
	if err != nil {
		return err
	}
	defer turn.Close()
	d.lock = keepFullest(idleCaches(d.parent))
	if d.lock == nil {
		path := filepath.Join(d.parent, "cache-"+rand.Text())
		if err := os.Mkdir(path, 0o700); err != nil {
			return err
		}
		d.lock, err = lockFolder(path, false)
		if err != nil {
			return err
		}
	}
	d.root, err = os.OpenRoot(d.lock.Name())
	if err != nil {
		return err
	}
	return d.findLeftovers()
}

// idleCaches locks and returns those of a shard's caches that no one is using.
func idleCaches(parent string) []*os.File {
	entries, _ := os.ReadDir(parent) // what cannot be read is not inherited
	var locks []*os.File
	for _, entry := range entries {
		if !cacheName.MatchString(entry.Name()) {
			continue
		}
		if lock, err := lockFolder(filepath.Join(parent, entry.Name()), false); err == nil {
			locks = append(locks, lock)
		}
	}
	return locks
}

// keepFullest removes all caches but the one with the most files.
func keepFullest(caches []*os.File) *os.File {
	var fullest *os.File
	most := -1
	for _, cache := range caches {
		names, _ := cache.Readdirnames(0)
		if len(names) > most {
			fullest = cache
			most = len(names)
		}
	}
	for _, cache := range caches {
		if cache != fullest {
			removeCache(cache)
		}
	}
	return fullest
}

func removeCache(lock *os.File) {
	_ = os.RemoveAll(lock.Name()) // the next to lock it tries again
	lock.Close()
}

func (d *folder) findLeftovers() error {
	entries, err := fs.ReadDir(d.root.FS(), ".")
	d.leftovers = map[string]int64{}
	for _, entry := range entries {
		info, err := entry.Info()
		if err != nil || !contentName.MatchString(entry.Name()) {
			_ = d.root.Remove(entry.Name()) // it was never finished
			continue
		}
		d.leftovers[entry.Name()] = info.Size()
		d.grow(info.Size())
	}
	return err
}

// claim reports whether an earlier run has left the file. Its content is checked as it is read.
func (d *folder) claim(file encoder.File) bool {
	size, left := d.leftovers[file.Name]
	delete(d.leftovers, file.Name)
	if left && size != file.Size {
		d.remove(encoder.File{Name: file.Name, Size: size})
		return false
	}
	return left
}

// clearLeftovers reports whether there were any.
func (d *folder) clearLeftovers() bool {
	found := len(d.leftovers) > 0
	for name, size := range d.leftovers {
		d.remove(encoder.File{Name: name, Size: size})
	}
	d.leftovers = nil
	return found
}

// clearIdleCaches removes what shards of this pipeline left when they moved away,
// and reports whether there was any.
func (d *folder) clearIdleCaches() bool {
	if d.isTemporary() {
		return false
	}
	pipeline := filepath.Dir(d.parent)
	shards, _ := os.ReadDir(pipeline)
	cleared := false
	for _, shard := range shards {
		turn, err := lockFolder(filepath.Join(pipeline, shard.Name()), false)
		if err != nil {
			continue
		}
		for _, cache := range idleCaches(turn.Name()) {
			removeCache(cache)
			_, err := os.Stat(cache.Name())
			cleared = cleared || err != nil
		}
		turn.Close()
	}
	return cleared
}

func (d *folder) remove(file encoder.File) {
	_ = d.root.Remove(file.Name) // if it is still there, it is the next run's leftover
	d.grow(-file.Size)
}

func (d *folder) release() {
	if d.root != nil {
		d.root.Close()
		if d.isTemporary() {
			outfile.DiscardFolder(d.root.Name())
		}
	}
	if d.lock != nil {
		d.lock.Close()
	}
	d.grow(-d.used)
	*d = folder{disk: d.disk, parent: d.parent}
}
