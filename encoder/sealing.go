package encoder

import (
	"errors"
	"fmt"
	"slices"

	"github.com/streamenc/streamenc/encoder/internal/paged"
	"github.com/streamenc/streamenc/encoder/internal/sealed"
)

// Sealing says when rows move from memory to files. No value depends on it.
type Sealing struct {
	// KeepRows is how many of each log's newest rows stay in memory.
	KeepRows int64
	// FileRows is how many rows are sealed at a time. It is rounded up to a page of 512.
	FileRows int64
}

// DefaultSealing keeps about 20 MB of each log in memory, and writes files of about 1 MB.
var DefaultSealing = Sealing{KeepRows: 1 << 18, FileRows: 1 << 16}

// mostFileRows bounds the pause in which a file is written.
const mostFileRows = 1 << 24

// StartSealing makes the encoder keep the older rows of its logs in files: open
// events, windows, delayed labels and the ids for Dedupe. It seals what is due at
// once, and from then on a little with each event. It needs [Encoder.UseFiles].
func (e *Encoder) StartSealing(s Sealing) error {
	switch {
	case e.shelf.Store == nil:
		return errors.New("the encoder has nowhere to seal rows; call UseFiles first")
	case s.KeepRows < 0 || s.FileRows < 1 || s.FileRows > mostFileRows:
		return fmt.Errorf("KeepRows is %d and FileRows %d; the first must be 0 or more, and the second from 1 to %d", s.KeepRows, s.FileRows, mostFileRows)
	}
	s.FileRows = (s.FileRows + paged.PageRows - 1) / paged.PageRows * paged.PageRows
	e.sealer.Sealing = s
	e.sealer.catchUp()
	return e.settle()
}

// Unseal reads all sealed rows back into memory, and ends the sealing. The encoder
// then lists no files, and its next segment is full and has the format that it
// would have had without them.
func (e *Encoder) Unseal() error {
	e.sealer.Sealing = Sealing{}
	if e.sealer.stamp == 0 || e.Err() != nil {
		return e.Err()
	}
	for _, d := range e.dictionaries {
		// A collection under way would miss the rows that come back behind it.
		d.collecting = false
		d.stamps = newStamps()
	}
	e.watchMoves()
	for _, log := range e.sealer.logs {
		log.Unseal()
	}
	e.sealer.stamp = 0
	e.layout = e.newLayout()
	e.unwritten = true
	return e.settle()
}

// settle ends each call that changes the state. It returns the failure of any file that was used.
func (e *Encoder) settle() error {
	e.foresight.current = false
	if e.shelf.Err() == nil {
		return nil
	}
	e.broken = true
	return e.Err()
}

var errTooManyIDs = errors.New("it holds 4 billion ids in memory, which is the most that it can tell apart; seal them")

func (e *Encoder) checkRoom(ids *paged.Recent) {
	if ids.Full() {
		e.shelf.Fail(errTooManyIDs)
	}
}

// sealableLog is a log, with the name of its sealed part's section.
type sealableLog struct {
	paged.Sealable
	name string
	// source is set if the rows are its observations.
	source *source
}

func (e *Encoder) listLogs() []sealableLog {
	logs := []sealableLog{{&e.accepted, "accepted ids", nil}}
	for _, s := range e.sources {
		logs = append(logs, s.listLogs()...)
	}
	return logs
}

// sealer paces the work on files. That is done in small shares between rows, and not
// on a goroutine: the encoder needs no lock, and a simulation of it repeats exactly.
type sealer struct {
	// Sealing is zero while nothing is being sealed.
	Sealing
	encoder *Encoder
	logs    []sealableLog
	// stamp counts the files of rows that have been sealed, and so orders them.
	stamp int64
	// ticks is how many rows have been handled since the last share of work.
	ticks int64
}

// tick counts a row. It may seal others, so no slice of a log's row may be held across it.
func (s *sealer) tick() {
	if s.FileRows == 0 {
		return
	}
	s.ticks++
	// A share merges 512 ids of each level, so merges run at least 8 times as fast as ids come.
	if s.ticks >= min(64, s.FileRows/64) {
		s.work()
	}
}

func (s *sealer) options(log sealableLog) paged.Sealing {
	o := paged.Sealing{KeepRows: s.KeepRows, FileRows: s.FileRows, Stamp: s.encoder.nextStamp}
	if log.source != nil {
		o.Leaving = log.source.stampLeaving
	}
	return o
}

func (s *sealer) work() {
	s.ticks = 0
	for _, log := range s.logs {
		if s.encoder.shelf.Err() == nil {
			log.Work(s.options(log))
		}
	}
}

func (s *sealer) catchUp() {
	behind := func(log sealableLog) bool { return log.Behind(s.options(log)) }
	for s.FileRows > 0 && s.encoder.shelf.Err() == nil && slices.ContainsFunc(s.logs, behind) {
		s.work()
	}
}

// interrupt gives up the files that are half written.
func (s *sealer) interrupt() {
	for _, log := range s.logs {
		if ids, ok := log.Sealable.(*paged.Recent); ok {
			ids.StopMerging()
		}
	}
}

// files visits those of every log.
func (s *sealer) files(yield func(sealed.Ref) bool) {
	for _, log := range s.logs {
		for _, file := range log.Files() {
			if !yield(file.Ref) {
				return
			}
		}
	}
}

// advanceStamp is called for each new file of rows. The first gives the state its sealed sections.
func (e *Encoder) advanceStamp() int64 {
	e.sealer.stamp++
	if e.sealer.stamp == 1 {
		e.layout = e.newLayout()
	}
	return e.sealer.stamp
}
