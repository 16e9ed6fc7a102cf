package e2e

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/streamenc/streamenc/statestore"
)

// spills seals every page, and names no store: only what spills to TMPDIR heeds it.
const spills = "state: {keep_rows: 0, file_rows: 512}\n"

// filesInSnapshot counts those that a snapshot of one shard embeds.
func (s *scene) filesInSnapshot(name string) int {
	s.t.Helper()
	snapshot, err := statestore.OpenSnapshot(filepath.Join(s.Dir, name))
	s.Must(err)
	return len(snapshot.Files(0))
}

func (s *scene) wantSameOutput(got, want instance) {
	s.t.Helper()
	if got.Stdout() != want.Stdout() || want.Stdout() == "" {
		s.t.Errorf("got %d bytes, which are not the %d wanted", len(got.Stdout()), len(want.Stdout()))
	}
}

func TestReplayAndVerifySpillWithNoStore(t *testing.T) {
	t.Parallel()
	s, plain := newLabelScene(t)
	spilling := s.Config(streamFeatures + spills + live)
	s.Publish(makePast(40, 5000))
	s.MustRun("run", "-c", plain, "--until-end")
	temporary := t.TempDir()
	s.Env["TMPDIR"] = temporary

	s.MustRun("verify", "-c", spilling).WantVerifiedEvents(5000)
	want := s.MustRun("replay", "-c", plain, "-o", "-")
	s.wantSameOutput(s.MustRun("replay", "-c", spilling, "-o", "-", "--fresh"), want)
	s.wantSameOutput(s.MustRun("replay", "-c", spilling, "-o", "-", "--until", minute(99)), want)
	s.MustRun("replay", "-c", spilling, "--snapshot", "end.snap")
	if n := s.filesInSnapshot("end.snap"); n != 0 {
		t.Errorf("a config with no store made a snapshot with %d files", n)
	}
	if left, err := os.ReadDir(temporary); err != nil || len(left) > 0 {
		t.Errorf("TMPDIR has %v, %v", left, err)
	}

	// This also shows that the commands above did spill.
	s.Env["TMPDIR"] = filepath.Join(temporary, "gone")
	s.MustRun("verify", "-c", plain)
	s.Run(1, "verify", "-c", spilling).WantLog("set TMPDIR")
	s.Run(1, "replay", "-c", spilling, "-o", "lost.csv").WantLog("set TMPDIR")
	s.Run(1, "replay", "-c", spilling, "-o", "lost.csv", "--fresh").WantLog("set TMPDIR")
}

func TestCommandsReadAStateInFiles(t *testing.T) {
	t.Parallel()
	s, plain := newLabelScene(t)
	config := s.Config(streamFeatures + s.UseFolder() + live)
	all := makePast(41, 5000)
	s.Publish(all)
	s.MustRun("run", "-c", config, "--until-end")
	// The same state, all in memory.
	s.MustRun("replay", "-c", plain, "--snapshot", "memory.snap")
	s.MustRun("replay", "-c", config, "--snapshot", "replayed.snap")
	s.MustRun("snapshot", "-c", config, "-o", "copied.snap")

	question := []string{"merchant=m3", "card=" + all.payments[4990].card}
	want := s.Explain(append(question, "-c", plain, "--snapshot", "memory.snap")...)
	if got := s.Explain(append(question, "-c", config)...); !maps.Equal(got, want) || want["card_risk"].Count == 0 {
		t.Errorf("the checkpoint gives %v, want %v", got, want)
	}
	model := s.MustRun("export", "-c", config, "--model", "-")
	if table := s.MustRun("status", "-c", config).Stdout(); !regexp.MustCompile(`FILES\n.* kB in \d+ files`).MatchString(table) {
		t.Errorf("the table is:\n%s", table)
	}
	stored := s.Store.Sizes()
	s.WantFindings(0, config, "ok +state.dir ", "ok +state.store ", "ok +state +this config can take over", `note +size +the state is now .* in \d+ files`)
	if !maps.Equal(s.Store.Sizes(), stored) {
		t.Error("check has changed the store")
	}

	s.Run(1, "snapshot", "-c", plain, "-o", "lost.snap").WantLog("state section")
	s.WantFindings(1, plain, "error +state .*no state section")
	for key := range stored {
		s.Store.Damage(key)
	}
	s.Run(1, "snapshot", "-c", config, "-o", "lost.snap").WantLog("damaged")
	s.Run(1, "export", "-c", config, "--model", "lost.json").WantLog("damaged")
	s.Run(1, append([]string{"explain", "-c", config}, question...)...).WantLog("damaged")

	// A snapshot needs no store.
	for _, name := range []string{"replayed.snap", "copied.snap"} {
		got := s.Explain(append(question, "-c", plain, "--snapshot", name)...)
		if !maps.Equal(got, want) || s.filesInSnapshot(name) == 0 {
			t.Errorf("%s has %d files and gives %v, want %v", name, s.filesInSnapshot(name), got, want)
		}
		s.wantSameOutput(s.MustRun("export", "--snapshot", name, "--model", "-"), model)
	}
	s.MustRun("run", "-c", plain, "--seed", "copied.snap", "--until-end")
	s.wantSameOutput(s.MustRun("export", "-c", plain, "--model", "-"), model)
}

func TestCheckProbesTheDiskAndTheStore(t *testing.T) {
	t.Parallel()
	s, _ := newLabelScene(t)
	config := s.Config(streamFeatures + s.UseFolder() + live)
	file := s.Write("file", "")
	s.Env["DISK"] = filepath.Join(file, "disk")
	s.Env["STORE"] = filepath.Join(file, "store")
	s.WantFindings(1, config, "error +state.dir +cannot write to .*; give a local folder", "error +state.store .*; check that it is mounted")
}

func TestCheckSizesTheFilesThatARunReaches(t *testing.T) {
	t.Parallel()
	s := newScene(t)
	s.CreateTopic(s.Input, 2)
	const features = "event: {time: at, time_unit: ms, id: id, dedupe: 1h}\nfeatures: [{name: n, kind: count, by: [card], window: 1h}]"
	if printed := s.MustRun("check", "-c", s.Config(features), "--rate", "1e6").Stdout(); !regexp.MustCompile(`warning +size .*add state.dir`).MatchString(printed) {
		t.Errorf("3.6 billion events in memory give:\n%s", printed)
	}

	config := s.Config(features + s.UseFolder() + live)
	payments := makePayments(42, 20_000)
	for i := range payments {
		payments[i].id += "-is-as-long-as-a-uuid"
	}
	s.Produce(s.PaymentRecords(payments)...)
	s.MustRun("run", "-c", config, "--until-end")
	printed := s.MustRun("check", "-c", config, "--rate", "4").Stdout()
	kilobytes := func(pattern string) float64 {
		match := regexp.MustCompile(`([\d.]+) kB ` + pattern).FindStringSubmatch(printed)
		if match == nil {
			t.Fatalf("no size is %s in:\n%s", pattern, printed)
		}
		size, err := strconv.ParseFloat(match[1], 64)
		s.Must(err)
		return size
	}
	// The estimate is of the peak, during a merge.
	if estimated, reached := kilobytes("on disk"), kilobytes(`in \d+ files\n.*million`); estimated < 0.9*reached || estimated > 1.5*reached {
		t.Errorf("estimated %v kB, and reached %v kB", estimated, reached)
	}
}
