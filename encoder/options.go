package encoder

// option is a setting of a feature that not every kind or command takes.
type option struct {
	// key is the setting as a config file spells it.
	key string
	// format is the lowest stored format that may hold it, as for a kind.
	format int
	// needs is what a kind must allow to take it.
	needs abilities
	// timed is set if it has no meaning for rows without times.
	timed bool
	// ordered is set if it has no meaning for rows in no order, though it needs no times.
	ordered bool
	isSet   func(Feature) bool
}

var featureOptions = []option{
	{key: "window", format: 1, needs: windowing, timed: true, isSet: func(f Feature) bool { return f.Window > 0 }},
	{key: "half_life", format: 1, needs: decaying, timed: true, isSet: func(f Feature) bool { return f.HalfLife > 0 }},
	{key: "forget_after", format: 1, needs: forgetting, timed: true, isSet: func(f Feature) bool { return f.ForgetAfter > 0 }},
	{key: "smoothing", format: 1, needs: shrinking, isSet: func(f Feature) bool { return f.Smoothing != 0 || f.Auto }},
	{key: "prior", format: 1, needs: shrinking, isSet: func(f Feature) bool { return f.Prior != nil || f.Parent != "" }},
	{key: "min_count", format: 1, needs: shrinking, isSet: func(f Feature) bool { return f.MinCount != 0 }},
	{key: "field", format: 2, ordered: true, isSet: func(f Feature) bool { return f.Field != "" }},
	{key: "where", format: 2, isSet: func(f Feature) bool { return f.Where != "" }},
	{key: "label", format: 2, needs: choosingLabel, isSet: func(f Feature) bool { return f.Label != nil }},
	{key: "read_by", format: 2, isSet: func(f Feature) bool { return len(f.ReadBy) > 0 }},
	{key: "offset", format: 2, needs: offsetting, timed: true, isSet: func(f Feature) bool { return f.Offset != 0 }},
	{key: "ties", format: 2, ordered: true, isSet: func(f Feature) bool { return f.SeesTies }},
	{key: "q", format: 2, needs: ranking, isSet: func(f Feature) bool { return f.Q != 0 }},
}

// options lists those that the feature sets.
func (f Feature) options() (set []option) {
	for _, o := range featureOptions {
		if o.isSet(f) {
			set = append(set, o)
		}
	}
	return set
}

// TimedKey returns the config key of the feature's first setting that needs
// events to have times, or "" if none does.
func (f Feature) TimedKey() string {
	if f.Kind.gives(measuresTime) {
		return "kind"
	}
	for _, o := range f.options() {
		if o.timed {
			return o.key
		}
	}
	return ""
}
