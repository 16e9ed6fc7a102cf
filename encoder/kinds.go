package encoder

import (
	"cmp"
	"math"
	"slices"
)

// kinds is the one description of the feature kinds. To add one, write its
// constant, formula and wording in a file of its own, with its aggregate if it
// needs one, and add a row here. No other code compares kinds. Tests then ask for
// its formula in internal/reference, its line in docs/encoders.md and a fresh JSON Schema.
var kinds = []*kindInfo{
	{
		kind: Mean, format: 1, target: targetRequired, types: anyType,
		allows: anyAging | offsetting | shrinking | replacedLabels | fitting | pooling,
		gives:  columnPerClass | followsLabel, formula: meanValue, arithmetic: meanArithmetic,
	},
	{
		kind: Count, format: 1, target: targetOptional, field: fieldAsPresence, types: anyType,
		allows:  anyAging | offsetting | replacedLabels | fitting | pooling,
		formula: countValue, arithmetic: countArithmetic,
	},
	{
		kind: Sum, format: 1, target: targetRequired, field: fieldAsNumber, types: anyType,
		allows: anyAging | offsetting | replacedLabels | fitting | pooling,
		gives:  columnPerClass, formula: sumValue, arithmetic: sumArithmetic,
	},
	{
		kind: Frequency, format: 1, target: targetRefused, allCategories: true,
		allows:  anyAging | offsetting | fitting | pooling,
		formula: frequencyValue, arithmetic: frequencyArithmetic,
	},
	{
		kind: WOE, format: 1, target: targetRequired, types: []TargetType{Binary}, allCategories: true,
		allows: anyAging | offsetting | replacedLabels | fitting | pooling,
		gives:  columnPerClass | followsLabel, formula: woeValue, arithmetic: woeArithmetic,
	},
	{
		kind: Avg, format: 2, target: targetRequired, field: fieldAsNumber, types: numberTypes,
		allows: anyAging | offsetting | replacedLabels | pooling,
		gives:  nullWhenEmpty | followsLabel, formula: avgValue, arithmetic: avgArithmetic,
	},
	{
		kind: Std, format: 2, target: targetRequired, field: fieldAsNumber, types: numberTypes, aggregate: stdAggregate,
		allows: anyAging | offsetting | replacedLabels | pooling,
		gives:  nullWhenEmpty, formula: stdValue, arithmetic: inWords("the standard deviation"),
	},
	{
		kind: Min, format: 2, target: targetRequired, field: fieldAsNumber, types: numberTypes, aggregate: always(minimaType),
		allows: windowing | forgetting | offsetting | pooling,
		gives:  nullWhenEmpty, formula: statisticOrNull, arithmetic: inWords("the smallest value"),
	},
	{
		kind: Max, format: 2, target: targetRequired, field: fieldAsNumber, types: numberTypes, aggregate: always(maximaType),
		allows: windowing | forgetting | offsetting | pooling,
		gives:  nullWhenEmpty, formula: statisticOrNull, arithmetic: inWords("the largest value"),
	},
	{
		kind: Quantile, format: 2, target: targetRequired, field: fieldAsNumber, types: numberTypes, aggregate: always(ranksType),
		allows: windowing | forgetting | offsetting | ranking,
		gives:  nullWhenEmpty, formula: statisticOrNull, arithmetic: quantileArithmetic,
	},
	{
		kind: Distinct, format: 2, target: targetRefused, field: fieldAsCategory, aggregate: always(membersType),
		allows:  windowing | forgetting | offsetting,
		formula: statistic, arithmetic: inWords("the number of different values"),
	},
	{
		kind: Last, format: 2, target: targetRequired, field: fieldAsNumber, types: numberTypes, aggregate: always(lastValuesType),
		allows: windowing | forgetting | offsetting | replacedLabels,
		gives:  nullWhenEmpty, formula: statisticOrNull, arithmetic: inWords("the newest value"),
	},
	{
		kind: SinceLast, format: 2, target: targetOptional, field: fieldAsPresence, types: numberTypes, aggregate: always(lastTimesType),
		allows: windowing | forgetting | choosingLabel | replacedLabels,
		gives:  nullWhenEmpty | measuresTime, formula: statisticOrNull, arithmetic: inWords("the seconds since the newest"),
	},
	{
		kind: SinceFirst, format: 2, target: targetOptional, field: fieldAsPresence, types: numberTypes, aggregate: always(firstTimesType),
		allows: forgetting | choosingLabel | replacedLabels,
		gives:  nullWhenEmpty | measuresTime, formula: statisticOrNull, arithmetic: inWords("the seconds since the oldest"),
	},
	{
		kind: Streak, format: 2, target: targetRequired, field: fieldAsNumber, types: numberTypes, aggregate: always(streaksType),
		allows:  forgetting | offsetting | replacedLabels,
		formula: statistic, arithmetic: inWords("the newest values in a row that are above 0"),
	},
}

// Kind selects a feature's formula. The zero value means [Mean].
//
// In each kind's formula, n and s are the weight and the weighted sum of the labels
// that the event's category may see, and N and S are the same over all categories.
type Kind string

// kindInfo says what a kind needs, allows and gives.
type kindInfo struct {
	kind Kind
	// format is the lowest stored format that may hold the kind. It is 2 for any
	// new one, since readers of format 2 refuse the kinds that they do not know.
	format int

	target targetUse
	types  []TargetType
	// allCategories is set if the formula reads N or S whatever the feature's options.
	allCategories bool
	// aggregate gives what the formula reads beyond weights and sums. It, or its result, may be nil.
	aggregate func(Target) *aggregateType

	// field is how the kind reads a feature's Field.
	field fieldUse

	allows abilities

	gives traits
	// formula is the only code that turns totals into the kind's value, for live
	// events, files, models and explanations alike. Parent is the value of the column
	// that gives the prior, if any.
	formula func(c *column, own, all *totals, parent float64) float64
	// arithmetic spells the formula out with an explanation's numbers.
	arithmetic func(e Explanation, number func(float64) string) string
}

// targetUse says whether a kind learns from a target. With none, it learns from the events.
type targetUse int

const (
	targetRequired targetUse = iota // Of may be left out if there is only one target
	targetOptional
	targetRefused
)

// fieldUse says whether a kind can learn from a field, and how it reads one.
type fieldUse int

const (
	fieldRefused fieldUse = iota
	fieldAsNumber
	fieldAsPresence // only whether it is missing
	fieldAsCategory // which the kind then requires
)

// abilities is a set of things that a kind may be combined with.
type abilities uint

const (
	// windowing needs an aggregate that is a [retractor], or that reads only the newest label.
	windowing abilities = 1 << iota
	decaying
	forgetting
	offsetting
	ranking       // the option q, which the kind then requires
	choosingLabel // the option label
	// shrinking is the options smoothing, prior and min_count. The value is then
	// an estimate of the label, and may be another feature's prior.
	shrinking
	// replacedLabels is a target whose labels can be corrected. It needs an
	// aggregate that is a [retractor], or that keeps replaced labels.
	replacedLabels
	// fitting is [Fitter], whose rows have no order.
	fitting
	// pooling is a whole table's observations taken as one heap: their order changes
	// nothing, and a category needs no more room for having many.
	pooling

	anyAging = windowing | decaying | forgetting
)

// traits is a set of facts about a kind's value.
type traits uint

const (
	columnPerClass traits = 1 << iota // of a multiclass target
	followsLabel                      // a higher value should mean a higher label
	nullWhenEmpty                     // null for a category with nothing to see
	measuresTime                      // it means nothing for rows without times
)

var (
	anyType     = []TargetType{Binary, Continuous, Multiclass}
	numberTypes = []TargetType{Binary, Continuous}
)

// null is the value of a feature that has none.
var null = math.NaN()

func always(a *aggregateType) func(Target) *aggregateType {
	return func(Target) *aggregateType { return a }
}

// statistic is the formula of a kind whose aggregate does all the work.
func statistic(_ *column, own, _ *totals, _ float64) float64 {
	if own.statistic == 0 {
		return 0 // and never -0, or the bits would depend on which of two zeros came first
	}
	return own.statistic
}

func statisticOrNull(c *column, own, all *totals, parent float64) float64 {
	if own.n == 0 {
		return null
	}
	return statistic(c, own, all, parent)
}

// inWords is the arithmetic of a kind that has none to spell out.
func inWords(words string) func(Explanation, func(float64) string) string {
	return func(Explanation, func(float64) string) string { return words }
}

// unknownKind stands in for a missing row, so that a spec can be asked about before it is validated.
var unknownKind = &kindInfo{gives: columnPerClass}

func (k Kind) info() *kindInfo {
	k = k.OrDefault()
	for _, info := range kinds {
		if info.kind == k {
			return info
		}
	}
	return unknownKind
}

func (k Kind) known() bool { return k.info() != unknownKind }

func (k Kind) allows(a abilities) bool { return k.info().allows&a == a }

func (k Kind) gives(t traits) bool { return k.info().gives&t == t }

// Kinds lists every kind, the default first.
func Kinds() []Kind {
	all := make([]Kind, len(kinds))
	for i, info := range kinds {
		all[i] = info.kind
	}
	return all
}

// OrDefault returns the kind, or the one that the zero value means.
func (k Kind) OrDefault() Kind { return cmp.Or(k, Mean) }

// NeedsTarget reports whether the kind cannot learn from events alone: it needs a target, or a field if it takes one.
func (k Kind) NeedsTarget() bool { return k.info().target == targetRequired }

// Accepts reports whether the kind can learn from the target.
func (k Kind) Accepts(t Target) bool {
	return slices.Contains(k.info().types, cmp.Or(t.Type, Binary)) && (!t.replacesLabels() || k.allows(replacedLabels))
}

// Takes reports whether the kind may have an option that only some kinds may, by
// its config key: window, half_life, forget_after, offset, field, label, q, smoothing,
// prior or min_count.
func (k Kind) Takes(key string) bool {
	if key == "field" {
		return k.info().field != fieldRefused
	}
	return slices.ContainsFunc(featureOptions, func(o option) bool { return o.key == key && k.allows(o.needs) })
}

// NeedsAllCategories reports whether the kind always reads the totals over all
// categories, which shards do not share. A kind that [Kind.Shrinks] also reads
// them for a running prior and for automatic smoothing.
func (k Kind) NeedsAllCategories() bool { return k.info().allCategories }

// Shrinks reports whether the value is an estimate of the label, drawn toward a
// prior as by [Shrink]. Only such a kind takes smoothing, prior and min_count.
func (k Kind) Shrinks() bool { return k.allows(shrinking) }

// FollowsLabel reports whether a higher value should mean a higher label.
func (k Kind) FollowsLabel() bool { return k.gives(followsLabel) }

// IgnoresWeights reports whether the kind only counts its observations, and so keeps no sum of them.
func (k Kind) IgnoresWeights() bool {
	aggregate := k.info().aggregate
	return aggregate != nil && aggregate(Target{Type: Continuous}).ignoresWeights
}

// Fits reports whether a [Fitter] can compute the kind. A [Model] holds any.
func (k Kind) Fits() bool { return k.allows(fitting) }

// Pools reports whether the value ignores the order of its observations, and needs a fixed room for each category.
func (k Kind) Pools() bool { return k.allows(pooling) }
