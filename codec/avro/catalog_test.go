package avro_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/uuid"
	"github.com/linkedin/goavro/v2"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"

	"github.com/streamenc/streamenc/codec/avro"
)

type registry struct {
	*srfake.Registry
	client *sr.Client
}

func newRegistry(t testing.TB) registry {
	t.Helper()
	server := srfake.New()
	t.Cleanup(server.Close)
	return registry{server, must(sr.NewClient(sr.URLs(server.URL())))}
}

func (r registry) add(t testing.TB, subject string, schema sr.Schema) sr.SubjectSchema {
	t.Helper()
	return must(r.client.CreateSchema(t.Context(), subject, schema))
}

func framed(id int, body []byte) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0}, uint32(id)), body...)
}

// singleObject takes its fingerprint from goavro, which has it right for plain types.
func singleObject(schema string, body []byte) []byte {
	return append(binary.LittleEndian.AppendUint64([]byte{0xC3, 0x01}, must(goavro.NewCodec(schema)).Rabin), body...)
}

func schemaFile(t testing.TB, schema string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "schema.avsc")
	if err := os.WriteFile(path, []byte(schema), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestEveryFramingResolves(t *testing.T) {
	r := newRegistry(t)
	r.add(t, "other", sr.Schema{Schema: `syntax = "proto3";`, Type: sr.TypeProtobuf})
	s := r.add(t, "payments-value", sr.Schema{Schema: paymentSchema})
	guid := uuid.MustParse(s.GUID)
	registered, file := must(avro.NewCatalog(r.client, "")), must(avro.NewCatalog(nil, schemaFile(t, paymentSchema)))
	both := must(avro.NewCatalog(r.client, schemaFile(t, recordJSON("Other", "x", `"int"`))))
	for name, tc := range map[string]struct {
		catalog *avro.Catalog
		value   []byte
		headers []avro.Header
	}{
		"ID":                      {registered, framed(s.ID, payment), nil},
		"GUID":                    {registered, payment, []avro.Header{{Key: "__value_schema_id", Value: append([]byte{1}, guid[:]...)}}},
		"single object, registry": {registered, singleObject(paymentSchema, payment), nil},
		"single object, file":     {file, singleObject(paymentSchema, payment), nil},
		"bare":                    {file, payment, nil},
		"ID beside a file":        {both, framed(s.ID, payment), nil},
	} {
		schema, body, err := tc.catalog.Resolve(t.Context(), tc.value, tc.headers)
		if err != nil || !strings.HasPrefix(schema.String(), "schema Payment") || !bytes.Equal(body, payment) {
			t.Fatalf("%s: %v, %x, %v", name, schema, body, err)
		}
		if n := testing.AllocsPerRun(10, func() {
			if again, _, _ := tc.catalog.Resolve(t.Context(), tc.value, tc.headers); again != schema {
				t.Errorf("%s: another *Schema the second time", name)
			}
		}); n > 0 {
			t.Errorf("%s: %v allocations for a known schema", name, n)
		}
	}
}

func TestBareRecordThatStartsLikeAFrame(t *testing.T) {
	r := newRegistry(t)
	id := r.add(t, "payments-value", sr.Schema{Schema: paymentSchema}).ID
	path := schemaFile(t, recordJSON("Bare", "x", `{"type":"fixed","name":"F","size":12}`))
	for _, client := range []*sr.Client{nil, r.client} {
		for _, value := range [][]byte{framed(id, make([]byte, 7)), singleObject(paymentSchema, make([]byte, 2))} {
			schema, body, err := must(avro.NewCatalog(client, path)).Resolve(t.Context(), value, nil)
			if err != nil || !strings.HasPrefix(schema.String(), "schema Bare") || !bytes.Equal(body, value) {
				t.Errorf("%x: %v, %x, %v", value, schema, body, err)
			}
		}
	}
	_, _, err := must(avro.NewCatalog(nil, path)).Resolve(t.Context(), framed(id, payment), nil)
	wantError(t, err, "set kafka.schema_registry")
}

func TestReferencesAreInlined(t *testing.T) {
	r := newRegistry(t)
	to := func(subjects ...string) (references []sr.SchemaReference) {
		for _, subject := range subjects {
			references = append(references, sr.SchemaReference{Name: subject, Subject: subject, Version: 1})
		}
		return references
	}
	r.add(t, "geo.Place", sr.Schema{Schema: recordJSON("geo.Place", "city", `"string"`)})
	r.add(t, "Shop", sr.Schema{Schema: recordJSON("Shop", "at", `"geo.Place"`), References: to("geo.Place")})
	r.add(t, "Card", sr.Schema{Schema: recordJSON("Card", "at", `"geo.Place"`), References: to("geo.Place")})
	id := r.add(t, "in-value", sr.Schema{Schema: recordJSON("Sale", "shop", `"Shop"`, "card", `"Card"`), References: to("Shop", "Card")}).ID

	schema, body, err := must(avro.NewCatalog(r.client, "")).Resolve(t.Context(), framed(id, wire("Oslo", "Lima")), nil)
	if err != nil {
		t.Fatal(err)
	}
	if got, err := scan(schema, body, "card.at.city"); err != nil || got[0] != "Lima" {
		t.Errorf("got %v, %v", got, err)
	}
	for _, text := range []string{schema.JSON(), must(schema.Enriched(risk)).JSON()} {
		if _, err := goavro.NewCodec(text); err != nil {
			t.Errorf("%s is not self-contained: %v", text, err)
		}
	}
}

func TestRecordsAtFault(t *testing.T) {
	r := newRegistry(t)
	proto := r.add(t, "proto", sr.Schema{Schema: `syntax = "proto3";`, Type: sr.TypeProtobuf}).ID
	invalid := r.add(t, "invalid", sr.Schema{Schema: `{"type":"nonsense"}`}).ID
	catalog := must(avro.NewCatalog(r.client, ""))
	for _, tc := range []struct {
		value, header []byte
		want          string
		unknown       bool
	}{
		{value: []byte{}, want: "no Confluent or single-object frame"},
		{value: []byte(`{"json": 1}`), want: "set schema_file"},
		{value: framed(99, nil), want: "no schema with ID 99", unknown: true},
		{value: framed(-1, nil), want: "no schema with ID -1", unknown: true},
		{value: singleObject(`"int"`, nil), want: "no schema with fingerprint", unknown: true},
		{header: bytes.Repeat([]byte{1}, 17), want: "no schema with GUID 01010101-", unknown: true},
		{header: []byte{1, 2}, want: "__value_schema_id"},
		{value: framed(proto, nil), want: "PROTOBUF, not Avro"},
		{value: framed(invalid, nil), want: "not valid Avro"},
	} {
		var headers []avro.Header
		if tc.header != nil {
			headers = []avro.Header{{Key: "__value_schema_id", Value: tc.header}}
		}
		_, _, err := catalog.Resolve(t.Context(), tc.value, headers)
		if fault, ok := errors.AsType[*avro.RecordError](err); !ok || fault.Unknown != tc.unknown || !strings.Contains(fault.Problem, tc.want) {
			t.Errorf("%x: error %#v does not say %q", tc.value, err, tc.want)
		}
	}
}

func TestRegistryTroubleIsNeverTheRecordsFault(t *testing.T) {
	r := newRegistry(t)
	value := framed(r.add(t, "in-value", sr.Schema{Schema: paymentSchema}).ID, payment)
	catalog := must(avro.NewCatalog(r.client, ""))
	for status, passes := range map[int]bool{500: true, 503: true, 429: true, 401: false, 403: false, 404: false} {
		r.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
			http.Error(w, "<html>a proxy</html>", status)
			return true
		})
		_, _, resolveErr := catalog.Resolve(t.Context(), value, nil)
		_, frameErr := catalog.Frame(t.Context(), record(), avro.Output{Topic: "out"})
		for _, err := range []error{resolveErr, frameErr} {
			if err == nil || errors.As(err, new(*avro.RecordError)) || errors.Is(err, avro.ErrUnavailable) != passes {
				t.Errorf("HTTP %d gave %v", status, err)
			}
		}
		r.ClearInterceptors()
	}
	if _, _, err := catalog.Resolve(t.Context(), value, nil); err != nil {
		t.Errorf("once it is back: %v", err)
	}
	r.Close()
	if _, _, err := catalog.Resolve(t.Context(), framed(77, nil), nil); !errors.Is(err, avro.ErrUnavailable) {
		t.Errorf("once it is gone: %v", err)
	}
}

func TestConcurrentReadersShareOneRequest(t *testing.T) {
	r := newRegistry(t)
	value := framed(r.add(t, "in-value", sr.Schema{Schema: paymentSchema}).ID, payment)
	var requests atomic.Int32
	r.Intercept(func(http.ResponseWriter, *http.Request) bool { requests.Add(1); return false })
	catalog := must(avro.NewCatalog(r.client, ""))
	var readers sync.WaitGroup
	for range 8 {
		readers.Go(func() {
			if _, _, err := catalog.Resolve(t.Context(), value, nil); err != nil {
				t.Error(err)
			}
		})
	}
	if readers.Wait(); requests.Load() != 1 {
		t.Errorf("%d requests", requests.Load())
	}
}

func TestFrameFollowsTheSubjectStrategy(t *testing.T) {
	r := newRegistry(t)
	catalog := must(avro.NewCatalog(r.client, ""))
	schema := must(must(avro.Parse(recordJSON("shop.Sale"))).Enriched(risk))
	for strategy, subject := range map[string]string{"topic": "out-value", "record": "shop.SaleEncoded", "topic_record": "out-shop.SaleEncoded"} {
		output := avro.Output{Topic: "out", Strategy: strategy}
		_, err := catalog.Frame(t.Context(), schema, output)
		wantError(t, err, fmt.Sprintf("subject %q lacks", subject))
		wantError(t, err, schema.JSON())
		for _, output.AutoRegister = range []bool{true, false} {
			frame := must(catalog.Frame(t.Context(), schema, output))
			if registered, _ := r.GetSchema(subject, 1); !bytes.Equal(frame, framed(registered.ID, nil)) {
				t.Errorf("%+v: frame %x, but %s has ID %d", output, frame, subject, registered.ID)
			}
		}
	}
}

func TestStripSchemaHeadersLeavesItsArgument(t *testing.T) {
	headers := []avro.Header{{Key: "__value_schema_id"}, {Key: "__key_schema_id"}}
	if got := avro.StripSchemaHeaders(headers); len(got) != 1 || got[0].Key != "__key_schema_id" || headers[0].Key != "__value_schema_id" {
		t.Errorf("got %v from %v", got, headers)
	}
}

func FuzzResolve(f *testing.F) {
	r := newRegistry(f)
	s := r.add(f, "in-value", sr.Schema{Schema: paymentSchema})
	path, guid := schemaFile(f, paymentSchema), uuid.MustParse(s.GUID)
	catalogs := []*avro.Catalog{must(avro.NewCatalog(r.client, "")), must(avro.NewCatalog(nil, path)), must(avro.NewCatalog(r.client, path))}
	frames := [][]byte{nil, framed(s.ID, nil), singleObject(paymentSchema, nil)}
	for _, frame := range frames {
		f.Add(slices.Concat(frame, payment), []byte{})
	}
	f.Add(payment, append([]byte{1}, guid[:]...))
	f.Fuzz(func(t *testing.T, value, header []byte) {
		var headers []avro.Header
		if len(header) > 0 {
			headers = []avro.Header{{Key: "__value_schema_id", Value: header}}
		}
		for i, catalog := range catalogs {
			_, body, err := catalog.Resolve(t.Context(), value, headers)
			if err != nil && !errors.As(err, new(*avro.RecordError)) {
				t.Fatalf("catalog %d: a record would stop the run: %v", i, err)
			}
			if err == nil && !slices.ContainsFunc(frames, func(frame []byte) bool { return bytes.Equal(slices.Concat(frame, body), value) }) {
				t.Fatalf("catalog %d: body %x does not follow a known frame", i, body)
			}
		}
	})
}
