package main

import (
	"bytes"
	"os"
	"strconv"
	"time"
)

// The unit of the CPU times in /proc.
const ticksPerSecond = 100

// A sample is a reading of every counter that a figure comes from.
type sample struct {
	at                      time.Duration
	delivered, historyBytes int64
	// The CPU time of every process but this one, by id, so that the kernel's write-back counts against the broker.
	// The machine's totals in /proc/stat will not do: they book a wake-up as idle time, and its task is charged too.
	ticks map[int]int
}

func (r *run) sample() sample {
	return takeSample(r.delivered.Load())
}

func takeSample(delivered int64) sample {
	s := sample{clock(), delivered, historyBytes.Load(), map[int]int{}}
	entries, err := os.ReadDir("/proc")
	check(err)
	for _, entry := range entries {
		pid, notProcess := strconv.Atoi(entry.Name())
		if notProcess != nil || pid == os.Getpid() {
			continue
		}
		// A process may end at any moment.
		if stat, err := os.ReadFile("/proc/" + entry.Name() + "/stat"); err == nil {
			afterName := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
			user, _ := strconv.Atoi(string(afterName[11]))
			system, _ := strconv.Atoi(string(afterName[12]))
			s.ticks[pid] = user + system
		}
	}
	return s
}

// reportSince gives the rate of some operations, and the CPU time of each in microseconds.
func (s sample) reportSince(before sample, operations float64) {
	report("rate", operations/(s.at-before.at).Seconds())
	report("cpu", s.brokerSecondsSince(before)/operations*1e6)
}

func (s sample) brokerSecondsSince(before sample) float64 {
	ticks := 0
	for pid, now := range s.ticks {
		ticks += now - before.ticks[pid]
	}
	return float64(ticks) / ticksPerSecond
}
