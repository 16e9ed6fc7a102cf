package encoder

// Distinct is the number of different categories in a feature's Field.
const Distinct Kind = "distinct"
