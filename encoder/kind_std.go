package encoder

// Std is the weighted population standard deviation.
const Std Kind = "std"
