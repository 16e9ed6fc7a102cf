package replica

import (
	"errors"
	"fmt"
)

// GapError means that something needed to rebuild the state is gone.
type GapError struct {
	Problem string
	// Changed means that the input is there, but does not give what it first gave.
	Changed bool
}

func (e *GapError) Error() string { return e.Problem }

func gap(format string, args ...any) error { return &GapError{Problem: fmt.Sprintf(format, args...)} }

// IsGap reports whether the error wraps a [*GapError].
func IsGap(err error) bool { return errors.As(err, new(*GapError)) }

// SeedError means that the state began from a snapshot that was not given.
type SeedError struct {
	Entry  int64
	Digest string
}

func (e *SeedError) Error() string {
	return fmt.Sprintf("at journal entry %d the pipeline took its state from a snapshot (digest %.12s); give that file with --seed", e.Entry, e.Digest)
}

// IsMissing reports whether the error is a gap or a seed that was not given. A
// later start may get past either.
func IsMissing(err error) bool { return IsGap(err) || errors.As(err, new(*SeedError)) }

// unsuitedError means that saved state lacks totals that the config needs.
type unsuitedError struct{ name, problem string }

func (e *unsuitedError) Error() string {
	return fmt.Sprintf("%s does not suit this config: %s; make a snapshot with this config (backfill --until --snapshot), and give it with --seed", e.name, e.problem)
}

// IsUnsuited reports whether a saved state lacks totals that the config needs.
func IsUnsuited(err error) bool { return errors.As(err, new(*unsuitedError)) }
