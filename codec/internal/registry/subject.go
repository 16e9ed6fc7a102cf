package registry

// This file registers the output's schemas.
//
// They are registered as records arrive, and records of old and new versions
// arrive in any order, so any compatibility level would refuse some evolution that
// the input's subject has allowed. The output's subject is therefore given the
// level NONE, unless someone has chosen a level for it.

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/streamenc/streamenc/codec"
)

// A conflict may be a race with another client, or come from a node that has not
// yet heard of the new level. It is final once these pauses have not cured it.
var conflictPauses = []time.Duration{0, 100 * time.Millisecond, 400 * time.Millisecond, time.Second}

// Entry is a schema to be registered.
type Entry struct {
	sr.Schema
	// Record is the full name of its record, and Title names it in a message.
	Record, Title string
}

// SubjectOf returns the subject of a record's schemas on a topic.
func SubjectOf(to codec.Destination, record string) string {
	switch to.Strategy {
	case "record":
		return record
	case "topic_record":
		return to.Topic + "-" + record
	default:
		return to.Topic + "-value"
	}
}

// Frame registers a schema, or without AutoRegister looks it up, and returns the
// bytes to put before each of its records. It asks the registry on every call.
func (r Registry) Frame(ctx context.Context, e Entry, to codec.Destination) ([]byte, error) {
	if r.Client == nil {
		return nil, nil
	}
	subject := SubjectOf(to, e.Record)
	var found sr.SubjectSchema
	var err error
	if to.AutoRegister {
		found.ID, err = r.Client.RegisterSchema(ctx, subject, e.Schema, -1, -1)
	} else {
		found, err = r.Client.LookupSchema(ctx, subject, e.Schema)
	}
	if !to.AutoRegister && isNotFound(err) {
		return nil, fmt.Errorf("subject %q lacks %s, and kafka.registry.auto_register is off; register this: %s%s", subject, e.Title, e.Schema.Schema, e.referencesText())
	}
	if err != nil {
		return nil, registryError(ctx, fmt.Sprintf("register %s under subject %q", e.Title, subject), err)
	}
	return IDKey(found.ID).Frame(), nil
}

func (e Entry) referencesText() string {
	if len(e.References) == 0 {
		return ""
	}
	text, _ := json.Marshal(e.References) // they are only strings and numbers
	return " with the references " + string(text)
}

// FrameOutput is [Registry.Frame] for a pipeline's output, whose subject it relaxes.
func (r Registry) FrameOutput(ctx context.Context, e Entry, to codec.Destination) ([]byte, error) {
	if r.Client == nil || !to.AutoRegister {
		return r.Frame(ctx, e, to)
	}
	subject := SubjectOf(to, e.Record)
	for attempt := 0; ; attempt++ {
		frame, err := r.Frame(ctx, e, to)
		conflict, refused := errors.AsType[conflictError](err)
		if err != nil && !refused {
			return nil, err
		}
		// This comes second, since Apicurio sets no level on a subject that is yet to be made.
		levelErr := r.relax(ctx, subject)
		switch {
		case !refused:
			// A user who may not set the level can run for as long as nothing conflicts.
			return frame, nil
		case errors.Is(levelErr, codec.ErrUnavailable):
			return nil, levelErr
		case attempt == len(conflictPauses) && levelErr != nil:
			return nil, fmt.Errorf("%s; %w; %s", conflict.refusal, levelErr, cureFor(subject))
		case attempt == len(conflictPauses):
			return nil, conflict
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(conflictPauses[attempt]):
		}
	}
}

// Refer is [Registry.FrameOutput] for a schema that the output's refers to by a name.
func (r Registry) Refer(ctx context.Context, name string, e Entry, to codec.Destination) (sr.SchemaReference, error) {
	if _, err := r.FrameOutput(ctx, e, to); err != nil {
		return sr.SchemaReference{}, err
	}
	subject := SubjectOf(to, e.Record)
	found, err := r.Client.LookupSchema(ctx, subject, e.Schema)
	if isNotFound(err) {
		err = errors.New("a node that lags lacks it") // which is to be waited for
	}
	if err != nil {
		return sr.SchemaReference{}, registryError(ctx, fmt.Sprintf("find the version of %s under subject %q", e.Title, subject), err)
	}
	return sr.SchemaReference{Name: name, Subject: subject, Version: found.Version}, nil
}

func cureFor(subject string) string {
	return fmt.Sprintf(`set the subject's compatibility level to NONE (PUT /config/%s with {"compatibility": "NONE"}), or write to a new topic`, subject)
}

// ownLevelError means that someone has chosen a subject's level, and it is not NONE.
type ownLevelError struct {
	subject string
	level   sr.CompatibilityLevel
}

func (e ownLevelError) Error() string {
	return fmt.Sprintf("subject %s has its own compatibility level, %v", e.subject, e.level)
}

// checkLevel returns nil if the subject's level is NONE, or else is ours to set.
func (r Registry) checkLevel(ctx context.Context, subject string) (isNone bool, err error) {
	own := r.Client.Compatibility(ctx, subject)[0]
	switch {
	case isNotFound(own.Err):
		return false, nil
	case own.Err != nil:
		return false, registryError(ctx, fmt.Sprintf("read the compatibility level of subject %q", subject), own.Err)
	case own.Level == 0, own.Level == sr.CompatNone:
		return own.Level == sr.CompatNone, nil
	}
	return false, ownLevelError{subject, own.Level}
}

// relax gives a subject the level NONE, or says why it may have another.
func (r Registry) relax(ctx context.Context, subject string) error {
	isNone, err := r.checkLevel(ctx, subject)
	if err != nil {
		return err
	}
	if root, isApicurio := apicurioRoot(r.Client); isApicurio {
		err = relaxOnApicurio(ctx, r.Client, root, subject)
	} else if !isNone {
		err = r.Client.SetCompatibility(ctx, sr.SetCompatibility{Level: sr.CompatNone}, subject)[0].Err
	}
	if err != nil {
		return registryError(ctx, fmt.Sprintf("set the compatibility level of subject %q", subject), err)
	}
	return nil
}

// CheckOutput is codec.Format's CheckFrame.
func (r Registry) CheckOutput(ctx context.Context, e Entry, to codec.Destination) error {
	lookUp := to
	lookUp.AutoRegister = false
	if _, err := r.Frame(ctx, e, lookUp); err == nil || !to.AutoRegister {
		return err
	}
	subject := SubjectOf(to, e.Record)
	if latest, err := r.Latest(ctx, subject); latest == nil {
		return err
	}
	result, err := r.Client.CheckCompatibility(sr.WithParams(ctx, sr.Verbose), subject, -1, e.Schema)
	if err != nil {
		return Undecided(fmt.Sprintf("the registry would not say whether subject %s takes the new schema", subject))
	}
	if result.Is {
		return nil
	}
	if _, err := r.checkLevel(ctx, subject); err != nil {
		reasons := strings.Join(result.Messages, " ")
		if reasons != "" {
			reasons = fmt.Sprintf(" (%.500s)", reasons)
		}
		return fmt.Errorf("subject %s would refuse %v%s; %w; %s", subject, e.Title, reasons, err, cureFor(subject))
	}
	// Only a write would show whether this user has the right.
	return Undecided(fmt.Sprintf("subject %s takes the new schema only if this user may set its compatibility level to NONE", subject))
}

// CheckEvolution returns an error if a later version of the input's schema could
// stop the run, although the input's own subject has allowed it. It changes nothing.
func (r Registry) CheckEvolution(ctx context.Context, e Entry, to codec.Destination) error {
	if r.Client == nil || !to.AutoRegister {
		return nil
	}
	subject := SubjectOf(to, e.Record)
	if _, err := r.checkLevel(ctx, subject); err != nil {
		return fmt.Errorf("a change of the input's schema may stop the run, as its versions arrive in any order: %w; %s", err, cureFor(subject))
	}
	return nil
}

// Undecided returns an [undecidedError].
func Undecided(question string) error { return undecidedError(question) }

// undecidedError is a question about a subject that only a registration would settle.
type undecidedError string

func (e undecidedError) Error() string { return string(e) }

func (undecidedError) Unwrap() error { return errors.ErrUnsupported }
