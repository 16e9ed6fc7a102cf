package main

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/encoding/protowire"
)

// topicFormat is how payments are put on a topic, and how their output is checked.
type topicFormat struct {
	// title is for people, and settings is what the product's kafka section needs.
	title, settings string
	// schema has no text if the records are plain. Indexes follows its ID in a frame.
	schema  sr.Schema
	indexes []byte
	append  func(p payment, dst []byte) []byte
	add     func(o *output, record []byte) error
}

const paymentProto = `syntax = "proto3";
message Payment {
  string id = 1; int64 created_at = 2; string card = 3; string device = 4; string merchant = 5; string mcc = 6;
  double amount = 7; string currency = 8; string description = 9; bool declined = 10;
}`

var (
	avroTopic = &topicFormat{title: "Avro", schema: sr.Schema{Schema: paymentSchema}, append: payment.appendAvro, add: (*output).addAvro}
	jsonTopic = &topicFormat{title: "JSON", settings: ", format: json", append: payment.appendJSON, add: (*output).addJSON}

	protobufTopic = &topicFormat{
		title: "Protobuf", settings: ", format: protobuf", schema: sr.Schema{Schema: paymentProto, Type: sr.TypeProtobuf}, indexes: []byte{0},
		append: payment.appendProtobuf, add: (*output).addProtobuf,
	}
)

func formatsRow(h *harness) (section, error) {
	d := h.payments()
	avro, err := h.sharedInput(d, partitions, h.events)
	if err != nil {
		return section{}, err
	}
	contenders := []contender{h.plain(avroTopic.title, h.current(), avro, plan{steady: true})}
	for _, format := range []*topicFormat{jsonTopic, protobufTopic} {
		in, err := h.newInputAs(format, d, partitions, h.events)
		if err != nil {
			return section{}, err
		}
		defer h.remove(in.topic)
		contenders = append(contenders, h.plain(format.title, h.current(), in, plan{steady: true}))
	}
	all, err := h.interleave(contenders...)
	if err != nil {
		return section{}, err
	}
	s := section{Note: describe(d, h.events) + "."}
	for _, other := range all[1:] {
		s.compare("Live events/s, "+other.name, rate, other, all[0])
	}
	return s, nil
}

func (p payment) appendJSON(dst []byte) []byte {
	dst = append(p.appendID(append(dst, `{"id":"`...)), `","created_at":`...)
	dst = strconv.AppendInt(dst, p.time, 10)
	for field, category := range p.categories {
		dst = append(append(append(dst, `,"`...), groupedBy[field]...), `":"`...)
		dst = append(appendCategory(dst, field, category), '"')
	}
	dst = strconv.AppendFloat(append(dst, `,"amount":`...), p.amount(), 'f', -1, 64)
	dst = append(append(append(dst, `,"currency":"`...), p.currency()...), `","description":"`...)
	dst = append(p.appendDescription(dst), `","declined":`...)
	return append(strconv.AppendBool(dst, p.declined), '}')
}

func (o *output) addJSON(record []byte) error {
	var fields struct {
		CreatedAt int64     `json:"created_at"`
		Card      float64   `json:"card_risk"`
		Device    float64   `json:"device_risk"`
		Merchant  float64   `json:"merchant_risk"`
		MCC       float64   `json:"mcc_risk"`
		AsOf      time.Time `json:"streamenc_as_of"`
	}
	if err := json.Unmarshal(record, &fields); err != nil {
		return fmt.Errorf("the output has a record that is no payment: %w", err)
	}
	index := o.indexOf(fields.CreatedAt)
	row, err := o.claim(index, fields.AsOf.UnixMicro())
	if err != nil {
		return err
	}
	o.scratch = o.payment(index).appendJSON(o.scratch[:0])
	if !bytes.HasPrefix(record, o.scratch[:len(o.scratch)-len("}")]) {
		return fmt.Errorf("the output of payment %d does not begin as its input", index)
	}
	copy(row, []float64{fields.Card, fields.Device, fields.Merchant, fields.MCC})
	return nil
}

// appendProtobuf appends a message of paymentProto, which leaves out a false.
func (p payment) appendProtobuf(dst []byte) []byte {
	var text [192]byte
	add := func(number protowire.Number, text []byte) {
		dst = protowire.AppendBytes(protowire.AppendTag(dst, number, protowire.BytesType), text)
	}
	add(1, p.appendID(text[:0]))
	dst = protowire.AppendVarint(protowire.AppendTag(dst, 2, protowire.VarintType), uint64(p.time))
	for field, category := range p.categories {
		add(protowire.Number(3+field), appendCategory(text[:0], field, category))
	}
	dst = protowire.AppendFixed64(protowire.AppendTag(dst, 7, protowire.Fixed64Type), math.Float64bits(p.amount()))
	add(8, []byte(p.currency()))
	add(9, p.appendDescription(text[:0]))
	if p.declined {
		dst = append(protowire.AppendTag(dst, 10, protowire.VarintType), 1)
	}
	return dst
}

// valuesOf returns the bytes after each tag of a message, in order.
func valuesOf(message []byte) (values [][]byte) {
	for {
		_, _, size := protowire.ConsumeField(message)
		if size < 0 {
			return values
		}
		_, _, tag := protowire.ConsumeTag(message)
		values = append(values, message[tag:size])
		message = message[size:]
	}
}

// addProtobuf knows the added fields by their order.
func (o *output) addProtobuf(record []byte) error {
	body := record[min(len(record), frameSize+1):]
	values := valuesOf(body)
	if len(values) < 2 {
		return fmt.Errorf("the output has a record that is no payment: %x", record)
	}
	createdAt, _ := binary.Uvarint(values[1])
	index := o.indexOf(int64(createdAt))
	o.scratch = o.payment(index).appendProtobuf(o.scratch[:0])
	rest, intact := bytes.CutPrefix(body, o.scratch)
	added := valuesOf(rest)
	if !intact || len(added) != o.width+2 {
		return fmt.Errorf("the output of payment %d is not its input followed by %d features", index, o.width)
	}
	timestamp, _ := protowire.ConsumeBytes(added[o.width])
	var secondsAndNanos [2]uint64
	for i, value := range valuesOf(timestamp) {
		secondsAndNanos[i], _ = binary.Uvarint(value)
	}
	row, err := o.claim(index, int64(secondsAndNanos[0]*1e6+secondsAndNanos[1]/1e3))
	for i := range row {
		bits, _ := protowire.ConsumeFixed64(added[i])
		row[i] = math.Float64frombits(bits)
	}
	return err
}
