package main

import (
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// The fields that the four means group by, as indexes of payment.categories.
const (
	card = iota
	device
	merchant
	mcc
	means
)

var (
	groupedBy = [means]string{"card", "device", "merchant", "mcc"}
	columns   = [means]string{"card_risk", "device_risk", "merchant_risk", "mcc_risk"}

	meanColumns = named(columns[:]...)
)

// smoothing is the default of the configs, and what every peer is given.
const smoothing = 10

const paymentFields = `{"name":"id","type":"string"},{"name":"created_at","type":"long"},
{"name":"card","type":"string"},{"name":"device","type":"string"},{"name":"merchant","type":"string"},{"name":"mcc","type":"string"},
{"name":"amount","type":"double"},{"name":"currency","type":"string"},{"name":"description","type":"string"},{"name":"declined","type":"boolean"}`

const (
	paymentSchema = `{"type":"record","name":"Payment","fields":[` + paymentFields + `]}`

	paymentHeader = "id,created_at,card,device,merchant,mcc,amount,currency,description,declined"

	frameSize = 5
	idSize    = 36
	// epoch is the time of payment 0, in microseconds.
	epoch = 1_735_689_600_000_000
)

// Durations, in microseconds.
const (
	second int64 = 1_000_000
	minute       = 60 * second
	hour         = 60 * minute
	day          = 24 * hour
)

// encodedSchema is what the peers write. Its bytes are laid out as the product's.
func encodedSchema(features []column) string {
	fields := []string{paymentFields}
	for _, c := range features {
		fields = append(fields, fmt.Sprintf(`{"name":%q,"type":"double"}`, c.name))
	}
	fields = append(fields, `{"name":"streamenc_as_of","type":"long"}`, `{"name":"streamenc_late","type":"boolean"}`)
	return `{"type":"record","name":"PaymentEncoded","fields":[` + strings.Join(fields, ",") + `]}`
}

var paymentShape = &shape{avroTopic, csvFormat, parquetFormat}

// dataset is an endless series of payments. Each is a pure function of its
// index, so any part can be made again for a check and none need be kept.
//
// No two payments have the same time. Peers that take "prior" to mean "earlier
// row" therefore give the same values as the product.
type dataset struct {
	// step is the microseconds between payments.
	step int64
	// sizes is how many categories each field can take.
	sizes [means]int
	// history is how many payments come before index 0, in a seed. They have every category.
	history int
	// drawn is how many of those, the newest, have random categories as later payments do.
	drawn int
	// uneven adds up to half a step to each time. Even times would compress as no real ones do.
	uneven bool
	// evenCards gives the busiest card four times the average, as is usual over months.
	evenCards bool
}

// newDataset spreads so many events over a day.
func newDataset(events, categories int) dataset {
	d := dataset{step: day / int64(events)}
	d.sizes[device] = categories * 35 / 100
	d.sizes[merchant] = categories * 3 / 100
	d.sizes[mcc] = min(400, categories/100)
	d.sizes[card] = categories - d.sizes[device] - d.sizes[merchant] - d.sizes[mcc]
	return d
}

type payment struct {
	time       int64
	categories [means]int
	declined   bool
	// noise decides the fields that no mean reads.
	noise uint64
}

// mix is the finalizer of SplitMix64.
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func uniform(x uint64) float64 { return float64(x>>11) / (1 << 53) }

func (d dataset) timeOf(index int) int64 {
	time := epoch + int64(index)*d.step
	if d.uneven {
		time += int64(mix(^uint64(index)) % uint64(d.step/2))
	}
	return time
}

func (d dataset) indexOf(time int64) int { return int((time - epoch) / d.step) }

// payment takes an index from -d.history on.
func (d dataset) payment(index int) payment {
	p := payment{time: d.timeOf(index), noise: mix(uint64(index))}
	for field := range mcc {
		// Cubing gives 1% of the categories a fifth of the payments.
		u := uniform(mix(p.noise + uint64(field)))
		p.categories[field] = int(u * u * u * float64(d.sizes[field]))
		if field == card && d.evenCards {
			p.categories[field] = int(u * (1 + 3*u) / 4 * float64(d.sizes[field]))
		}
		if index < -d.drawn {
			p.categories[field] = -index % d.sizes[field]
		}
	}
	p.categories[mcc] = p.categories[merchant] % d.sizes[mcc]
	p.declined = uniform(mix(p.noise+means)) < 0.02+0.2*uniform(mix(uint64(p.categories[merchant])))
	return p
}

// categoriesIn counts the distinct categories in the history and the first n payments.
func (d dataset) categoriesIn(n int) (count int) {
	var seen [means][]bool
	for field, size := range d.sizes {
		seen[field] = make([]bool, size)
	}
	for i := -d.history; i < n; i++ {
		for field, category := range d.payment(i).categories {
			if !seen[field][category] {
				seen[field][category] = true
				count++
			}
		}
	}
	return count
}

func (p payment) label() float64 {
	if p.declined {
		return 1
	}
	return 0
}

func (p payment) amount() float64 { return float64(100+p.noise>>8%20_000) / 100 }

func (p payment) currency() string { return [...]string{"EUR", "EUR", "USD", "GBP"}[p.noise>>32%4] }

func (p payment) appendID(dst []byte) []byte {
	var raw [16]byte
	binary.BigEndian.PutUint64(raw[:], p.noise)
	binary.BigEndian.PutUint64(raw[8:], mix(^p.noise))
	dst = hex.AppendEncode(dst, raw[:4])
	for _, part := range [][]byte{raw[4:6], raw[6:8], raw[8:10], raw[10:]} {
		dst = hex.AppendEncode(append(dst, '-'), part)
	}
	return dst
}

// appendCategory scatters the numbers, so that frequent categories do not sort or hash together.
func appendCategory(dst []byte, field, category int) []byte {
	if field == mcc {
		return strconv.AppendInt(dst, int64(1000+category), 10)
	}
	var raw [4]byte
	binary.BigEndian.PutUint32(raw[:], uint32(category)*2654435761)
	return hex.AppendEncode(append(dst, [...]string{"card-", "dev-", "m-"}[field]...), raw[:])
}

func (p payment) category(field int) string {
	return string(appendCategory(nil, field, p.categories[field]))
}

var words = strings.Fields("online order store pickup monthly plan renewal grocery fuel coffee ticket hotel deposit delivery express gift")

func (p payment) appendDescription(dst []byte) []byte {
	dst = strconv.AppendUint(append(dst, "ref "...), p.noise>>40, 10)
	picks := mix(p.noise ^ 0xff00)
	for range 1 + p.noise%16 {
		dst = append(append(dst, ' '), words[picks%16]...)
		picks /= 16
	}
	return dst
}

func appendAvroString(dst, text []byte) []byte {
	return append(binary.AppendVarint(dst, int64(len(text))), text...)
}

// appendAvro appends a record of paymentSchema, with no frame.
func (p payment) appendAvro(dst []byte) []byte {
	var text [192]byte
	dst = binary.AppendVarint(appendAvroString(dst, p.appendID(text[:0])), p.time)
	for field, category := range p.categories {
		dst = appendAvroString(dst, appendCategory(text[:0], field, category))
	}
	dst = binary.LittleEndian.AppendUint64(dst, math.Float64bits(p.amount()))
	dst = appendAvroString(appendAvroString(dst, []byte(p.currency())), p.appendDescription(text[:0]))
	return append(dst, byte(p.label()))
}

// appendCSV appends a line under paymentHeader.
func (p payment) appendCSV(dst []byte) []byte {
	dst = strconv.AppendInt(append(p.appendID(dst), ','), p.time, 10)
	for field, category := range p.categories {
		dst = appendCategory(append(dst, ','), field, category)
	}
	dst = strconv.AppendFloat(append(dst, ','), p.amount(), 'f', 2, 64)
	dst = append(append(append(dst, ','), p.currency()...), ',')
	return append(p.appendDescription(dst), ',', '0'+byte(p.label()), '\n')
}

// lookupJSON is a body for POST /v1/encode.
func (p payment) lookupJSON() string {
	return fmt.Sprintf(`{"card":%q,"device":%q,"merchant":%q,"mcc":%q}`, p.category(card), p.category(device), p.category(merchant), p.category(mcc))
}
