package encoder

// The kinds that depend on the order of the values by size.
const (
	Min Kind = "min"
	Max Kind = "max"
	// Quantile is the smallest value that has at least Q of the values at or
	// below it, to within 0.4% of itself.
	Quantile Kind = "quantile"
)
