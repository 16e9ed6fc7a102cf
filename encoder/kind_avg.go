package encoder

// Avg is s / n, with no smoothing.
const Avg Kind = "avg"
