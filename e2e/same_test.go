package e2e

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/linkedin/goavro/v2"
	"github.com/parquet-go/parquet-go"
	"github.com/twmb/franz-go/pkg/kgo"
)

// These tests give the release and this build the same input, and compare the
// bytes that come out.

var samePublic = flag.Bool("same.public", false, "compare with the release on the flights and the conformance cases too")

var outputFormats = []string{"csv", "tsv", "jsonl", "csv.gz", "jsonl.zst", "avro", "parquet"}

// comparison is a scene in which both builds run.
type comparison struct {
	*scene
	release string
}

func newComparison(t *testing.T) comparison {
	return comparison{release: releaseBinary(t), scene: newScene(t)}
}

// Abs makes a path from this package's folder usable in the scene's.
func (s *scene) Abs(path string) string {
	absolute, err := filepath.Abs(path)
	s.Must(err)
	return absolute
}

// SkipUnlessTheReleaseRuns runs the release, and skips the test if that refuses its input.
func (c comparison) SkipUnlessTheReleaseRuns(args ...string) {
	c.t.Helper()
	c.Binary = c.release
	run := c.Start(args...)
	status, err := run.Wait(patience)
	c.Must(err)
	if status != 0 {
		c.t.Skipf("the release refuses this: %s", run.Stderr())
	}
}

// WantSameFile runs a command with each build, and compares the file whose
// name is its last argument. It leaves this build's file in place.
func (c comparison) WantSameFile(args ...string) {
	c.t.Helper()
	path := filepath.Join(c.Dir, args[len(args)-1])
	input := args[slices.Index(args, "-i")+1]
	var written [][]string
	for _, c.Binary = range []string{c.release, binary} {
		c.Must(os.RemoveAll(path))
		c.MustRun(args...)
		switch format := filepath.Ext(path); {
		case format == ".avro":
			written = append(written, c.Container(path))
		case format == ".parquet" && filepath.Ext(input) == format:
			written = append(written, c.ParquetRows(path))
		default:
			written = append(written, strings.SplitAfter(c.Text(path), "\n"))
		}
	}
	c.WantSame(strings.Join(args, " "), written[0], written[1])
}

// Container returns an Avro file's schema and then its records. It leaves out
// the framing, whose sync marker and block sizes are the writer's choice.
func (s *scene) Container(path string) []string {
	s.t.Helper()
	reader, err := goavro.NewOCFReader(strings.NewReader(s.Text(path)))
	s.Must(err)
	parts := []string{string(reader.MetaData()["avro.schema"])}
	for reader.Scan() {
		record, err := reader.Read()
		s.Must(err)
		parts = append(parts, fmt.Sprintf("%#v", record))
	}
	s.Must(reader.Err())
	return parts
}

// ParquetRows returns a Parquet file's schema and then its rows. It leaves out
// where pages end, which from Parquet to Parquet follows the chunks of a pass.
func (s *scene) ParquetRows(path string) []string {
	s.t.Helper()
	reader := parquet.NewReader(strings.NewReader(s.Text(path)))
	parts := []string{reader.Schema().String()}
	row := make([]parquet.Row, 1)
	for range reader.NumRows() {
		if n, err := reader.ReadRows(row); n != 1 {
			s.t.Fatalf("%s ends after %d rows: %v", path, len(parts)-1, err)
		}
		var text []byte
		for _, value := range row[0] {
			text = fmt.Appendf(text, "%d %d %x; ", value.Column(), value.DefinitionLevel(), value.Bytes())
		}
		parts = append(parts, string(text))
	}
	return parts
}

// WantSame fails at the first line or record that differs.
func (c comparison) WantSame(what string, released, built []string) {
	c.t.Helper()
	for i := range min(len(released), len(built)) {
		if released[i] != built[i] {
			c.t.Fatalf("%s differs at item %d:\nthe release: %.600q\nthis build:  %.600q", what, i+1, released[i], built[i])
		}
	}
	if len(released) != len(built) {
		c.t.Fatalf("%s has %d items from the release, and %d from this build", what, len(released), len(built))
	}
}

// WantSameTopics runs a pipeline of each build over the scene's input and label
// topics, and compares their output and dead letters. It returns how many of each there are.
func (c comparison) WantSameTopics(features string) (outputs, deadLetters int) {
	c.t.Helper()
	config := c.Config(strings.NewReplacer("${NAME}-in", c.Input, "${NAME}-labels", c.Labels()).Replace(features + live))
	var output, rejected [][]string
	for i, program := range []string{c.release, binary} {
		name := fmt.Sprint(c.Name, "-", i)
		c.Binary = program
		c.Env["NAME"] = name
		c.CreateTopic(name+"-out", samePartitions)
		c.MustRun("run", "-c", config, "--until-end")
		output = append(output, describeRecords(c.Read(name+"-out")))
		// A dead letter is stamped when it is written, and has no set partition.
		letters := c.Read(name + "-rejected")
		for i, letter := range letters {
			withoutCause(letter)
			letters[i] = &kgo.Record{Key: letter.Key, Value: letter.Value, Headers: letter.Headers}
		}
		rejected = append(rejected, slices.Sorted(slices.Values(describeRecords(letters))))
	}
	c.WantSame("the output topic", output[0], output[1])
	c.WantSame("the dead-letter topic", rejected[0], rejected[1])
	if len(output[0]) == 0 {
		c.t.Fatal("neither build gave any output")
	}
	return len(output[0]), len(rejected[0])
}

// withoutCause cuts from a dead letter's error the cause or the cure that this build adds to the release's words.
func withoutCause(letter *kgo.Record) {
	for i, h := range letter.Headers {
		if h.Key == "streamenc-error" {
			letter.Headers[i].Value, _, _ = bytes.Cut(h.Value, []byte("; "))
		}
	}
}

// samePartitions is how many partitions the compared pipelines' input and output have.
const samePartitions = 3

func describeRecords(records []*kgo.Record) (described []string) {
	for _, r := range records {
		described = append(described, fmt.Sprintf("partition %d, time %d, key %q (null: %t), value %x, headers %q",
			r.Partition, r.Timestamp.UnixMilli(), r.Key, r.Key == nil, r.Value, r.Headers))
	}
	return described
}

func TestSameFilesAsTheRelease(t *testing.T) {
	releaseBinary(t)
	t.Parallel()
	for _, format := range outputFormats {
		t.Run(format, func(t *testing.T) {
			c := newComparison(t)
			example := func(path string) string { return c.Abs("../examples/" + path) }
			out := "out." + format
			c.WantSameFile("backfill", "-c", example("fraud/streamenc.yaml"), "-i", example("fraud/payments.csv"),
				"--labels", example("fraud/chargebacks.csv"), "--with-labels", "-o", "fraud."+format)
			c.WantSameFile("backfill", "-c", example("demand/streamenc.yaml"), "-i", example("demand/sales.csv"), "-o", out)

			fit := []string{"fit", "-c", example("churn/streamenc.yaml"), "-i", example("churn/customers.csv")}
			c.WantSameFile(slices.Concat(fit, []string{"-o", out})...)
			c.WantSameFile(slices.Concat(fit, []string{"--model", "model.json"})...)
			c.WantSameFile("transform", "--model", "model.json", "-i", example("churn/new-customers.csv"), "-o", out)

			// The format as an input, with columns of each type.
			config := c.Config("event: {time: created_at}\nfeatures: [{name: seen, kind: count, by: [card], window: 30d}]")
			c.WantSameFile("backfill", "-c", config, "-i", "fraud."+format, "-o", out)
			c.WantSameFile("backfill", "-c", config, "-i", "fraud."+format, "-o", "out.jsonl")
		})
	}
	if !*samePublic {
		return
	}
	for _, format := range []string{"csv", "jsonl", "avro", "parquet"} {
		t.Run("flights/"+format, func(t *testing.T) {
			c := newComparison(t)
			c.WantSameFile("backfill", "-c", c.Config(flightFeatures+landingInFlight), "-i", flightsFile(t), "-o", "out."+format)
		})
	}
	eachConformanceCase(t, func(c comparison, command []string) {
		for _, format := range []string{"csv", "jsonl", "avro", "parquet"} {
			c.WantSameFile(slices.Concat(command, []string{"-o", "out." + format})...)
		}
	})
}

func TestSameTopicsAsTheRelease(t *testing.T) {
	releaseBinary(t)
	t.Parallel()
	for name, features := range map[string]string{"labels in events": inlineFeatures, "labels on a topic": streamFeatures} {
		t.Run(name, func(t *testing.T) {
			c := newComparison(t)
			c.CreateTopic(c.Input, samePartitions)
			c.CreateTopic(c.Labels(), 2)
			all := makePast(61, 5000)
			records := c.PaymentRecords(all.payments)
			random := rand.New(rand.NewPCG(61, 3))
			for i, r := range records {
				r.Headers = []kgo.RecordHeader{{Key: "trace", Value: fmt.Append(nil, i)}}
			}
			// Swaps make some events late. One is a tombstone, and one is cut short.
			for range 100 {
				i := random.IntN(len(records) - 40)
				records[i], records[i+40] = records[i+40], records[i]
			}
			records[7].Value = nil
			records[9].Value = records[9].Value[:8]
			c.Produce(append(records, c.ChargebackRecords(all.chargebacks)...)...)
			if outputs, deadLetters := c.WantSameTopics(features); outputs != len(records)-2 || deadLetters < 2 {
				t.Errorf("%d records gave %d outputs and %d dead letters", len(records), outputs, deadLetters)
			}
		})
	}
	if !*samePublic {
		return
	}
	t.Run("flights", func(t *testing.T) {
		c := newComparison(t)
		features := flightFeatures + landingInFlight
		c.CreateTopic(c.Input, samePartitions)
		c.MustRun("publish", "-c", c.Config(features+live), "-i", flightsFile(t), "--key", "tailnum")
		if outputs, _ := c.WantSameTopics(features); outputs != flightCount {
			t.Errorf("%d of %d flights came out", outputs, flightCount)
		}
	})
	eachConformanceCase(t, func(c comparison, command []string) {
		// The cases are written for files, so their label streams name no topic.
		const topic = `topic: "$${NAME}-labels"`
		features := c.Text(filepath.Join(c.Dir, "config.yaml"))
		features = regexp.MustCompile(`labels: \{`).ReplaceAllString(features, "${0}"+topic+", ")
		features = regexp.MustCompile(`labels:(\n +)`).ReplaceAllString(features, "${0}"+topic+"${1}")
		config := c.Config(features + live)
		c.CreateTopic(c.Input, samePartitions)
		c.SkipUnlessTheReleaseRuns("publish", "-c", config, "-i", "events.csv")
		if slices.Contains(command, "--labels") {
			c.CreateTopic(c.Labels(), 1)
			c.SkipUnlessTheReleaseRuns("publish", "-c", config, "-i", "labels.csv", "--topic", c.Labels())
		}
		c.WantSameTopics(features)
	})
}

// eachConformanceCase runs a subtest for each case that the release can do,
// in a copy of its folder. The command is the case's own, with no output.
func eachConformanceCase(t *testing.T, test func(c comparison, command []string)) {
	t.Run("conformance", func(t *testing.T) {
		const folder = "../../shared/conformance/cases"
		cases, err := os.ReadDir(folder)
		if err != nil {
			t.Skip("the conformance cases are not beside the checkout")
		}
		for _, entry := range cases {
			t.Run(entry.Name(), func(t *testing.T) {
				t.Parallel()
				c := newComparison(t)
				c.Must(os.CopyFS(c.Dir, os.DirFS(filepath.Join(folder, entry.Name()))))
				command := append(strings.Fields(c.Text(filepath.Join(c.Dir, "args"))), "-c", "config.yaml", "-i", "events.csv")
				c.SkipUnlessTheReleaseRuns(slices.Concat(command, []string{"-o", "out.csv"})...)
				test(c, command)
			})
		}
	})
}
