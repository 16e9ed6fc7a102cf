package delta

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
)

var (
	commitName = regexp.MustCompile(`^(\d{20})\.json$`)
	// A checkpoint in several parts has each one's number, and then how many there are.
	checkpointName = regexp.MustCompile(`^(\d{20})\.checkpoint(?:\.\d{10}\.(\d{10}))?\.parquet$`)
)

// segment is the files of a log that give its newest version.
type segment struct {
	checkpoint, commits []string
}

// findSegment picks, from the sorted names in a log, the newest whole checkpoint and the commits after it.
func findSegment(names []string) (segment, error) {
	var s segment
	next := int64(0)
	parts := map[string][]string{}
	for _, name := range names {
		match := checkpointName.FindStringSubmatch(name)
		if match == nil {
			continue
		}
		key := match[1] + match[2]
		parts[key] = append(parts[key], name)
		if int64(len(parts[key])) == max(1, number(match[2])) {
			s.checkpoint = slices.Clone(parts[key])
			next = number(match[1]) + 1
		}
	}
	for _, name := range names {
		match := commitName.FindStringSubmatch(name)
		if match == nil || number(match[1]) < next {
			continue
		}
		if number(match[1]) > next {
			return s, fmt.Errorf("its log lacks version %d, and has no later checkpoint of the classic kind", next)
		}
		s.commits = append(s.commits, name)
		next++
	}
	return s, nil
}

// number reads the digits of a name. None are 0, and too many are the largest number.
func number(digits string) int64 {
	n, _ := strconv.ParseInt(digits, 10, 63)
	return n
}
