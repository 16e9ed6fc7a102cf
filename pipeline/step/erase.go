package step

import (
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/journal"
)

// Erasing is a request whose categories are being looked for, between a machine's steps.
// A machine has one at a time, which must end with [Machine.Erase] or Stop before the next setup.
type Erasing struct {
	request journal.Erasure
	search  *encoder.Search
}

// BeginErasing changes nothing that a step or a lookup can see.
func (m *Machine) BeginErasing(request *journal.Erasure) *Erasing {
	var erasures []encoder.Erasure
	for _, f := range request.Fields {
		x := encoder.Erasure{Field: f.Name, Values: f.Values(), Which: request.Finder(f)}
		if !m.FollowsJournal() {
			x.Spec = &m.setup.Spec
		}
		erasures = append(erasures, x)
	}
	return &Erasing{request: *request, search: m.encoder.Search(erasures...)}
}

// Advance is [encoder.Search.Advance].
func (x *Erasing) Advance(rows int) (done bool) { return x.search.Advance(rows) }

// Stop gives the request up.
func (x *Erasing) Stop() { x.search.Stop() }

// HasReleased reports whether every record before each source's end has been rejected or given to the encoder.
func (m *Machine) HasReleased(ends []int64) bool {
	for source, end := range ends {
		if m.read[source] < end {
			return false
		}
	}
	for mark := range m.merge.All {
		if mark.Offset < ends[mark.Source] {
			return false
		}
	}
	return true
}

// Erase takes a step that does nothing else, at wall time now, and returns its entry.
func (m *Machine) Erase(x *Erasing, now int64) *journal.Entry {
	found := m.erase(x)
	done := x.request
	done.Fields = slices.Clone(done.Fields)
	for i := range done.Fields {
		done.Fields[i].Categories = found.Categories[i]
	}
	e := &journal.Entry{Number: m.number + 1, Now: now, Clock: m.Clock(), Read: m.Read(), Erasure: &done}
	m.advanceTo(e)
	return e
}

func (m *Machine) erase(x *Erasing) encoder.Erased {
	// Lookups wait only for the change, and not for the search.
	x.search.Found()
	m.Guard.Lock()
	defer m.Guard.Unlock()
	found := x.search.Erase()
	if texts := slices.DeleteFunc(slices.Clone(found.Texts), isInRecordsByChance); len(texts) > 0 {
		m.encoder.RewriteRefs(cutIfAnyOf(texts))
	}
	// Even if nothing was found, the segments so far may have a category that has been freed.
	m.extendsCheckpoint = false
	// The watch keeps examples for its warnings.
	m.installWatch()
	return found
}

// redoErasure takes an entry's erasure again, if it has one.
func (m *Machine) redoErasure(e *journal.Entry) {
	if e.Erasure != nil && !m.seedIsFromAfter(e) {
		m.erase(m.BeginErasing(e.Erasure))
	}
}

// seedIsFromAfter reports whether the machine began with a seed from history that the live
// run did not yet have at an entry, and that reaches past it. An erasure there would
// take what the seed has learned of the value since.
func (m *Machine) seedIsFromAfter(e *journal.Entry) bool {
	if m.FollowsJournal() || m.Override.SkipBefore == nil {
		return false
	}
	until := *m.Override.SkipBefore
	liveHadIt := m.setup.SkipLabels != nil && *m.setup.SkipLabels >= until
	return !liveHadIt && (e.Clock == nil || *e.Clock < until)
}

// isInRecordsByChance reports whether a text is so short that looking for it would cut the labels of everyone else.
func isInRecordsByChance(text string) bool { return len(text) < 4 }

// cutIfAnyOf returns what rewrites the record that a waiting label keeps for its dead letter.
// One with any of the texts among its bytes keeps only its place and its size.
func cutIfAnyOf(texts []string) func(ref []byte) []byte {
	var pairs []string
	for _, text := range texts {
		pairs = append(pairs, text, "")
	}
	remover := strings.NewReplacer(pairs...)
	has := func(data []byte) bool { return len(remover.Replace(string(data))) < len(data) }
	return func(ref []byte) []byte {
		r, err := parseRecord(ref)
		if err != nil || wasCut(r) {
			return nil
		}
		if !has(r.Key) && !has(r.Value) && !slices.ContainsFunc(r.Headers, func(h kgo.RecordHeader) bool { return has(h.Value) }) {
			return nil
		}
		r.Headers = []kgo.RecordHeader{{Key: TruncatedHeader, Value: strconv.AppendInt(nil, int64(len(r.Value)), 10)}}
		r.Key = nil
		r.Value = nil
		return appendRecord(nil, r)
	}
}

// wasCut reports whether an erasure has cut a label's record. Any other that waits has a value.
func wasCut(label *kgo.Record) bool {
	return label.Value == nil && len(label.Headers) == 1 && label.Headers[0].Key == TruncatedHeader
}
