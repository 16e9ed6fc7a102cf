package advice

import (
	"fmt"
	"slices"
	"strings"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/internal/finding"
	"github.com/streamenc/streamenc/internal/suggest"
)

// absentFields notes the fields that records of JSON have left out. Any record may
// leave out any field, but one that none has is misspelt. The zero value has seen none.
type absentFields struct {
	// list is shared by copies, so it is never changed.
	list *[]absentField
}

type absentField struct {
	topic string
	codec.Absence
}

func (a *absentFields) all() []absentField {
	if a.list == nil {
		return nil
	}
	return *a.list
}

// NoteAbsence takes in what a plan has found among some of a topic's records.
func (e *Evidence) NoteAbsence(topic string, absence codec.Absence) { e.absent.note(topic, absence) }

func (a *absentFields) note(topic string, absence codec.Absence) {
	list := slices.Clone(a.all())
	at := slices.IndexFunc(list, func(f absentField) bool { return f.topic == topic && f.Field == absence.Field })
	if at < 0 {
		list = append(list, absentField{topic, absence})
	} else {
		list[at].Records += absence.Records
		list[at].Found = list[at].Found || absence.Found
	}
	a.list = &list
}

func (a *absentFields) add(other absentFields) {
	for _, f := range other.all() {
		a.note(f.topic, f.Absence)
	}
}

func (a *absentFields) findings(least int) (found finding.List) {
	for _, f := range a.all() {
		if f.Found || f.Records < least {
			continue
		}
		names := suggest.Near(f.Field, f.Others)
		if len(names) == 0 {
			names = f.Others[:min(len(f.Others), 10)]
		}
		absent := finding.Finding{
			Kind: finding.AbsentField, Subject: f.topic + " " + f.Field, Count: int64(f.Records), Noun: "record",
			Problem: fmt.Sprintf("no record of topic %s has the field %s, so it is missing in all", f.topic, f.Field),
			Cure:    "correct its spelling or letter case in the config; or, if it is only rare, set kafka.on_missing_field: missing",
		}
		if len(names) > 0 {
			absent.Example = "one that has " + strings.Join(names, ", ")
		}
		found.Add(absent)
	}
	return found
}
