package main

import (
	"fmt"
	"os"
	"runtime"
	"syscall"
	"time"
)

// A sample is a reading of every counter that a figure comes from.
type sample struct {
	at                      time.Duration
	delivered, historyBytes int64
	// The machine's busy time less this client's, so that the kernel's write-back counts against the broker.
	brokerSeconds float64
}

func (r *run) sample() sample {
	stat, err := os.ReadFile("/proc/stat")
	check(err)
	// Idle time is measured exactly, where the busy columns are sampled at each tick.
	var busy, idle, ioWait, stolen float64
	_, err = fmt.Sscanf(string(stat), "cpu %f %f %f %f %f %f %f %f", &busy, &busy, &busy, &idle, &ioWait, &busy, &busy, &stolen)
	check(err)
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	const ticksPerSecond = 100
	now := clock()
	machine := now.Seconds()*float64(runtime.NumCPU()) - (idle+ioWait+stolen)/ticksPerSecond
	client := time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
	return sample{now, r.delivered.Load(), historyBytes.Load(), machine - client}
}
