package encoder

import "github.com/streamenc/streamenc/encoder/internal/paged"

// The kinds that depend on the order of the observations in time. Those known at
// one instant are in order of value, unless the feature sees ties.
const (
	Last       Kind = "last"        // the newest value
	SinceLast  Kind = "since_last"  // seconds since the newest became known
	SinceFirst Kind = "since_first" // seconds since the oldest became known
	Streak     Kind = "streak"      // how many of the newest values in a row are above 0
)

// Each row here starts with the time at which a label became known.
const sequenceTimeAt = 0

func sequenceRows(width int) categoryRows { return categoryRows{paged.NewPackedRows(width)} }

var lastValuesType = &aggregateType{
	name: "last values", format: 2, ignoresWeights: true, keepsReplaced: true, newestOnly: true,
	create: func(t *table) aggregate { return &lastValues{sequenceRows(lastValueWidth), t.seesTies} },
}

// lastValues keeps each category's newest value.
type lastValues struct {
	categoryRows
	seesTies bool
}

const (
	lastValueAt    = 8
	lastValueWidth = 16
)

func (l *lastValues) learn(id uint32, known int64, value, _ float64) {
	if r := l.row(id); r != nil && !l.seesTies && r.Int(sequenceTimeAt) == known {
		value = max(value, r.Float(lastValueAt))
	}
	r := l.rows.Edit(int64(id))
	r.SetInt(sequenceTimeAt, known)
	r.SetFloat(lastValueAt, value)
}

func (l *lastValues) read(id uint32, _ int64, into *totals) {
	if r := l.row(id); r != nil {
		into.statistic = r.Float(lastValueAt)
	}
}

var (
	lastTimesType = &aggregateType{
		name: "last times", format: 2, ignoresWeights: true, keepsReplaced: true, newestOnly: true,
		create: func(*table) aggregate { return &knownTimes{categoryRows: sequenceRows(8)} },
	}
	firstTimesType = &aggregateType{
		name: "first times", format: 2, ignoresWeights: true, keepsReplaced: true,
		create: func(*table) aggregate { return &knownTimes{categoryRows: sequenceRows(8), keepsFirst: true} },
	}
)

// knownTimes keeps when each category's newest or oldest label became known.
type knownTimes struct {
	categoryRows
	keepsFirst bool
}

func (k *knownTimes) learn(id uint32, known int64, _, _ float64) {
	if !k.keepsFirst || k.row(id) == nil {
		k.rows.Edit(int64(id)).SetInt(sequenceTimeAt, known)
	}
}

func (k *knownTimes) read(id uint32, now int64, into *totals) {
	if r := k.row(id); r != nil {
		into.statistic = float64(now-r.Int(sequenceTimeAt)) / 1e6
	}
}

var streaksType = &aggregateType{
	name: "streaks", format: 2, ignoresWeights: true, keepsReplaced: true,
	create: func(t *table) aggregate { return &streaks{sequenceRows(streakWidth), t.seesTies} },
}

// streaks keeps each category's streak, and how much of it is from its newest instant.
// That part sorts after any value of the instant that is not above 0, and so outlasts it.
type streaks struct {
	categoryRows
	seesTies bool
}

const (
	streakAt     = 8
	streakTiedAt = 16
	streakWidth  = 24
)

func (s *streaks) learn(id uint32, known int64, value, _ float64) {
	r := s.rows.Edit(int64(id))
	tied := r.Int(streakTiedAt)
	if s.seesTies || r.Int(sequenceTimeAt) != known {
		tied = 0
	}
	streak := tied
	if value > 0 {
		streak = r.Int(streakAt) + 1
		tied++
	}
	r.SetInt(sequenceTimeAt, known)
	r.SetInt(streakAt, streak)
	r.SetInt(streakTiedAt, tied)
}

func (s *streaks) read(id uint32, _ int64, into *totals) {
	if r := s.row(id); r != nil {
		into.statistic = float64(r.Int(streakAt))
	}
}
