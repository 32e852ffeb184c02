package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"flag"
	"log"
	"math/rand/v2"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var keyCount = flag.Int("keys", 10_000_000, "the keys of the log that is compacted, each with two records of 100 B")

// With a key and Kafka's framing, a record takes 100 bytes.
const keySize, valueSize = 12, 78

// compaction fills one partition, then has it compacted, and reports what that alone has cost.
func compaction(admin *kgo.Client) {
	topicID := createTopic(admin, 1)
	keys := shuffledKeys()
	fill(admin, keys)

	syscall.Sync()
	before := takeSample(0)
	alterTopic(admin, "cleanup.policy", "compact")
	// Both brokers go from old to new, so this record is the last to go.
	doomed := int64(len(keys) - 3)
	await("the compaction", 100*time.Millisecond, func() bool { return isGone(admin, topicID, doomed) })
	seconds := (clock() - before.at).Seconds()
	// Removing the old segments and writing the new ones back are part of the job.
	time.Sleep(time.Second)
	syscall.Sync()
	cpu := takeSample(0).brokerSecondsSince(before)

	verifyCompacted(keys)
	report("cpu", cpu)
	report("seconds", seconds)
}

// shuffledKeys is the key at each offset. Three records follow the shuffled ones: two of one key, and one of another.
func shuffledKeys() []uint32 {
	keys, count := make([]uint32, 2**keyCount), uint32(*keyCount)
	for offset := range keys {
		keys[offset] = uint32(offset) % count
	}
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
	return append(keys, count, count, count+1)
}

// write makes the record at an offset.
func write(buffer *[keySize + valueSize]byte, key uint32, offset int64) (_, _ []byte) {
	copy(buffer[:], "account-")
	binary.BigEndian.PutUint32(buffer[keySize-4:], key)
	binary.BigEndian.PutUint64(buffer[keySize:], uint64(offset))
	return buffer[:keySize], buffer[keySize:]
}

func fill(admin *kgo.Client, keys []uint32) {
	client := connect(
		kgo.DefaultProduceTopic(*topic), kgo.ProducerBatchCompression(kgo.NoCompression()),
		kgo.MaxBufferedRecords(64<<10), kgo.UnknownTopicRetries(-1),
	)
	defer client.Close()
	for offset, key := range keys {
		// The record that is watched gets a small batch, which is cheap to fetch.
		if offset == len(keys)-3 {
			check(client.Flush(context.Background()))
		}
		// The active segment is never compacted, so the last record starts one of its own.
		if offset == len(keys)-1 {
			check(client.Flush(context.Background()))
			alterTopic(admin, "segment.ms", "1000")
			time.Sleep(2 * time.Second)
		}
		record := kgo.KeySliceRecord(write(new([keySize + valueSize]byte), key, int64(offset)))
		client.Produce(context.Background(), record, func(_ *kgo.Record, err error) { check(err) })
	}
	check(client.Flush(context.Background()))
}

func isGone(client *kgo.Client, topicID [16]byte, offset int64) bool {
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.FetchOffset, partition.PartitionMaxBytes = offset, 1
	request := kmsg.NewPtrFetchRequest()
	request.Topics = []kmsg.FetchRequestTopic{{TopicID: topicID, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	response, err := request.RequestWith(context.Background(), client)
	check(err)
	options := kgo.ProcessFetchPartitionOpts{Offset: offset}
	fetched, next := kgo.ProcessFetchPartition(options, &response.Topics[0].Partitions[0], kgo.DefaultDecompressor(), nil)
	check(fetched.Err)
	return next > offset && (len(fetched.Records) == 0 || fetched.Records[0].Offset > offset)
}

// verifyCompacted fails the run unless the log is exactly the latest record of every key.
func verifyCompacted(keys []uint32) {
	latest := make([]uint32, *keyCount+2)
	for offset, key := range keys {
		latest[key] = uint32(offset)
	}
	client, count := newConsumer(), 0
	var buffer [keySize + valueSize]byte
	for reached := int64(0); reached < int64(len(keys)-1); {
		poll(client).EachRecord(func(record *kgo.Record) {
			reached = record.Offset
			key, value := write(&buffer, keys[reached], reached)
			if int64(latest[keys[reached]]) != reached || !bytes.Equal(record.Key, key) || !bytes.Equal(record.Value, value) {
				log.Fatalf("the record at offset %d should be gone, or has changed", reached)
			}
			count++
		})
	}
	if count != len(latest) {
		log.Fatalf("%d keys of %d are left", count, len(latest))
	}
}
