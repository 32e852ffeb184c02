package main

import (
	"context"
	"fmt"
	"log"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// A position is a group's offsets in the topic's first partitions. Each is the base plus its partition's number.
type position struct {
	group      string
	partitions int32
	base       int64
}

// commit says whether the broker knew of the topic, which it may not at first.
func (p position) commit(client *kgo.Client, topicID [16]byte) bool {
	partitions := make([]kmsg.OffsetCommitRequestTopicPartition, p.partitions)
	for i := range partitions {
		partitions[i] = kmsg.OffsetCommitRequestTopicPartition{Partition: int32(i), Offset: p.base + int64(i), LeaderEpoch: -1}
	}
	request := kmsg.NewPtrOffsetCommitRequest()
	request.Group = p.group
	request.Topics = []kmsg.OffsetCommitRequestTopic{{Topic: *topic, TopicID: topicID, Partitions: partitions}}
	response, err := request.RequestWith(context.Background(), client)
	for i := 0; err == nil && i < len(partitions); i++ {
		err = kerr.ErrorForCode(response.Topics[0].Partitions[i].ErrorCode)
	}
	if !kerr.IsRetriable(err) {
		check(err)
	}
	return err == nil
}

func (p position) mustCommit(client *kgo.Client, topicID [16]byte) {
	await("a commit", 100*time.Millisecond, func() bool { return p.commit(client, topicID) })
}

func (p position) verify(client *kgo.Client) {
	request := kmsg.NewPtrOffsetFetchRequest()
	request.Group = p.group
	response, err := request.RequestWith(context.Background(), client)
	check(err)
	check(kerr.ErrorForCode(response.ErrorCode))
	right := map[int32]bool{}
	for _, fetched := range response.Topics {
		for _, it := range fetched.Partitions {
			if fetched.Topic != *topic || it.Offset != p.base+int64(it.Partition) {
				log.Fatalf("%+v has offset %d in %s-%d", p, it.Offset, fetched.Topic, it.Partition)
			}
			right[it.Partition] = true
		}
	}
	if len(right) != int(p.partitions) {
		log.Fatalf("%+v has only %d offsets", p, len(right))
	}
}

// commits has each client commit for a group of its own, and wait for every answer.
func commits(admin *kgo.Client) {
	const clients, partitions = 64, 4
	topicID := createTopic(admin, partitions)
	var (
		committed    atomic.Int64
		stopping     atomic.Bool
		ready, ended sync.WaitGroup
	)
	ready.Add(clients)
	for number := range clients {
		ended.Go(func() {
			client, p := connect(), position{group: fmt.Sprint(*topic, "-", number), partitions: partitions}
			p.mustCommit(client, topicID)
			ready.Done()
			for !stopping.Load() {
				p.base++
				p.mustCommit(client, topicID)
				committed.Add(1)
			}
			p.verify(client)
		})
	}
	ready.Wait()
	time.Sleep(*warmUp)
	before := takeSample(committed.Load())
	time.Sleep(*duration)
	after := takeSample(committed.Load())
	stopping.Store(true)
	ended.Wait()
	after.reportSince(before, float64(after.delivered-before.delivered))
	deleteTopic(admin)
}

// Together they make a million offsets, all different.
const storedGroups, storedPartitions = 1000, 1000

func stored(number int) position {
	return position{fmt.Sprint("stored-", number), storedPartitions, int64(number) * storedPartitions}
}

func storeOffsets(admin *kgo.Client) {
	topicID := createTopic(admin, storedPartitions)
	for number := range storedGroups {
		stored(number).mustCommit(admin, topicID)
	}
}

func checkOffsets(admin *kgo.Client) {
	for number := range storedGroups {
		stored(number).verify(admin)
	}
}
