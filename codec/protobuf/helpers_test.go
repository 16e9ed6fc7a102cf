package protobuf_test

import (
	"context"
	"encoding/base64"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bufbuild/protocompile"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/streamenc/streamenc/codec"
	"github.com/streamenc/streamenc/codec/protobuf"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

const (
	commonProto = `syntax = "proto3"; package common; message Place { string city = 1; sint32 floor = 2; }`

	saleProto = `syntax = "proto3";
package shop;
import "common/place.proto";
import "confluent/type/decimal.proto";
import "google/protobuf/timestamp.proto";
import "google/protobuf/wrappers.proto";
import "google/type/date.proto";
option go_package = "example.com/shop";

enum Channel { CHANNEL_UNSPECIFIED = 0; WEB = 1; TILL = 2; }
message Merchant { string id = 1; int32 mcc = 2; common.Place place = 3; }
message Sale {
  message Item { string sku = 1; }
  string card_id = 1;
  google.protobuf.Timestamp at = 2;
  Merchant merchant = 3;
  Channel channel = 4;
  bool fraud = 5;
  optional int64 tip = 6;
  google.protobuf.DoubleValue score = 7;
  map<string, string> tags = 8;
  map<int32, Merchant> stops = 9;
  oneof payer { string person = 10; Merchant firm = 11; }
  uint64 big = 12;
  float ratio = 13;
  repeated Item items = 14;
  repeated fixed32 codes = 15;
  google.type.Date day = 16;
  confluent.type.Decimal price = 17;
  Sale refunds = 18;
  sfixed64 far = 300;
  reserved 1000 to max;
}
message Unused {}`
)

// describe compiles a file for the library, which the tests take as the judge of what bytes mean.
func describe(text string) protoreflect.FileDescriptor {
	sources := map[string]string{"main.proto": text, "common/place.proto": commonProto}
	compiler := protocompile.Compiler{Resolver: protocompile.CompositeResolver{
		&protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(sources)},
		&protocompile.SourceResolver{},
		protocompile.ResolverFunc(func(path string) (protocompile.SearchResult, error) {
			file, err := protoregistry.GlobalFiles.FindFileByPath(path)
			return protocompile.SearchResult{Desc: file}, err
		}),
	}}
	return must(compiler.Compile(context.Background(), "main.proto"))[0]
}

var (
	saleFile = describe(saleProto)
	sale     = saleFile.Messages().ByName("Sale")
)

// wire returns a message, given in the text format, as bytes.
func wire(message protoreflect.MessageDescriptor, text string) string {
	m := dynamicpb.NewMessage(message)
	if err := prototext.Unmarshal([]byte(text), m); err != nil {
		panic(err)
	}
	return string(must(proto.MarshalOptions{Deterministic: true}.Marshal(m)))
}

func serialized(file protoreflect.FileDescriptor) string {
	return base64.StdEncoding.EncodeToString(must(proto.Marshal(protodesc.ToFileDescriptorProto(file))))
}

// schemaFile writes a .proto file into a tree that has its import, and returns its path.
func schemaFile(t testing.TB, text string) string {
	root := t.TempDir()
	for path, text := range map[string]string{"shop/main.proto": text, "common/place.proto": commonProto} {
		path = filepath.Join(root, path)
		must(0, os.MkdirAll(filepath.Dir(path), 0o700))
		must(0, os.WriteFile(path, []byte(text), 0o600))
	}
	return filepath.Join(root, "shop", "main.proto")
}

func bare(t testing.TB, text, message string) codec.Schema {
	format := must(protobuf.New(nil, protobuf.Options{SchemaFile: schemaFile(t, text), Message: message}))
	return must(format.Declared(t.Context(), "in"))[0]
}

// read returns the categories of a record's fields, with - for null.
func read(schema codec.Schema, body, fields string) (string, error) {
	values := make([]codec.Value, len(strings.Fields(fields)))
	plan, err := schema.Plan(strings.Fields(fields))
	if err == nil {
		_, err = plan.Scan([]byte(body), values, nil)
	}
	return spell(values), err
}

func spell(values []codec.Value) string {
	var texts []string
	for _, v := range values {
		if v.Kind == codec.Null {
			texts = append(texts, "-")
		} else {
			texts = append(texts, string(v.AppendText(nil)))
		}
	}
	return strings.Join(texts, "|")
}

// testRegistry is a registry that has the import of saleProto.
type testRegistry struct {
	*testing.T
	client *sr.Client
}

var placeReference = sr.SchemaReference{Name: "common/place.proto", Subject: "place", Version: 1}

func newRegistry(t *testing.T) testRegistry {
	server := srfake.New()
	t.Cleanup(server.Close)
	r := testRegistry{t, must(sr.NewClient(sr.URLs(server.URL())))}
	r.register("place", commonProto)
	return r
}

// register returns the frame of a schema's records, up to the message indexes.
func (r testRegistry) register(subject, text string, references ...sr.SchemaReference) string {
	registered := must(r.client.CreateSchema(r.Context(), subject, sr.Schema{Schema: text, Type: sr.TypeProtobuf, References: references}))
	return string([]byte{0, 0, 0, 0, byte(registered.ID)})
}

func (r testRegistry) format() codec.Format {
	return must(protobuf.New(r.client, protobuf.Options{Topic: "in"}))
}

// decode reads a framed record of a file's first message as another client would, from the registry's descriptors.
func (r testRegistry) decode(record []byte) *dynamicpb.Message {
	files := new(protoregistry.Files)
	var load func(path string, schema sr.Schema) protoreflect.FileDescriptor
	load = func(path string, schema sr.Schema) protoreflect.FileDescriptor {
		for _, reference := range schema.References {
			load(reference.Name, must(r.client.SchemaByVersion(r.Context(), reference.Subject, reference.Version)).Schema)
		}
		described := new(descriptorpb.FileDescriptorProto)
		if data, err := base64.StdEncoding.DecodeString(schema.Schema); err != nil || proto.Unmarshal(data, described) != nil {
			described = protodesc.ToFileDescriptorProto(describe(schema.Schema))
		}
		described.Name = &path
		file := must(protodesc.NewFile(described, files))
		must(0, files.RegisterFile(file))
		return file
	}
	for i := range saleFile.Imports().Len() {
		if imported := saleFile.Imports().Get(i); imported.Path() != placeReference.Name {
			must(0, files.RegisterFile(imported.FileDescriptor))
		}
	}
	m := dynamicpb.NewMessage(load("record.proto", must(r.client.SchemaByID(r.Context(), int(record[4])))).Messages().Get(0))
	if err := proto.Unmarshal(record[6:], m); err != nil || record[5] != 0 || len(m.GetUnknown()) > 0 {
		r.Fatalf("the record %x has the unknown fields %x, and the error %v", record, m.GetUnknown(), err)
	}
	return m
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}
