package main

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"time"
)

// labelStream is the reports that follow some payments, on a topic or in a file of their own.
type labelStream struct {
	// topic is its name in the config, and targets are those that read it.
	topic          string
	targets        []string
	schema, header string
	// about returns a payment's report, if it ever gets one.
	about      func(p payment) (report, bool)
	appendAvro func(dst []byte, r report) []byte
	line       func(r report) string
}

// report is a chargeback or a dispute.
type report struct {
	payment payment
	time    int64
	reason  string
}

const fraudReason = "fraud"

func (r report) appendAvro(dst []byte) []byte {
	return binary.AppendVarint(appendAvroString(dst, r.payment.appendID(nil)), r.time)
}

const chargebackSchema = `{"type":"record","name":"Chargeback","fields":[{"name":"id","type":"string"},{"name":"reported_at","type":"long"}]}`

// One payment in a hundred is charged back, after half an hour.
var chargebacks = &labelStream{
	topic: "chargebacks", targets: []string{"fraud"}, schema: chargebackSchema, header: "id,reported_at",
	about: func(p payment) (report, bool) {
		return report{p, p.time + 30*minute, fraudReason}, p.noise>>20%100 == 0
	},
	appendAvro: func(dst []byte, r report) []byte { return r.appendAvro(dst) },
	line:       func(r report) string { return fmt.Sprintf("%s,%d", r.payment.appendID(nil), r.time) },
}

// Three payments in two hundred are disputed, 2 to 10 days later. Two of the three are about fraud.
var disputes = &labelStream{
	topic: "card-disputes", targets: []string{"fraud", "fraud_by_amount"}, header: "id,reported_at,reason",
	schema: `{"type":"record","name":"Dispute","fields":[{"name":"id","type":"string"},
{"name":"reported_at","type":{"type":"long","logicalType":"timestamp-micros"}},{"name":"reason","type":"string"}]}`,
	about: func(p payment) (report, bool) {
		r, draw := report{p, p.time + 2*day + int64(mix(p.noise+7)%uint64(8*day)), fraudReason}, p.noise>>20%200
		if draw == 0 {
			r.reason = "not_delivered"
		}
		return r, draw < 3
	},
	appendAvro: func(dst []byte, r report) []byte { return appendAvroString(r.appendAvro(dst), []byte(r.reason)) },
	line: func(r report) string {
		return fmt.Sprintf("%s,%s,%s", r.payment.appendID(nil), appendISO(nil, r.time), r.reason)
	},
}

func appendISO(dst []byte, micros int64) []byte {
	return time.UnixMicro(micros).UTC().AppendFormat(dst, "2006-01-02T15:04:05.000000Z")
}

// during returns, in order of time, the reports that arrive during the first n payments,
// and one more. That one tells a peer which goes by watermarks that it has had them all.
func (s *labelStream) during(d dataset, n int) (all []report) {
	end := d.timeOf(n)
	var next report
	for i := 0; i < n || next.time == 0; i++ {
		switch r, reported := s.about(d.payment(i)); {
		case reported && r.time < end:
			all = append(all, r)
		case reported && next.time == 0:
			next = r
		}
	}
	slices.SortStableFunc(all, func(a, b report) int { return cmp.Compare(a.time, b.time) })
	return append(all, next)
}

func (s *labelStream) csv(d dataset, n int) string {
	lines := []string{s.header}
	for _, r := range s.during(d, n) {
		lines = append(lines, s.line(r))
	}
	return strings.Join(lines, "\n") + "\n"
}
