package inspect

import (
	"bytes"
	"fmt"
	"io"
	"time"

	"github.com/streamenc/streamenc/config"
	"github.com/streamenc/streamenc/encoder"
)

// sampleSealing seals nearly all of a sample, in enough files for their indexes to be merged.
var sampleSealing = encoder.Sealing{FileRows: 1024}

// footprint is the bytes that logs in files take in each place.
type footprint struct{ memory, redis, disk, store float64 }

func (f footprint) String() string {
	return fmt.Sprintf("about %s in memory, %s in Redis, %s on disk and %s in the store", sizeOf(f.memory), sizeOf(f.redis), sizeOf(f.disk), sizeOf(f.store))
}

// fileCosts is a footprint with no streamed labels, and with one for every event.
type fileCosts struct{ bare, labelled footprint }

func (c fileCosts) withLabels(share float64) footprint {
	f := c.bare
	f.memory += share * max(0, c.labelled.memory-c.bare.memory)
	f.redis += share * max(0, c.labelled.redis-c.bare.redis)
	return f
}

// inFiles sizes the logs at a rate by sealing samples. Unsealed is their size with no files.
func (s sampler) inFiles(rate float64, state config.State, unsealed float64) (fileCosts, error) {
	// A checkpoint's segments add up to about twice the state that they describe.
	const redisCopies = 2
	newest, err := s.newestRows(state.Sealing())
	if err != nil {
		return fileCosts{}, err
	}
	if unsealed <= newest {
		all := footprint{memory: unsealed, redis: redisCopies * unsealed}
		return fileCosts{all, all}, nil
	}
	scale := s.scale(rate) * (1 - newest/unsealed)

	varied := s.full(noLabels)
	varied.distinct = true
	// Times then take as many bits as they will at that rate.
	varied.tick = max(time.Duration(s.scale(rate))*time.Microsecond, time.Microsecond)
	files, err := s.seal(varied)
	if err != nil {
		return fileCosts{}, err
	}
	disk := files.peak * scale
	awaitingDeletion := files.writtenPerEvent * rate * time.Duration(state.Grace).Seconds()

	var costs fileCosts
	for labels, into := range map[labelling]*footprint{noLabels: &costs.bare, labelsMidway: &costs.labelled} {
		whole, err := s.seal(s.full(labels))
		if err != nil {
			return fileCosts{}, err
		}
		half, err := s.seal(s.full(labels).halved())
		if err != nil {
			return fileCosts{}, err
		}
		*into = footprint{
			memory: newest + 2*max(0, whole.memory-half.memory)*scale,
			redis:  redisCopies * (newest + 2*max(0, whole.segment-half.segment)*scale),
			disk:   disk,
			store:  disk + awaitingDeletion,
		}
	}
	return costs, nil
}

// newestRows is the most memory that the rows not yet sealed can take.
func (s sampler) newestRows(sealing encoder.Sealing) (float64, error) {
	// So close together, the events are all still in every log at the end.
	events := stream{events: sampleHeld, gap: time.Microsecond, labels: noLabels}
	held, err := s.growth(events)
	return held / sampleHeld * float64(sealing.KeepRows+sealing.FileRows), err
}

// sealedSample is what a stream took once its oldest events were being let go.
type sealedSample struct {
	// memory and segment, the size of a full checkpoint, are means.
	memory, segment float64
	// peak is the most that the files took, with those that a merge was writing.
	peak            float64
	writtenPerEvent float64
}

func (s sampler) seal(events stream) (sealedSample, error) {
	// The sizes rise and fall with each seal and merge, so they are taken many times.
	const looks = 50
	enc, err := encoder.New(s.spec)
	if err != nil {
		return sealedSample{}, err
	}
	files := &sampleFiles{contents: map[string][]byte{}}
	enc.UseFiles(files)
	if err := enc.StartSealing(sampleSealing); err != nil {
		return sealedSample{}, err
	}
	var sample sealedSample
	settled := events.events / 2
	err = s.feed(enc, events, func(event int) {
		if event < settled || event%(settled/looks) != 0 {
			return
		}
		size, _ := enc.NextSegment(true).WriteTo(io.Discard) // it takes every write
		sample.segment += float64(size) / looks
		sample.memory += float64(enc.Stats().Bytes) / looks
	})
	sample.peak = float64(files.peak)
	sample.writtenPerEvent = float64(files.written) / float64(events.events)
	return sample, err
}

// sampleFiles is an [encoder.Files] in memory that counts its bytes.
type sampleFiles struct {
	contents            map[string][]byte
	size, peak, written int64
}

func (f *sampleFiles) Create() (encoder.FileWriter, error) { return &sampleWriter{files: f}, nil }

func (f *sampleFiles) Read(file encoder.File, offset int64, into []byte, sound func() bool) error {
	if _, err := bytes.NewReader(f.contents[file.Name]).ReadAt(into, offset); err != nil || !sound() {
		return fmt.Errorf("the sample's file %s does not read back", file.Name)
	}
	return nil
}

func (f *sampleFiles) Release(file encoder.File) {
	f.size -= int64(len(f.contents[file.Name]))
	delete(f.contents, file.Name)
}

type sampleWriter struct {
	bytes.Buffer
	files *sampleFiles
}

func (w *sampleWriter) Commit(file encoder.File) error {
	f := w.files
	f.Release(file)
	f.contents[file.Name] = w.Bytes()
	f.written += file.Size
	f.size += file.Size
	// A merge commits its file before it releases those that it replaces.
	f.peak = max(f.peak, f.size)
	return nil
}

func (w *sampleWriter) Abort() {}
