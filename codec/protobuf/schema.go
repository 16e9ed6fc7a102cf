package protobuf

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/jhump/protoreflect/v2/protoprint"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// file is one .proto file, whose messages can each be a record's schema.
type file struct {
	descriptor protoreflect.FileDescriptor
	// origin says where it came from, for messages. It is also the id if that is a registry.
	origin, id string
	// references says where the registry has the imports, unless they are local: in a folder.
	references []sr.SchemaReference
	local      bool
	messages   []*schema
}

// schema is a [codec.Schema]: one message of a file.
type schema struct {
	file    *file
	message protoreflect.MessageDescriptor
	nested  []*schema
	twin    func() (*twin, error)
	// checkers has plans that choose nothing.
	checkers sync.Pool
}

// all ranges over any list of descriptors.
func all[T any](list interface {
	Len() int
	Get(i int) T
},
) iter.Seq[T] {
	return func(yield func(T) bool) {
		for i := range list.Len() {
			if !yield(list.Get(i)) {
				return
			}
		}
	}
}

func newFile(f file) *file {
	f.messages = f.schemasOf(f.descriptor.Messages())
	return &f
}

func (f *file) schemasOf(messages protoreflect.MessageDescriptors) (schemas []*schema) {
	for m := range all(messages) {
		s := &schema{file: f, message: m, nested: f.schemasOf(m.Messages())}
		s.twin = sync.OnceValues(func() (*twin, error) { return newTwin(m) })
		s.checkers.New = func() any { return s.newPlan() }
		schemas = append(schemas, s)
	}
	return schemas
}

// choose returns the message with a name, which may leave out the package. With
// no name, it returns the one top-level message that no other contains.
func (f *file) choose(name string) (*schema, error) {
	var every []*schema
	for level := f.messages; len(level) > 0; {
		every = append(every, level...)
		var next []*schema
		for _, s := range level {
			next = append(next, s.nested...)
		}
		level = next
	}
	candidates := slices.DeleteFunc(slices.Clone(f.messages), func(s *schema) bool { return slices.ContainsFunc(every, s.isFieldOf) })
	if name != "" {
		name = strings.TrimPrefix(name, ".")
		candidates = slices.DeleteFunc(every, func(s *schema) bool {
			full := string(s.message.FullName())
			return s.message.IsMapEntry() || full != name && full != string(f.descriptor.Package())+"."+name
		})
	}
	if len(candidates) == 1 {
		return candidates[0], nil
	}
	var names []string
	for _, s := range f.messages {
		names = append(names, string(s.message.FullName()))
	}
	has := cmp.Or(strings.Join(names, ", "), "none")
	if name != "" {
		return nil, fmt.Errorf("the schema (%s) has no message %s; correct kafka.message or labels.message (it has %.500s)", f.origin, name, has)
	}
	return nil, fmt.Errorf("the schema (%s) does not show which message the records are; name it in kafka.message or labels.message (it has %.500s)", f.origin, has)
}

// isFieldOf reports whether a message that is not part of this one has a field of its type.
func (s *schema) isFieldOf(other *schema) bool {
	if strings.HasPrefix(string(other.message.FullName())+".", string(s.message.FullName())+".") {
		return false
	}
	for field := range all(other.message.Fields()) {
		if field.Message() == s.message {
			return true
		}
	}
	return false
}

func (s *schema) String() string {
	if s.file.origin == "" {
		return fmt.Sprintf("message %s", s.message.FullName())
	}
	return fmt.Sprintf("message %s (%s)", s.message.FullName(), s.file.origin)
}

func (s *schema) ID() string { return s.file.id }

func (s *schema) Text() string {
	text, err := (&protoprint.Printer{Compact: true}).PrintProtoToString(s.file.descriptor)
	if err != nil {
		return fmt.Sprintf("// %v cannot be printed: %v\n", s, err)
	}
	return text
}

func (s *schema) FieldNames() []string {
	twin, err := s.twin()
	if err != nil {
		return nil // Plan says why
	}
	return twin.schema.FieldNames()
}

func (s *schema) AppendJSON(dst, body []byte) ([]byte, error) {
	twin, row, err := s.asAvro(body)
	if err != nil {
		return dst, err
	}
	return twin.schema.AppendJSON(dst, row)
}
