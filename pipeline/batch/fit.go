package batch

import (
	"context"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/encoder"
	"github.com/streamenc/streamenc/pipeline/internal/advice"
)

// Fit learns from a table whose rows have no order in time. It encodes that
// table if there is an Output, and saves the totals if there is a Model.
type Fit struct {
	Files
	Spec    encoder.Spec
	Options encoder.FitOptions
	// Model is a file, or "-" for Output.Stdout.
	Model string
}

// Run does the fit. A spec that needs time fails with an [*encoder.SpecError].
func (f Fit) Run(ctx context.Context) (Summary, error) {
	if err := f.Options.Validate(); err != nil {
		return Summary{}, usagef("%v", err)
	}
	f.Spec.Time = ""
	f.Spec.ID = ""
	fitter, err := encoder.NewFitter(f.Spec)
	if err != nil {
		return Summary{}, err
	}
	j, err := openJob(ctx, f.Files, f.Spec, timesOf(f.Spec), featureColumns(f.Spec))
	if err != nil {
		return Summary{}, err
	}
	defer j.close()
	if err := j.checkOutputs(nil, f.Model); err != nil {
		return Summary{}, err
	}
	err = f.run(ctx, j, fitter)
	return j.summary, err
}

func (f *Fit) run(ctx context.Context, j *job, fitter *encoder.Fitter) error {
	model, err := createModel(f.Model, f.Output.Stdout)
	if err != nil {
		return err
	}
	defer model.abort()
	if err := j.begin(ctx, f.Spec, timesOf(f.Spec)); err != nil {
		return err
	}
	j.watch.Compare(fitter.Vocabularies(), advice.InEarlierRows)
	j.watch.ExpectEveryField()
	var valid []bool // by row
	err = j.pass(ctx, "fitting", j.bind, j.settle(), serial(func(c *chunk) error {
		for i := range c.events {
			valid = append(valid, !c.Dropped(i))
			if c.Dropped(i) {
				continue
			}
			if err := fitter.Add(&c.events[i]); err != nil {
				return err
			}
			j.watching(c.first + int64(i)).Encoded(&c.events[i])
			if j.writer == nil {
				j.summary.Rows++
			}
		}
		return nil
	}))
	if err == nil && j.writer != nil {
		err = f.writeRows(ctx, j, fitter, valid)
	}
	if err == nil && model != nil {
		err = fitter.Model().Save(model.file)
	}
	if err == nil {
		err = j.commit()
	}
	if err == nil {
		err = model.commit()
	}
	return err
}

func (f *Fit) writeRows(ctx context.Context, j *job, fitter *encoder.Fitter, valid []bool) error {
	values, err := fitter.Encode(ctx, f.Options)
	if err != nil {
		return err
	}
	err = j.pass(ctx, "writing", nil, serial(func(c *chunk) error {
		if c.Len() > len(valid) {
			return errInputChanged
		}
		for i := range c.Len() {
			if valid[i] {
				values = values[copy(c.addedTo(i), values):]
			} else {
				c.Drop(i)
			}
		}
		valid = valid[c.Len():]
		return nil
	}), j.format(), j.write())
	if err == nil && len(valid) > 0 {
		return errInputChanged
	}
	return err
}

// Transform encodes a table with a model's totals. The table needs only the
// fields behind the categories that features read, their expressions and event.where.
func Transform(ctx context.Context, files Files, model *encoder.Model) (Summary, error) {
	spec := model.Spec()
	binder, err := codec.NewReadBinder(spec, timesOf(spec))
	if err != nil {
		return Summary{}, err
	}
	j, err := openJobWith(ctx, files, spec, binder, featureColumns(spec))
	if err != nil {
		return Summary{}, err
	}
	defer j.close()
	if err := j.checkOutputs(nil); err != nil {
		return Summary{}, err
	}
	if err := j.begin(ctx, spec, timesOf(spec)); err != nil {
		return Summary{}, err
	}
	j.watch.Compare(model.Vocabularies(), advice.InModel)
	j.lookalikes.Hold(model.Vocabularies(), advice.InModel.Where)
	unseen := model.NewUnseenCounter()
	err = j.pass(ctx, "encoding", j.bind, j.settle(), serial(func(c *chunk) error {
		for i := range c.events {
			if !c.Dropped(i) {
				unseen.TransformEvent(c.addedTo(i)[:0], &c.events[i])
				j.watching(c.first + int64(i)).Encoded(&c.events[i])
			}
		}
		return nil
	}), j.format(), j.write())
	if err == nil {
		err = j.commit()
	}
	if err == nil && j.Unseen != nil {
		for feature, rows := range unseen.All {
			j.Unseen(feature, rows)
		}
	}
	return j.summary, err
}

// timesOf returns how the spec's expressions read times.
func timesOf(spec encoder.Spec) codec.TimeOptions {
	if spec.Times == nil {
		return codec.TimeOptions{}
	}
	return codec.TimeOptions(*spec.Times)
}
