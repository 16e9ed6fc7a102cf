package encoder

// The kinds that depend on the order of the observations in time. Those known at
// one instant are in order of value, unless the feature sees ties.
const (
	Last       Kind = "last"        // the newest value
	SinceLast  Kind = "since_last"  // seconds since the newest became known
	SinceFirst Kind = "since_first" // seconds since the oldest became known
	Streak     Kind = "streak"      // how many of the newest values in a row are above 0
)
