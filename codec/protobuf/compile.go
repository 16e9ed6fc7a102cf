package protobuf

// This file turns text and descriptors, from a registry or a folder, into checked descriptors.

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/streamenc/streamenc/codec/internal/registry"
)

// compile links the file at a path. Find gives that and its imports, or else an error.
func compile(path string, find protocompile.ResolverFunc) (protoreflect.FileDescriptor, error) {
	compiler := protocompile.Compiler{MaxParallelism: 1, Resolver: protocompile.ResolverFunc(func(path string) (protocompile.SearchResult, error) {
		// Google's files import one another, so a second copy of one would define its names twice.
		own, builtInErr := builtIn.FindFileByPath(path)
		if own.Desc != nil && builtInErr == nil {
			return own, nil
		}
		found, err := find(path)
		if err != nil && builtInErr == nil {
			return own, nil
		}
		return found, err
	})}
	files, err := compiler.Compile(context.Background(), path)
	if err != nil {
		return nil, err
	}
	return rebuild(files[0], new(protoregistry.Files))
}

// rebuild checks what the compiler takes on trust in a descriptor that it has not parsed itself.
func rebuild(file protoreflect.FileDescriptor, done *protoregistry.Files) (protoreflect.FileDescriptor, error) {
	if rebuilt, err := done.FindFileByPath(file.Path()); err == nil {
		return rebuilt, nil
	}
	for imported := range all(file.Imports()) {
		if _, err := rebuild(imported.FileDescriptor, done); err != nil {
			return nil, err
		}
	}
	described, parsed := file.(parser.Result)
	if parsed {
		var err error
		if file, err = protodesc.NewFile(described.FileDescriptorProto(), done); err != nil {
			return nil, err
		}
	}
	return file, done.RegisterFile(file)
}

// compileLinked takes each of a registry's schemas as text, or as a descriptor in base64.
func compileLinked(linked registry.Linked) (protoreflect.FileDescriptor, error) {
	const rootPath = "(the schema)"
	texts := map[string]string{}
	for _, referred := range linked.Referred {
		texts[referred.Name] = referred.Schema.Schema
	}
	texts[rootPath] = linked.Schema.Schema
	return compile(rootPath, func(path string) (protocompile.SearchResult, error) {
		text, known := texts[path]
		if !known {
			return protocompile.SearchResult{}, fmt.Errorf("it imports %q, which is not among its references in the registry", path)
		}
		described := new(descriptorpb.FileDescriptorProto)
		data, err := base64.StdEncoding.DecodeString(text)
		switch {
		case err == nil:
			err = proto.Unmarshal(data, described)
		case strings.Contains(text, "map_entry"):
			described, err = parseWithMapEntries(path, text)
		default:
			return protocompile.SearchResult{Source: strings.NewReader(text)}, nil
		}
		if err != nil {
			return protocompile.SearchResult{}, err
		}
		described.Name = &path
		return asResult(described), nil
	})
}

// asResult gives each field its default JSON name if it has none, as the compiler expects.
func asResult(file *descriptorpb.FileDescriptorProto) protocompile.SearchResult {
	eachMessage(file.MessageType, func(m *descriptorpb.DescriptorProto) {
		for _, field := range m.Field {
			if field.JsonName == nil {
				field.JsonName = new(camelCase(field.GetName()))
			}
		}
	})
	return protocompile.SearchResult{Proto: file}
}

// camelCase drops each underscore, and makes a capital of the letter after it.
func camelCase(name string) string {
	words := strings.Split(name, "_")
	for i, word := range words {
		if i > 0 && word != "" {
			words[i] = strings.ToUpper(word[:1]) + word[1:]
		}
	}
	return strings.Join(words, "")
}

// parseWithMapEntries reads the text that Confluent's Java client makes of a generated class.
// That spells a map as a message with the option map_entry, which no compiler allows.
func parseWithMapEntries(path, text string) (*descriptorpb.FileDescriptorProto, error) {
	handler := reporter.NewHandler(nil)
	tree, err := parser.Parse(path, strings.NewReader(text), handler)
	if err != nil {
		return nil, err
	}
	parsed, err := parser.ResultFromAST(tree, false, handler)
	if err != nil {
		return nil, err
	}
	file := parsed.FileDescriptorProto()
	eachMessage(file.MessageType, func(m *descriptorpb.DescriptorProto) {
		at := slices.IndexFunc(m.GetOptions().GetUninterpretedOption(), func(o *descriptorpb.UninterpretedOption) bool {
			return o.Name[0].GetNamePart() == "map_entry"
		})
		if at >= 0 {
			m.Options.MapEntry = new(m.Options.UninterpretedOption[at].GetIdentifierValue() == "true")
			m.Options.UninterpretedOption = slices.Delete(m.Options.UninterpretedOption, at, at+1)
		}
	})
	return file, nil
}

// eachMessage visits nested messages too.
func eachMessage(messages []*descriptorpb.DescriptorProto, visit func(*descriptorpb.DescriptorProto)) {
	for _, m := range messages {
		visit(m)
		eachMessage(m.NestedType, visit)
	}
}

// compileFile looks for imports in the file's folder, and then in each folder above it.
func compileFile(path string) (protoreflect.FileDescriptor, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(path); err != nil {
		return nil, fmt.Errorf("read schema_file: %w", err)
	}
	folders := protocompile.SourceResolver{}
	for folder := absolute; folder != filepath.Dir(folder); {
		folder = filepath.Dir(folder)
		folders.ImportPaths = append(folders.ImportPaths, folder)
	}
	file, err := compile(filepath.Base(path), func(imported string) (protocompile.SearchResult, error) {
		found, err := folders.FindFileByPath(imported)
		if errors.Is(err, fs.ErrNotExist) {
			err = fmt.Errorf("the import %q is not in the file's folder, or in any above it", imported)
		}
		return found, err
	})
	if err != nil {
		return nil, fmt.Errorf("schema_file %s is not a valid .proto file: %w", path, err)
	}
	return file, nil
}

// compileMade links a descriptor that this package has made. It may import what the file beside it does.
func compileMade(made *descriptorpb.FileDescriptorProto, beside protoreflect.FileDescriptor) (protoreflect.FileDescriptor, error) {
	imports := importsOf(beside)
	return compile(made.GetName(), func(path string) (protocompile.SearchResult, error) {
		if path == made.GetName() {
			return asResult(made), nil
		}
		if imported := imports[path]; imported != nil {
			return asResult(protodesc.ToFileDescriptorProto(imported)), nil
		}
		return protocompile.SearchResult{}, fs.ErrNotExist
	})
}

// importsOf returns all that a file imports, directly or not, by path. The file may be nil.
func importsOf(file protoreflect.FileDescriptor) map[string]protoreflect.FileDescriptor {
	imports := map[string]protoreflect.FileDescriptor{}
	var add func(protoreflect.FileDescriptor)
	add = func(file protoreflect.FileDescriptor) {
		for imported := range all(file.Imports()) {
			if imports[imported.Path()] == nil {
				imports[imported.Path()] = imported.FileDescriptor
				add(imported.FileDescriptor)
			}
		}
	}
	if file != nil {
		add(file)
	}
	return imports
}
