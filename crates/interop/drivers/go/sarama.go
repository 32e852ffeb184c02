package main

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/IBM/sarama"
)

// saramaAt is Sarama, told which release of Kafka to expect.
type saramaAt struct{ version sarama.KafkaVersion }

func (s saramaAt) config() *sarama.Config {
	config := sarama.NewConfig()
	config.Version = s.version
	return config
}

func (s saramaAt) produce(address, topic string, partition int32, codec string, records []record) error {
	config := s.config()
	config.Producer.Idempotent = true
	config.Producer.RequiredAcks = sarama.WaitForAll
	config.Net.MaxOpenRequests = 1
	config.Producer.Return.Successes = true
	config.Producer.Partitioner = sarama.NewManualPartitioner
	if err := config.Producer.Compression.UnmarshalText([]byte(codec)); err != nil {
		return err
	}
	producer, err := sarama.NewSyncProducer([]string{address}, config)
	if err != nil {
		return err
	}
	var messages []*sarama.ProducerMessage
	for _, r := range records {
		key, value := sarama.ByteEncoder(r.key), sarama.ByteEncoder(r.value)
		message := &sarama.ProducerMessage{Topic: topic, Partition: partition, Key: key, Value: value}
		for _, h := range r.headers {
			message.Headers = append(message.Headers, sarama.RecordHeader{Key: []byte(h.name), Value: []byte(h.value)})
		}
		messages = append(messages, message)
	}
	return errors.Join(producer.SendMessages(messages), producer.Close())
}

func (s saramaAt) consume(address, topic, group string, count int) error {
	config := s.config()
	config.Consumer.Offsets.Initial = sarama.OffsetOldest
	consumer, err := sarama.NewConsumerGroup([]string{address}, group, config)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	handler := &saramaPrinter{stop: stop}
	handler.remaining.Store(int64(count))
	return errors.Join(consumer.Consume(ctx, []string{topic}, handler), consumer.Close())
}

// A saramaPrinter serves each partition from a goroutine of its own.
type saramaPrinter struct {
	remaining atomic.Int64
	stop      context.CancelFunc
}

func (*saramaPrinter) Setup(sarama.ConsumerGroupSession) error { return nil }

func (*saramaPrinter) Cleanup(session sarama.ConsumerGroupSession) error {
	session.Commit()
	return nil
}

func (p *saramaPrinter) ConsumeClaim(session sarama.ConsumerGroupSession, claim sarama.ConsumerGroupClaim) error {
	for message := range claim.Messages() {
		r := record{partition: message.Partition, offset: message.Offset, key: message.Key, value: message.Value}
		for _, h := range message.Headers {
			r.headers = append(r.headers, header{string(h.Key), string(h.Value)})
		}
		r.print()
		session.MarkMessage(message, "")
		if p.remaining.Add(-1) == 0 {
			p.stop()
		}
	}
	return nil
}
