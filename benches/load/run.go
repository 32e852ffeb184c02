package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A run is a load's producers and the consumer that checks them.
type run struct {
	shape
	values              [][]byte
	sent, delivered     atomic.Int64
	measuring, stopping atomic.Bool
	producing           sync.WaitGroup
	progress            chan struct{}
	latencies           []time.Duration
}

func start(s shape) *run {
	r := &run{shape: s, values: s.bodies(), progress: make(chan struct{}, 1)}
	go r.consume()
	if *records == 0 {
		r.prime()
	}
	for number := range s.producers {
		r.producing.Go(func() {
			p := newProducer(r, number, s.producerOptions(number)...)
			s.pace(p)
			check(p.client.Flush(context.Background()))
		})
	}
	return r
}

func (s shape) producerOptions(number int) []kgo.Opt {
	if s.transaction == 0 {
		return nil
	}
	// A transaction's records leave in one request, as they would within the Java client's linger.
	return []kgo.Opt{kgo.TransactionalID(fmt.Sprint(*topic, "-", number)), kgo.ManualFlushing()}
}

// prime passes a record through every partition, so that no load starts with a backlog from creating them.
func (r *run) prime() {
	p := newProducer(r, 0, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	defer p.client.Close()
	for stream := r.streams() - int(r.partitions); stream < r.streams(); stream++ {
		p.send(stream, clock())
	}
	check(p.client.Flush(context.Background()))
	r.awaitDelivery()
}

// The last streams, one for each partition, are for priming.
func (s shape) streams() int {
	return max(s.keys, s.producers*max(s.transaction, 1), int(s.partitions)) + int(s.partitions)
}

func newConsumer(options ...kgo.Opt) *kgo.Client {
	return connect(append(options,
		kgo.ConsumeTopics(*topic), kgo.FetchMaxWait(500*time.Millisecond), kgo.ConsumeResetOffset(kgo.NoResetOffset().AtStart()),
	)...)
}

func poll(client *kgo.Client) kgo.Fetches {
	fetches := client.PollFetches(context.Background())
	fetches.EachError(func(_ string, _ int32, err error) {
		// A broker may be slow to hear of a new topic.
		if !kerr.IsRetriable(err) {
			check(err)
		}
	})
	return fetches
}

func (r *run) consume() {
	isolation := kgo.ReadUncommitted()
	if r.transaction > 0 {
		isolation = kgo.ReadCommitted()
	}
	client := newConsumer(kgo.FetchIsolationLevel(isolation))
	expected := make([]uint32, r.streams())
	for {
		fetches := poll(client)
		now, measuring := clock(), r.measuring.Load()
		fetches.EachRecord(func(record *kgo.Record) {
			s := readStamp(record.Value)
			if s.sequence != expected[s.stream] {
				log.Fatalf("stream %d delivered record %d where %d was due", s.stream, s.sequence, expected[s.stream])
			}
			expected[s.stream]++
			if measuring {
				r.latencies = append(r.latencies, now-s.scheduled)
			}
		})
		r.delivered.Add(int64(fetches.NumRecords()))
		select {
		case r.progress <- struct{}{}:
		default:
		}
	}
}

func (r *run) awaitDelivery() {
	for r.delivered.Load() < r.sent.Load() {
		<-r.progress
	}
}

// finish waits for the producers to stop, and for the consumer to have read all that they sent.
func (r *run) finish() {
	r.producing.Wait()
	time.AfterFunc(2*time.Minute, func() { log.Fatalf("%d records never arrived", r.sent.Load()-r.delivered.Load()) })
	r.awaitDelivery()
}

var historyBytes atomic.Int64

// readHistory replays a topic at a fixed rate, so that both brokers carry the same load.
func readHistory() {
	const bytesPerSecond = 150e6
	client := connect(kgo.ConsumeTopics(*history), kgo.FetchMaxBytes(4<<20))
	for start := clock(); ; {
		poll(client).EachRecord(func(record *kgo.Record) { historyBytes.Add(int64(len(record.Value))) })
		time.Sleep(start + time.Duration(float64(historyBytes.Load())/bytesPerSecond*float64(time.Second)) - clock())
	}
}

func (r *run) report(before, after sample) {
	slices.Sort(r.latencies)
	percentile := func(p int) float64 { return r.latencies[len(r.latencies)*p/100].Seconds() * 1e3 }
	after.reportSince(before, float64(after.delivered-before.delivered)/float64(max(r.transaction, 1)))
	report("p50", percentile(50))
	report("p99", percentile(99))
	report("longest", slices.Max(r.latencies).Seconds())
	if *history != "" {
		report("history", float64(after.historyBytes)/(after.at-before.at).Seconds()/1e6)
	}
}
