package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"reflect"
	"slices"
	"strings"
)

// MaxSize is the size of the largest config or secret file that is read.
const MaxSize = 256 << 10

// Error is a mistake in a config.
type Error struct {
	File string
	// Line is 0 if the mistake is in no one line.
	Line int
	// Column counts characters from 1. It is 0 unless the mistake is in an expression.
	Column int
	// Key is a path such as features[0].window, or empty.
	Key     string
	Problem string
}

func (e *Error) Error() string {
	place := e.File
	if e.Line > 0 {
		place += fmt.Sprintf(":%d", e.Line)
	}
	if e.Column > 0 {
		place += fmt.Sprintf(":%d", e.Column)
	}
	if e.Key != "" {
		place += ": " + e.Key
	}
	return place + ": " + e.Problem
}

// Load reads and checks a config file. Its error is an [*Error].
func Load(path string) (*Config, error) {
	text, err := readLimited(path)
	if err != nil {
		return nil, &Error{File: path, Problem: "cannot read the config: " + err.Error()}
	}
	return Parse(path, text)
}

// Parse checks what every command needs of a config. The filename is for
// messages, and is what paths in the config are relative to. Its error is an [*Error].
func Parse(filename string, yaml []byte) (*Config, error) {
	src := &source{file: filename, lines: map[string]int{}, expressions: map[string]writtenExpression{}}
	root, err := src.parse(yaml)
	if err != nil {
		return nil, err
	}
	c := &Config{source: src}
	if err := src.decodeSection(root, reflect.ValueOf(c).Elem(), key{}); err != nil {
		return nil, err
	}
	if c.Name != "" {
		c.Kafka.DeadLetter = cmp.Or(c.Kafka.DeadLetter, c.Name+"-rejected")
	}
	if err := cmp.Or(c.buildSpec(), c.normalizeConnections(), c.normalizeState()); err != nil {
		return nil, err
	}
	return c, nil
}

// Errorf returns an [*Error] at the line of a key, such as kafka.tls.ca_file,
// for a mistake that shows only when the setting is used.
func (c *Config) Errorf(key, format string, args ...any) error {
	return c.source.errorf(key, format, args...)
}

// Warnings lists what is allowed but is likely a mistake, each with its cure.
func (c *Config) Warnings() []*Error { return slices.Clone(c.warnings) }

// Files lists the config's own file and those that it names: schemas, secrets and certificates.
func (c *Config) Files() []string { return append([]string{c.source.file}, c.source.named...) }

// source is what is remembered of the file, for messages.
type source struct {
	file string
	// content is the whole text, which may hold passwords.
	content Secret
	// named has the path of each key that ends in _file.
	named []string
	// lines has the line of each key that was written.
	lines map[string]int
	// expressions has the keys that hold one.
	expressions map[string]writtenExpression
	// unresolved holds lazy keys that lack their variable or file.
	unresolved []*Error
}

// errorf blames a key, or the nearest section around it that was written.
func (s *source) errorf(path, format string, args ...any) *Error {
	at := path
	for at != "" && s.lines[at] == 0 {
		at = at[:max(0, strings.LastIndexAny(at, ".["))]
	}
	return &Error{File: s.file, Line: s.lines[at], Key: path, Problem: fmt.Sprintf(format, args...)}
}

func (s *source) errorAt(line int, format string, args ...any) *Error {
	return &Error{File: s.file, Line: line, Problem: fmt.Sprintf(format, args...)}
}

func (s *source) written(path string) bool { return s.lines[path] > 0 }

// readLimited reads a small file. Its error does not repeat the path.
func readLimited(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, withoutPath(err)
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, MaxSize+1))
	if len(text) > MaxSize {
		return nil, errTooLarge
	}
	return text, withoutPath(err)
}

var errTooLarge = fmt.Errorf("it is larger than the limit of %s; is it the right file?", Bytes(MaxSize))

func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
