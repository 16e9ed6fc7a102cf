package main

import (
	"encoding/binary"
	"math"
	"strconv"

	"github.com/twmb/franz-go/pkg/sr"
)

// newFraudDataset spreads so many payments over 60 days, as the example's are, with about ten for each card.
func newFraudDataset(events int) dataset {
	d := newDataset(events, events/6)
	d.step = 60 * day / int64(events)
	d.uneven = true
	d.evenCards = true
	return d
}

// absent is the number of a field that is null.
const absent = -1

// cardPayment is a payment with the fields of the card-fraud example, as numbers.
type cardPayment struct {
	payment
	// card is also the payer's number. A merchant below 0 is the payer -1-merchant.
	card, merchant int
	// A payment at a till has none of these.
	ip, device, domain int
	lat, lon           float64
}

var (
	domains = [...]string{"a.example", "b.example", "B.example", "mail.example", "post.example", "web.example", "x.example"}
	cities  = [...][2]float64{{48.9, 2.4}, {52.5, 13.4}, {51.5, -0.1}, {40.4, -3.7}, {41.9, 12.5}, {59.3, 18.1}, {40.7, -74}}
)

// asCardPayment makes most payments from the holder's own device, address and city.
func (p payment) asCardPayment() cardPayment {
	c := cardPayment{payment: p, card: p.categories[card], merchant: p.categories[merchant], ip: absent, device: absent, domain: absent}
	holder, draw, other := mix(^uint64(c.card)), mix(p.noise+6), p.categories[device]
	city := holder >> 8
	switch way := draw % 10; {
	case way == 0:
		c.ip = 2*other + 1
		c.device = 2*other + 1
		c.domain = other % len(domains)
		city = draw >> 32
	case way > 2:
		c.ip = 2 * c.card
		c.device = 2 * c.card
		c.domain = int(holder % uint64(len(domains)))
	}
	if draw>>16%32 == 0 {
		c.merchant = -1 - other
	}
	place := cities[city%uint64(len(cities))]
	c.lat = place[0]
	c.lon = place[1]
	return c
}

// bin is the card number's first six digits.
func (c cardPayment) bin() int { return 400_000 + c.card%2*100_000 + c.card%300 }

// fraudRecord is a record of the example. Empty text is null.
type fraudRecord struct {
	ID       string  `parquet:"id,plain"`
	At       int64   `parquet:"at,plain,timestamp(microsecond)"`
	Type     string  `parquet:"type,dict"`
	Card     string  `parquet:"card,plain"`
	Payer    string  `parquet:"payer,plain"`
	Merchant string  `parquet:"merchant,dict"`
	IP       string  `parquet:"ip,plain,optional"`
	Device   string  `parquet:"device,plain,optional"`
	Email    string  `parquet:"email,plain,optional"`
	Lat      float64 `parquet:"lat,dict"`
	Lon      float64 `parquet:"lon,dict"`
	Amount   float64 `parquet:"amount,plain"`
	Status   string  `parquet:"status,dict"`
}

func (p payment) fraudRecord() fraudRecord {
	c := p.asCardPayment()
	r := fraudRecord{
		ID: string(p.appendID(nil)), At: p.time, Type: "payment", Card: strconv.Itoa(c.bin()) + "-" + strconv.Itoa(c.card),
		Payer: "u" + strconv.Itoa(c.card), Merchant: "m" + strconv.Itoa(c.merchant), Lat: c.lat, Lon: c.lon, Amount: p.amount(), Status: "ok",
	}
	if c.merchant < 0 {
		r.Merchant = "u" + strconv.Itoa(-1-c.merchant)
	}
	if c.device != absent {
		r.IP = "10." + strconv.Itoa(c.ip>>16) + "." + strconv.Itoa(c.ip>>8&255) + "." + strconv.Itoa(c.ip&255)
		r.Device = "d" + strconv.Itoa(c.device)
		r.Email = r.Payer + "@" + domains[c.domain]
	}
	if p.declined {
		r.Status = "declined"
	}
	return r
}

const (
	fraudHeader = "id,at,type,card,payer,merchant,ip,device,email,lat,lon,amount,status"
	fraudSchema = `{"type":"record","name":"CardPayment","fields":[{"name":"id","type":"string"},
{"name":"at","type":{"type":"long","logicalType":"timestamp-micros"}},{"name":"type","type":"string"},
{"name":"card","type":"string"},{"name":"payer","type":"string"},{"name":"merchant","type":"string"},
{"name":"ip","type":["null","string"]},{"name":"device","type":["null","string"]},{"name":"email","type":["null","string"]},
{"name":"lat","type":"double"},{"name":"lon","type":"double"},{"name":"amount","type":"double"},{"name":"status","type":"string"}]}`
)

var fraudShape = &shape{
	topic: &topicFormat{
		title: "Avro", schema: sr.Schema{Schema: fraudSchema}, append: payment.appendFraudAvro,
		add: func(o *output, record []byte) error { return o.addAvroOf(payment.appendFraudAvro, record) },
	},
	csv:     csvOf(fraudHeader, payment.appendFraudCSV),
	parquet: parquetOf(payment.fraudRecord),
}

// The branches of a union of null and a value, as Avro writes them.
const (
	avroNull  = 0
	avroValue = 2
)

func (p payment) appendFraudAvro(dst []byte) []byte {
	r := p.fraudRecord()
	dst = binary.AppendVarint(appendAvroString(dst, []byte(r.ID)), r.At)
	for _, text := range []string{r.Type, r.Card, r.Payer, r.Merchant} {
		dst = appendAvroString(dst, []byte(text))
	}
	for _, text := range []string{r.IP, r.Device, r.Email} {
		if text == "" {
			dst = append(dst, avroNull)
		} else {
			dst = appendAvroString(append(dst, avroValue), []byte(text))
		}
	}
	for _, number := range []float64{r.Lat, r.Lon, r.Amount} {
		dst = binary.LittleEndian.AppendUint64(dst, math.Float64bits(number))
	}
	return appendAvroString(dst, []byte(r.Status))
}

func (p payment) appendFraudCSV(dst []byte) []byte {
	r := p.fraudRecord()
	dst = appendISO(append(append(dst, r.ID...), ','), r.At)
	for _, text := range []string{r.Type, r.Card, r.Payer, r.Merchant, r.IP, r.Device, r.Email} {
		dst = append(append(dst, ','), text...)
	}
	for _, number := range []float64{r.Lat, r.Lon, r.Amount} {
		dst = strconv.AppendFloat(append(dst, ','), number, 'f', -1, 64)
	}
	return append(append(append(dst, ','), r.Status...), '\n')
}
