package avrowire

import (
	"encoding/base64"
	"slices"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/internal/avrotype"
)

// VariableDecimal is [Scanner.Scalar] for a type that [avrotype.Type.IsVariableDecimal].
func (s *Scanner) VariableDecimal(t *avrotype.Type, v *codec.Value, scratch []byte) []byte {
	var parts [2]codec.Value
	for i := range parts {
		part := t.Fields[i].Type
		if part.Kind == avrotype.Union {
			branch, ok := s.Choice(len(part.Branches))
			if !ok {
				return scratch
			}
			part = part.Branches[branch]
		}
		s.Scalar(part, &parts[i], nil)
	}
	scale, unscaled := &parts[0], &parts[1]
	if s.problem != nil || scale.Kind == codec.Null || unscaled.Kind == codec.Null {
		return scratch
	}
	var problem *Problem
	if t.Fields[1].Type.WithoutNull().Kind == avrotype.String {
		scratch, problem = SetBase64Decimal(v, unscaled.Text, scale.Int, scratch)
	} else {
		scratch, problem = SetDecimal(v, unscaled.Text, scale.Int, scratch)
	}
	if problem != nil {
		s.Fail(problem)
	}
	return scratch
}

// SetBase64Decimal is [SetDecimal] for bytes as Kafka Connect's JSON writes them.
func SetBase64Decimal(v *codec.Value, text []byte, scale int64, scratch []byte) ([]byte, *Problem) {
	var buffer [32]byte
	unscaled, err := base64.StdEncoding.AppendDecode(buffer[:0], text)
	if err != nil {
		return scratch, notBase64
	}
	return SetDecimal(v, unscaled, scale, scratch)
}

// SetDecimal sets v to a decimal that brings its own scale, and appends its text to scratch.
func SetDecimal(v *codec.Value, unscaled []byte, scale int64, scratch []byte) ([]byte, *Problem) {
	switch {
	case len(unscaled) > MaxDecimalBytes:
		return scratch, decimalTooLong
	case scale > avrotype.MaxScale || scale < -avrotype.MaxScale:
		return scratch, scaleTooLarge
	}
	start := len(scratch)
	scratch = appendDecimal(scratch, unscaled, int(max(scale, 0)))
	for ; scale < 0 && scratch[start] != '0'; scale++ {
		scratch = append(scratch, '0')
	}
	*v = codec.Value{Kind: codec.Text, Text: slices.Clip(scratch[start:])}
	return scratch, nil
}
