// Command franz plays one role of src/clients.rs with franz-go, and prints the lines of src/checker.rs.
package main

import (
	"context"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	topic      = "chaos"
	partitions = 4
)

var (
	bootstrap, role, name = os.Args[1], os.Args[2], os.Args[3]
	forever               = context.Background()
)

func main() {
	map[string]func(){"producer": produce, "transactor": transact, "reader": read, "member": member}[role]()
}

// note adds a line to the history, in one write.
func note(words ...any) {
	fmt.Println(append([]any{name}, words...)...)
}

func must(err error) {
	if err != nil {
		log.Fatal(name, ": ", err)
	}
}

func connect(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options,
		kgo.SeedBrokers(strings.Split(bootstrap, ",")...),
		kgo.DialTimeout(time.Second),
		kgo.MetadataMinAge(200*time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 100 * time.Millisecond }),
	)...)
	must(err)
	return client
}

// Its timeouts are shorter than a fault, so that it repeats requests that may have been carried out.
func producer(options ...kgo.Opt) *kgo.Client {
	return connect(append(options,
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProduceRequestTimeout(time.Second),
		kgo.RequestTimeoutOverhead(time.Second),
	)...)
}

func send(client *kgo.Client, transaction string, serial int, done *sync.WaitGroup) {
	stamp := fmt.Sprint(transaction, "/", serial)
	record := &kgo.Record{Topic: topic, Partition: rand.Int32N(partitions), Key: []byte(stamp), Value: []byte(stamp)}
	done.Add(1)
	client.Produce(forever, record, func(record *kgo.Record, err error) {
		must(err)
		note("acked", record.Partition, record.Offset, stamp)
		done.Done()
	})
}

func produce() {
	client, sent := producer(), new(sync.WaitGroup)
	for serial := 0; ; serial++ {
		send(client, name, serial, sent)
		time.Sleep(20 * time.Millisecond)
	}
}

func transact() {
	client := producer(kgo.TransactionalID("franz"), kgo.TransactionTimeout(3*time.Second))
	for number := 0; ; number++ {
		transaction, sent := fmt.Sprint(name, "#", number), new(sync.WaitGroup)
		must(client.BeginTransaction())
		for serial := range 1 + rand.IntN(5) {
			send(client, transaction, serial, sent)
		}
		sent.Wait()
		time.Sleep(rand.N(200 * time.Millisecond))
		if rand.IntN(3) == 0 {
			must(client.EndTransaction(forever, kgo.TryAbort))
			note("aborted", transaction)
		} else {
			note("committing", transaction)
			must(client.EndTransaction(forever, kgo.TryCommit))
			note("committed", transaction)
		}
	}
}

func consumer(options ...kgo.Opt) *kgo.Client {
	return connect(append(options,
		kgo.ConsumeTopics(topic),
		kgo.ConsumeResetOffset(kgo.NoResetOffset().AtStart()),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.FetchMaxWait(200*time.Millisecond),
	)...)
}

func show(fetches kgo.Fetches) {
	fetches.EachError(func(_ string, partition int32, err error) {
		if strings.Contains(err.Error(), "crc") {
			note("corrupt", partition)
		}
		if err != context.DeadlineExceeded {
			log.Print(name, ": ", err)
		}
	})
	fetches.EachRecord(func(record *kgo.Record) { note("read", record.Partition, record.Offset, string(record.Key)) })
}

func read() {
	for client := consumer(); ; time.Sleep(20 * time.Millisecond) {
		show(client.PollFetches(forever))
	}
}

// member is in a classic group, with the cooperative assignor.
func member() {
	var lock sync.Mutex
	unsaved := map[int32]*kgo.Record{}
	report := func(change string) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(_ context.Context, _ *kgo.Client, changed map[string][]int32) {
			lock.Lock()
			defer lock.Unlock()
			for _, partition := range changed[topic] {
				delete(unsaved, partition)
				note(change, partition)
			}
		}
	}
	client := consumer(
		kgo.ConsumerGroup("franz"),
		kgo.DisableAutoCommit(),
		kgo.BlockRebalanceOnPoll(),
		kgo.SessionTimeout(2*time.Second),
		kgo.HeartbeatInterval(300*time.Millisecond),
		kgo.RebalanceTimeout(5*time.Second),
		kgo.OnPartitionsAssigned(report("assigned")),
		kgo.OnPartitionsRevoked(report("revoked")),
		kgo.OnPartitionsLost(report("revoked")),
	)
	for ; ; time.Sleep(200 * time.Millisecond) {
		briefly, cancel := context.WithTimeout(forever, 200*time.Millisecond)
		fetches := client.PollFetches(briefly)
		cancel()
		lock.Lock()
		show(fetches)
		fetches.EachRecord(func(record *kgo.Record) { unsaved[record.Partition] = record })
		save(client, unsaved)
		lock.Unlock()
		client.AllowRebalance()
	}
}

func save(client *kgo.Client, unsaved map[int32]*kgo.Record) {
	words, records := []any{"saving"}, []*kgo.Record{}
	for partition, record := range unsaved {
		words, records = append(words, partition, record.Offset+1), append(records, record)
	}
	if len(records) == 0 {
		return
	}
	note(words...)
	if client.CommitRecords(forever, records...) == nil {
		note("saved")
		clear(unsaved)
	}
}
