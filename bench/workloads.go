package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/goccy/go-yaml"

	"github.com/streamenc/streamenc/encoder"
)

// workload is a config, the records that it is given, and the judge of its values.
type workload struct {
	// name is for folders, and title for people.
	name, title string
	// config has no connections.
	config string
	dataset
	events int
	*shape
	// labels is nil if no target has a label stream.
	labels  *labelStream
	columns []column
	check   func(*output) error
	// sealing is zero unless a live run keeps its logs in files.
	sealing encoder.Sealing
}

// shape is how payments are written as records.
type shape struct {
	topic        *topicFormat
	csv, parquet fileFormat
}

// column is a feature in the output.
type column struct {
	name     string
	nullable bool
	// tolerance is 0 for a value that must be exact but for rounding.
	tolerance float64
}

func named(names ...string) (all []column) {
	for _, name := range names {
		all = append(all, column{name: name})
	}
	return all
}

// first returns the workload on fewer of the same payments.
func (w workload) first(events int) workload {
	w.events = events
	return w
}

func (w workload) describe() string { return describe(w.dataset, w.events) }

const plainWorkload = `
event: {time: created_at, time_unit: us}
targets:
  declined: {field: declined}
features:
  - {name: card_risk, by: [card]}
  - {name: device_risk, by: [device]}
  - {name: merchant_risk, by: [merchant]}
  - {name: mcc_risk, by: [mcc]}
`

func fourMeans(d dataset, events int) workload {
	return workload{
		name: "means", title: "4 means", config: plainWorkload, dataset: d, events: events, shape: paymentShape,
		columns: meanColumns, check: (*output).checkMeans,
	}
}

func (h *harness) means() workload { return fourMeans(h.payments(), h.events) }

// fewMeans has about as many categories as a table of flights.
func (h *harness) fewMeans() workload {
	w := fourMeans(newDataset(h.events, min(4000, h.categories)), h.events)
	w.name = "means-few"
	return w
}

const richConfig = `
event: {time: created_at, time_unit: us, id: id}
targets:
  fraud:
    labels: {topic: chargebacks, id: id, time: reported_at, value: 1, horizon: 2h, default: 0}
  declined: {field: declined, delay: 2s}
  amount: {field: amount, type: continuous}
features:
  - {name: mcc_fraud, by: [mcc], of: fraud}
  - {name: merchant_fraud, by: [merchant], of: fraud, smoothing: 50, prior: mcc_fraud, half_life: 6h}
  - {name: card_fraud, by: [card], of: fraud, half_life: 6h}
  - {name: device_fraud, kind: woe, by: [device], of: fraud}
  - {name: card_declines, by: [card], of: declined}
  - {name: merchant_declines_1h, by: [merchant], of: declined, window: 1h}
  - {name: card_mcc_declines_4h, by: [card, mcc], of: declined, window: 4h}
  - {name: card_payments_1h, kind: count, by: [card], window: 1h}
  - {name: device_payments_10m, kind: count, by: [device], window: 10m}
  - {name: card_spend_4h, kind: sum, by: [card], of: amount, window: 4h}
  - {name: merchant_amount, by: [merchant], of: amount, half_life: 1h}
  - {name: device_share, kind: frequency, by: [device], forget_after: 12h}
`

var richColumns = named("mcc_fraud", "merchant_fraud", "card_fraud", "device_fraud", "card_declines", "merchant_declines_1h",
	"card_mcc_declines_4h", "card_payments_1h", "device_payments_10m", "card_spend_4h", "merchant_amount", "device_share")

// rich has the same day's payments as the four means, but only its first half.
func (h *harness) rich() workload {
	return workload{
		name: "rich", title: "12 features", config: richConfig, dataset: h.payments(), events: h.events / 2, shape: paymentShape,
		labels: chargebacks, columns: richColumns, check: bySample(richOracle),
	}
}

var fraudColumns = []column{
	{name: "card_payments_1h"}, {name: "card_payments_1d"}, {name: "ip_payments"}, {name: "device_payments"},
	{name: "spend_1d"}, {name: "spend_7d"}, {name: "declines"}, {name: "decline_streak"},
	{name: "usual", nullable: true}, {name: "baseline", nullable: true}, {name: "amount_ratio", nullable: true},
	{name: "amount_z", tolerance: stdTolerance}, {name: "largest", nullable: true}, {name: "median", nullable: true, tolerance: quantileTolerance},
	{name: "card_merchants"}, {name: "device_cards"}, {name: "new_pair", nullable: true},
	{name: "since_last", nullable: true}, {name: "card_age", nullable: true}, {name: "merchant_since_fraud", nullable: true},
	{name: "km_per_hour", nullable: true}, {name: "domain_risk"}, {name: "hour_risk"}, {name: "bin_risk"},
	{name: "card_chargebacks"}, {name: "merchant_loss_rate"}, {name: "merchant_share"}, {name: "received"},
}

// fraud is the card-fraud example as it stands.
func (h *harness) fraud() workload {
	// With fewer, no log would fill a file.
	events := max(h.events/5, 4000)
	return workload{
		name: "fraud", title: "card-fraud example", config: h.fraudConfig, dataset: newFraudDataset(events), events: events, shape: fraudShape,
		labels: disputes, columns: fraudColumns, check: bySample(fraudOracle),
		sealing: encoder.Sealing{
			KeepRows: min(encoder.DefaultSealing.KeepRows, int64(events*3/10)),
			FileRows: min(encoder.DefaultSealing.FileRows, int64(max(512, events/10))),
		},
	}
}

var windowColumns = []column{
	{name: "card_payments_1h"}, {name: "card_payments_1d"}, {name: "ip_payments"}, {name: "device_payments"},
	{name: "spend_1d"}, {name: "spend_7d"}, {name: "declines"}, {name: "usual"}, {name: "baseline"},
	{name: "spread", tolerance: stdTolerance}, {name: "largest"}, {name: "median", tolerance: quantileTolerance},
	{name: "card_merchants"}, {name: "device_cards"}, {name: "received"},
}

// windows is the example's features that have a window, each of them written out.
func (h *harness) windows() (workload, error) {
	var config struct {
		Event, Fields yaml.MapSlice
		Features      []map[string]any
	}
	if err := yaml.Unmarshal([]byte(h.fraudConfig), &config); err != nil {
		return workload{}, err
	}
	config.Features = slices.DeleteFunc(config.Features, func(f map[string]any) bool { return f["window"] == nil })
	for _, f := range config.Features {
		delete(f, "output")
	}
	text, err := yaml.Marshal(config)
	w := h.fraud()
	w.name = "windows"
	w.title = "card-fraud windows"
	w.config = string(text)
	w.labels = nil
	w.columns = windowColumns
	return w, err
}

// backfillFlags are those that give a file of labels to each target that reads it.
func (w workload) backfillFlags(labelFile string) (flags []string) {
	if w.labels != nil {
		for _, target := range w.labels.targets {
			flags = append(flags, "--labels", target+"="+labelFile)
		}
	}
	return flags
}

// writeWorkloads gives each workload a folder with its config and its input, and prints how to backfill it.
func (h *harness) writeWorkloads(stdout io.Writer) error {
	windows, err := h.windows()
	if err != nil {
		return err
	}
	for _, w := range []workload{h.means(), h.fewMeans(), h.rich(), h.fraud(), windows} {
		if len(h.workloads) > 0 && !slices.Contains(h.workloads, w.name) {
			continue
		}
		folder := filepath.Join(h.writeTo, w.name)
		if err := os.MkdirAll(folder, 0o755); err != nil {
			return err
		}
		config, labels := filepath.Join(folder, "streamenc.yaml"), filepath.Join(folder, "labels.csv")
		err := os.WriteFile(config, []byte(w.config), 0o644)
		for _, format := range []fileFormat{w.csv, w.parquet} {
			err = errors.Join(err, format.create(filepath.Join(folder, "payments"+format.extension()), w.dataset, w.events))
		}
		if w.labels != nil {
			err = errors.Join(err, os.WriteFile(labels, []byte(w.labels.csv(w.dataset, w.events)), 0o644))
		}
		if err != nil {
			return err
		}
		command := []string{"streamenc backfill -c", config, "-i", filepath.Join(folder, "payments.csv"), "-o", filepath.Join(folder, "encoded.csv")}
		if _, err := fmt.Fprintln(stdout, strings.Join(append(command, w.backfillFlags(labels)...), " ")); err != nil {
			return err
		}
	}
	return nil
}

var workloadNames = []string{"means", "means-few", "rich", "fraud", "windows"}
