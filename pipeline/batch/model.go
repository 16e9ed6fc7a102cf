package batch

import (
	"errors"
	"io"

	"github.com/streamenc/streamenc/codec/table"
	"github.com/streamenc/streamenc/encoder"
)

// modelFile is where a job's model waits until the other outputs are whole. It is nil if none is wanted.
type modelFile struct{ file *table.File }

// createModel finds out before the work whether the path can be written.
func createModel(path string, stdout io.Writer) (*modelFile, error) {
	if path == "" {
		return nil, nil
	}
	file, err := table.CreateFile(table.Output{Path: path, Stdout: stdout})
	if err != nil {
		return nil, err
	}
	return &modelFile{file}, nil
}

// freeze saves the totals that an event just after the encoder's clock would see.
func (m *modelFile) freeze(enc *encoder.Encoder) error {
	if m == nil {
		return nil
	}
	model, err := encoder.Freeze(enc)
	if err != nil {
		return err
	}
	if _, started := model.AsOf(); !started {
		return errors.New("no row was encoded, so the model would be empty; check the input, event.where and --until")
	}
	return model.Save(m.file)
}

func (m *modelFile) commit() error {
	if m == nil {
		return nil
	}
	return m.file.Commit()
}

func (m *modelFile) abort() {
	if m != nil {
		m.file.Abort()
	}
}

// SaveModel writes a model to a file, whole or not at all, or for "-" to stdout.
func SaveModel(model *encoder.Model, path string, stdout io.Writer) error {
	file, err := table.CreateFile(table.Output{Path: path, Stdout: stdout})
	if err != nil {
		return err
	}
	defer file.Abort()
	if err := model.Save(file); err != nil {
		return err
	}
	return file.Commit()
}
