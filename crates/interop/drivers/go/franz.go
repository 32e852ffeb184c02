package main

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"
)

type franzGo struct{}

var franzCodecs = map[string]kgo.CompressionCodec{
	"none":   kgo.NoCompression(),
	"gzip":   kgo.GzipCompression(),
	"snappy": kgo.SnappyCompression(),
	"lz4":    kgo.Lz4Compression(),
	"zstd":   kgo.ZstdCompression(),
}

func (franzGo) produce(address, topic string, partition int32, codec string, records []record) error {
	client, err := kgo.NewClient(
		kgo.SeedBrokers(address),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchCompression(franzCodecs[codec]),
	)
	if err != nil {
		return err
	}
	defer client.Close()
	var messages []*kgo.Record
	for _, r := range records {
		message := &kgo.Record{Topic: topic, Partition: partition, Key: r.key, Value: r.value}
		for _, h := range r.headers {
			message.Headers = append(message.Headers, kgo.RecordHeader{Key: h.name, Value: []byte(h.value)})
		}
		messages = append(messages, message)
	}
	return client.ProduceSync(context.Background(), messages...).FirstErr()
}

func (franzGo) consume(address, topic, group string, count int) error {
	client, err := kgo.NewClient(
		kgo.SeedBrokers(address),
		kgo.ConsumeTopics(topic),
		kgo.ConsumerGroup(group),
		kgo.DisableAutoCommit(),
	)
	if err != nil {
		return err
	}
	defer client.Close()
	for count > 0 {
		fetches := client.PollRecords(context.Background(), count)
		if err := fetches.Err(); err != nil {
			return err
		}
		for _, message := range fetches.Records() {
			r := record{partition: message.Partition, offset: message.Offset, key: message.Key, value: message.Value}
			for _, h := range message.Headers {
				r.headers = append(r.headers, header{h.Key, string(h.Value)})
			}
			r.print()
			count--
		}
	}
	return client.CommitUncommittedOffsets(context.Background())
}
