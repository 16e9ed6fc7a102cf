package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

// scrape is the sum of each metric's series, by its name without streamenc_.
type scrape map[string]int64

var sampleLine = regexp.MustCompile(`(?m)^streamenc_(\w+)(?:\{.*\})? ([\d.e+]+)$`)

// AwaitScrape returns the first scrape that passes a test.
func (a *api) AwaitScrape(what string, holds func(scrape) bool) (m scrape) {
	a.scene.t.Helper()
	held := false
	defer func() {
		if !held {
			a.scene.t.Logf("the last scrape: %v", m)
		}
	}()
	a.scene.Eventually(what, func() bool {
		_, text := a.Call("/metrics", "")
		m = scrape{}
		for _, match := range sampleLine.FindAllStringSubmatch(text, -1) {
			if value, err := strconv.ParseFloat(match[2], 64); err == nil {
				m[match[1]] += int64(value)
			}
		}
		held = holds(m)
		return held
	})
	return m
}

func TestMetricsFollowTheFilesThroughFaults(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	features := strings.Replace(inlineFeatures, "id: id}", "id: id, dedupe: 30d}", 1)
	config := s.Config(features + s.UseFolder() + live + serving)
	disk, store := s.NewDisk(), s.Env["STORE"]
	s.CreateTopic(s.Input, 1)
	payments := makePayments(3, 7*pageRows)
	sent := 0
	send := func(n int) {
		s.Produce(s.PaymentRecords(payments[sent : sent+n])...)
		sent += n
		s.WaitForOutput(sent)
	}
	agrees := func(m scrape) bool {
		var count, size int64
		for path, bytes := range disk.Sizes() {
			// A merge may be under way, whose file is not yet the state's.
			if !strings.HasPrefix(filepath.Base(path), "part-") {
				count++
				size += bytes
			}
		}
		return count > 0 && m["files"] == count && m["files_bytes"] == size && m["files_cached_bytes"] == totalSize(disk) &&
			m["files_pending_bytes"] == 0 && m["store_bytes"] == totalSize(s.Store)
	}

	owner := s.Start("run", "-c", config).API()
	send(4*pageRows + 100)
	before := owner.AwaitScrape("the metrics to agree with the disk and the store", func(m scrape) bool {
		return agrees(m) && m["store_uploaded_bytes_total"] >= m["files_bytes"]
	})
	if before["disk_free_bytes"] == 0 || before["file_errors_total"] != 0 || before["store_fetched_bytes_total"] != 0 {
		t.Errorf("with no fault, the metrics are %v", before)
	}

	// Fencing the owner makes it drop its state, and open its files anew.
	_, _, err := s.Client(kgo.TransactionalID(s.Name + "-shard-0")).ProducerID(s.Context())
	s.Must(err)
	send(1)
	after := owner.AwaitScrape("a new session", func(m scrape) bool { return m["recoveries_total"] > 0 && m["shards_running"] == 1 })
	if was, is := before["store_uploaded_bytes_total"], after["store_uploaded_bytes_total"]; is < was {
		t.Errorf("a new session took the bytes uploaded from %d to %d", was, is)
	}

	s.Must(os.Rename(store, store+"-away"))
	send(2 * pageRows)
	owner.AwaitScrape("the outage to show", func(m scrape) bool { return m["files_pending_bytes"] > 0 && m["file_errors_total"] > 0 })
	s.Must(os.Rename(store+"-away", store))
	owner.AwaitScrape("the uploads to catch up", func(m scrape) bool { return m["files_pending_bytes"] == 0 })
	owner.Stop()

	disk = s.NewDisk()
	successor := s.Start("run", "-c", config).API()
	send(1)
	successor.AwaitScrape("an empty disk to fill", func(m scrape) bool { return agrees(m) && m["store_fetched_bytes_total"] > 0 })
}

func TestNoMetricsOfFilesWithoutAStateSection(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.CreateTopic(s.Input, 1)
	owner := s.Start("run", "-c", s.Config(inlineFeatures+live+serving)).API()
	// A disk that read as 0 bytes free would raise an alert.
	for name := range owner.AwaitScrape("a checkpoint", func(m scrape) bool { return m["checkpoint_bytes"] > 0 }) {
		if regexp.MustCompile(`^(file|store|disk)`).MatchString(name) {
			t.Errorf("/metrics has streamenc_%s", name)
		}
	}
}
