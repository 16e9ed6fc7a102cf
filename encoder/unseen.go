package encoder

// UnseenCounter transforms events, and counts those in whose category a model has
// nothing. Unlike the model, it is not safe for concurrent use.
type UnseenCounter struct {
	model    *Model
	byColumn []int64
}

// NewUnseenCounter returns one that has transformed nothing.
func (m *Model) NewUnseenCounter() *UnseenCounter {
	return &UnseenCounter{model: m, byColumn: make([]int64, len(m.empty.columns))}
}

// TransformEvent is [Model.TransformEvent].
func (u *UnseenCounter) TransformEvent(dst []float64, ev *Event) []float64 {
	return u.model.transform(dst, ev, u.byColumn)
}

// All gives the name and the count of each feature that has categories.
func (u *UnseenCounter) All(yield func(feature string, events int64) bool) {
	columns := u.model.empty.columns
	for i := range columns {
		c := &columns[i]
		isFirst := i == 0 || columns[i-1].feature != c.feature
		if c.formula == nil && isFirst && !yield(c.feature.Name, u.byColumn[i]) {
			return
		}
	}
}
