package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
)

const baselineName = "baseline"

// version is a build of the product.
type version struct {
	name string
	// source is a folder in its module, and programs the one with its binaries.
	source, programs string
}

func (v version) binary() string { return filepath.Join(v.programs, "streamenc") }

// build compiles main packages into the version's folder of programs. It has
// one set of flags for all, so that two versions differ only in their source.
func (h *harness) build(v version, packages ...string) error {
	args := []string{"build", "-buildvcs=false", "-ldflags=-w", "-o", v.programs + string(filepath.Separator)}
	if h.profiles != "" {
		args = append(args, "-tags", "profile")
	}
	for _, pkg := range packages {
		args = append(args, "github.com/streamenc/streamenc/"+pkg)
	}
	cmd := exec.CommandContext(h.ctx, "go", args...)
	cmd.Dir = v.source
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("build the programs of %s: %w\n%s", v.name, err, output)
	}
	return nil
}

// compareInProcess adds the in-process rate of this version against the
// baseline's. One process cannot hold both, so each turn is a run of that
// version's own benchmark.
func (h *harness) compareInProcess(s *section) error {
	var contenders []contender
	for _, v := range h.versions {
		if err := h.build(v, "bench"); err != nil {
			return err
		}
		contenders = append(contenders, contender{name: v.name, turn: func() (figures, error) { return h.runInProcessRow(v) }})
	}
	all, err := h.interleave(contenders...)
	if err != nil {
		return err
	}
	s.compare(inProcessMeasure, rate, all[0], all[1])
	return nil
}

func (h *harness) runInProcessRow(v version) (figures, error) {
	out := h.path(h.newName())
	defer os.RemoveAll(out)
	cmd := exec.CommandContext(h.ctx, filepath.Join(v.programs, "bench"), "-rows=inprocess", "-rounds=1", "-out", out,
		"-events", strconv.Itoa(h.events), "-categories", strconv.Itoa(h.categories))
	cmd.Dir = v.source
	if output, err := cmd.CombinedOutput(); err != nil {
		return figures{}, fmt.Errorf("%w\n%s", err, output)
	}
	found, err := loadResults(filepath.Join(out, "results.json"))
	if err != nil {
		return figures{}, err
	}
	for _, l := range found.Sections["inprocess"].Lines {
		if l.Measure == inProcessMeasure {
			return figures{rate: l.Ours.Median}, nil
		}
	}
	return figures{}, fmt.Errorf("its results have no line %q", inProcessMeasure)
}
