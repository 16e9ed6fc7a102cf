package main

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
)

// allowedCPUs returns the numbers of those that this process may run on.
func allowedCPUs() (cpus []string, err error) {
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		return nil, err
	}
	list := regexp.MustCompile(`Cpus_allowed_list:.*`).Find(status)
	for _, span := range regexp.MustCompile(`(\d+)-?(\d*)`).FindAllStringSubmatch(string(list), -1) {
		first, _ := strconv.Atoi(span[1]) // the pattern has only digits
		last, _ := strconv.Atoi(span[2])  // 0 for a lone CPU
		for cpu := first; cpu <= max(first, last); cpu++ {
			cpus = append(cpus, strconv.Itoa(cpu))
		}
	}
	if len(cpus) == 0 {
		return nil, errors.New("/proc/self/status lists no CPU")
	}
	return cpus, nil
}

// coresRow pins the whole process, so that its collector and its system calls get no other core either.
func coresRow(h *harness) (section, error) {
	cpus, err := allowedCPUs()
	if err != nil {
		return section{}, err
	}
	j, two := newFileJob(h.rich(), csvFormat), cpus[:min(2, len(cpus))]
	all, err := h.interleave(
		h.backfill(ours, j, "taskset", "--cpu-list", strings.Join(two, ","), h.current().binary()),
		h.backfill("one core", j, "taskset", "--cpu-list", two[0], h.current().binary()))
	if err != nil {
		return section{}, err
	}
	if len(j.passed) != 1 {
		return section{}, fmt.Errorf("the turns wrote %d different files, and should all write the same bytes", len(j.passed))
	}
	s := section{Note: j.describe() + ", in CSV. Every turn wrote the same bytes."}
	s.compare(fmt.Sprintf("Backfill, 12 features, on %d cores, rows/s", len(two)), rate, all[0], all[1])
	s.report("Backfill, 12 features, peak memory", peakMemory, all[0])
	return s, nil
}
