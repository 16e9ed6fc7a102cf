package codec

import "errors"

// ErrFiltered is a binder's answer for a record that event.where or labels.where
// leaves out. It is no fault, and nothing else has been read from the record.
var ErrFiltered = errors.New("a where leaves the record out")
