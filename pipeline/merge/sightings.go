package merge

import (
	"cmp"
	"slices"
)

// maxSightings bounds the memory of a long catch-up.
const maxSightings = 4096

// sighting is where a partition ended at some moment.
type sighting struct {
	end int64
	at  Moment
}

// sightings have rising ends. Dropping one, other than the last, only ever delays a release.
type sightings []sighting

// reaching returns the first sighting that ends at or after end, or nil.
func (s sightings) reaching(end int64) *sighting {
	i, _ := slices.BinarySearchFunc(s, end, func(s sighting, end int64) int { return cmp.Compare(s.end, end) })
	if i == len(s) {
		return nil
	}
	return &s[i]
}

// add takes a sighting that ends after all the others.
func (s *sightings) add(end int64, at Moment) {
	*s = append(*s, sighting{end, at})
	if len(*s) > maxSightings {
		for i := range maxSightings/2 + 1 {
			(*s)[i] = (*s)[2*i]
		}
		*s = (*s)[:maxSightings/2+1]
	}
}

// retire drops those that end at or before position, and returns the latest of their moments.
func (s *sightings) retire(position int64) Moment {
	latest := never
	for len(*s) > 0 && (*s)[0].end <= position {
		latest = max(latest, (*s)[0].at)
		*s = (*s)[1:]
	}
	return latest
}
