package main

import (
	"context"
	"math/rand/v2"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// How far a producer may get ahead of the consumer, so that retention never removes an unread record.
const leadMax = 128 << 10

type producer struct {
	*run
	number int
	client *kgo.Client
	// Records are reused once acknowledged, since the client shares its cores with the broker.
	spare     sync.Pool
	acked     func(*kgo.Record, error)
	sequences []uint32
	count     int64
}

func newProducer(r *run, number int, options ...kgo.Opt) *producer {
	options = append(options,
		kgo.DefaultProduceTopic(*topic), kgo.ProducerBatchCompression(r.codec), kgo.ProducerLinger(r.linger),
		kgo.MaxBufferedRecords(32<<10), kgo.UnknownTopicRetries(-1),
	)
	if r.keys == 0 {
		options = append(options, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	}
	p := &producer{run: r, number: number, client: connect(options...), sequences: make([]uint32, r.streams())}
	p.spare.New = func() any { return new(kgo.Record) }
	p.acked = func(record *kgo.Record, err error) {
		check(err)
		p.spare.Put(record)
	}
	return p
}

func (p *producer) going() bool {
	return !p.stopping.Load() && (*records == 0 || p.count < *records)
}

func (p *producer) next(stream int, scheduled time.Duration) *kgo.Record {
	record := p.spare.Get().(*kgo.Record)
	body := p.values[p.count%int64(len(p.values))]
	value := record.Value
	if p.events || value == nil {
		value = append(value[:0], body...)
	}
	*record = kgo.Record{Key: record.Key[:0], Value: value, Partition: int32(stream) % p.partitions}
	if p.keys > 0 {
		record.Key = strconv.AppendInt(append(record.Key, "key-"...), int64(stream), 10)
	}
	stamp{scheduled, uint32(stream), p.sequences[stream]}.write(value)
	p.sequences[stream]++
	p.count++
	p.sent.Add(1)
	return record
}

func (p *producer) send(stream int, scheduled time.Duration) {
	p.client.Produce(context.Background(), p.next(stream, scheduled), p.acked)
}

func (p *producer) sendAndWait() {
	p.acked(p.client.ProduceSync(context.Background(), p.next(p.number, clock())).First())
}

// flatOut fills a batch for one partition and moves on to the next, as Kafka's sticky partitioner does.
func flatOut(p *producer) {
	for p.going() {
		for p.sent.Load()-p.delivered.Load() > leadMax {
			time.Sleep(time.Millisecond)
		}
		p.send(int(p.count/900%int64(p.partitions)), clock())
	}
}

func eachPartitionInTurn(p *producer) {
	for p.going() {
		p.send(int(p.count%int64(p.partitions)), clock())
	}
}

func eachAcknowledged(p *producer) {
	for p.going() {
		p.sendAndWait()
	}
}

func eachDelivered(p *producer) {
	for p.going() {
		p.sendAndWait()
		p.awaitDelivery()
	}
}

func eachCommitted(p *producer) {
	for p.going() {
		check(p.client.BeginTransaction())
		for i := range p.transaction {
			p.send(p.number*p.transaction+i, clock())
		}
		check(p.client.Flush(context.Background()))
		check(p.client.EndTransaction(context.Background(), kgo.TryCommit))
	}
}

// fixedRate keeps to its schedule whatever the broker does, so that a stall counts against every record that it delays.
func fixedRate(p *producer) {
	for start := clock(); p.going(); {
		scheduled := start + time.Duration(p.count)*time.Second/time.Duration(p.rate)
		if early := scheduled - clock(); early > 0 {
			// Go's own timers round up to a millisecond, which would hide the broker's share of the latency.
			pause := syscall.NsecToTimespec(int64(early))
			_ = syscall.Nanosleep(&pause, nil)
			continue
		}
		p.send(rand.IntN(p.keys), scheduled)
	}
}
