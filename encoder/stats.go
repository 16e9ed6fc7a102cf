package encoder

// Stats is the size of an encoder's state.
type Stats struct {
	// Categories counts the distinct values held, over all features' By and the fields that [Distinct] counts.
	Categories int
	// PendingLabels counts the labels held until their time or their event comes.
	PendingLabels int
	// Bytes is the memory that the state holds.
	Bytes int64
	// Settling is set from when a feature is given ForgetAfter by [Encoder.Reconfigure]
	// until that long has passed. Only then can it forget what it had.
	Settling bool
	// Files is what is sealed. Bytes counts only its indexes and buffers.
	Files FileStats
	// Streams has an entry for each target with a label stream.
	Streams []StreamStats
}

// StreamStats describes one label stream.
type StreamStats struct {
	Target     string
	OpenEvents int
	LabelOutcomes
}

// Stats measures the state, at a cost that does not grow with it.
func (e *Encoder) Stats() Stats {
	stats := Stats{Bytes: e.accepted.IndexBytes()}
	for _, r := range e.layout.all.Arrays {
		stats.Bytes += r.Bytes()
	}
	stats.Files.Count, stats.Files.Bytes = e.shelf.Size()
	for _, log := range e.sealer.logs {
		stats.Bytes += log.SealedBytes()
	}
	for _, d := range e.dictionaries {
		stats.Categories += d.keys.Count() - d.retired
		stats.Bytes += d.index.Bytes() + d.needed.Bytes()
	}
	for _, t := range e.tables {
		stats.Settling = stats.Settling || t.settling(e.clock)
	}
	for _, s := range e.sources {
		stats.Bytes += s.ahead.bytes.Load()
		if s.index != noTarget && s.offset == 0 {
			stats.PendingLabels += s.pending.Count()
		}
		if j := s.join; j != nil {
			stats.PendingLabels += j.inbox.Count() + j.waiting.Count()
			stats.Bytes += j.open.IndexBytes() + j.waiting.IndexBytes() + j.inbox.IndexBytes()
			if j.strays != nil {
				stats.Bytes += int64(j.strays.Len()) * strayBytes
			}
			stats.Streams = append(stats.Streams, StreamStats{s.target.Name, j.open.Count(), j.outcomes})
		}
	}
	return stats
}
