package starter

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/encoder"
)

const (
	maxClasses = 100
	// maxNumberedClasses is the most whole numbers that are taken for classes, not amounts.
	maxNumberedClasses = 5
)

// labelSet is what has been seen of the target's values.
type labelSet struct {
	// classes stops growing past maxClasses.
	classes       []string
	numbers, ones int64
	beyondBinary  bool
	low, high     float64
	// notNumber says what is wrong with the first value that is no number.
	notNumber error
	text      []byte
}

// add reports whether the value is a label, and not a missing one, and whether it is any label but 0.
func (l *labelSet) add(v *codec.Value) (labelled, positive bool) {
	l.text = v.AppendText(l.text[:0])
	if codec.IsMissing(bytes.TrimSpace(l.text)) {
		return false, false
	}
	if len(l.classes) <= maxClasses && !slices.Contains(l.classes, string(l.text)) {
		l.classes = append(l.classes, string(l.text))
	}
	number, err := v.Number()
	if err == nil {
		err = encoder.Target{Type: encoder.Continuous}.CheckLabel(number)
	}
	if err != nil {
		if l.notNumber == nil {
			l.notNumber = err
		}
		return true, true
	}
	l.numbers++
	if l.numbers == 1 {
		l.low = number
		l.high = number
	}
	if number == 1 {
		l.ones++
	}
	l.low = math.Min(l.low, number)
	l.high = math.Max(l.high, number)
	l.beyondBinary = l.beyondBinary || number != 0 && number != 1
	return true, number != 0
}

// targetGuess is a type of target, with the reason for it.
type targetGuess struct {
	targetType encoder.TargetType
	classes    []string
	reason     string
}

func (l *labelSet) guess() (targetGuess, error) {
	few := len(l.classes) <= maxClasses
	classes := slices.Sorted(slices.Values(l.classes))
	switch {
	case len(classes) == 0:
		return targetGuess{}, errors.New("it is empty in every row; name the field that holds the label")
	case l.notNumber == nil && !l.beyondBinary:
		return targetGuess{encoder.Binary, nil, fmt.Sprintf("%.3g%% of %d labels are 1", 100*float64(l.ones)/float64(l.numbers), l.numbers)}, nil
	case l.notNumber == nil && len(classes) > 1 && len(classes) <= maxNumberedClasses && areCodes(classes):
		return targetGuess{encoder.Multiclass, classes, "a few whole numbers; if they are amounts, use continuous and no classes"}, nil
	case l.notNumber == nil:
		return targetGuess{encoder.Continuous, nil, fmt.Sprintf("numbers from %g to %g", l.low, l.high)}, nil
	case !few:
		return targetGuess{}, fmt.Errorf("it has more than %d values, too many for classes, and they are not all numbers: %w", maxClasses, l.notNumber)
	case len(classes) == 1:
		return targetGuess{}, fmt.Errorf("its only value is %.64q, so there is nothing to learn; fill in the other rows, as an empty label is a missing one", classes[0])
	case slices.ContainsFunc(classes, func(class string) bool { return !writable(class) }):
		return targetGuess{}, fmt.Errorf("its values cannot be listed as classes; each must be UTF-8 of at most %d bytes", maxName)
	}
	return targetGuess{encoder.Multiclass, classes, "each feature gives one column for each class"}, nil
}

// guessFromType guesses a target from a schema alone.
func (c *column) guessFromType() targetGuess {
	switch reason := "its type is " + c.Type; {
	case c.Type == "boolean":
		return targetGuess{encoder.Binary, nil, reason}
	case len(c.Symbols) > 1:
		return targetGuess{encoder.Multiclass, c.Symbols, reason}
	case c.hasFractions || !c.hasText && c.named(measureWords):
		return targetGuess{encoder.Continuous, nil, reason}
	default:
		return targetGuess{encoder.Binary, nil, "a guess, as " + reason + "; or continuous, or multiclass with classes: [...]"}
	}
}

// areCodes says whether numbers have no sign and no point.
func areCodes(classes []string) bool { return !notInName.MatchString(strings.Join(classes, "_")) }

// onlyOnes is true of labels that say nothing of the events that they leave out.
func (l *labelSet) onlyOnes() bool { return l.ones > 0 && l.ones == l.numbers && l.notNumber == nil }
