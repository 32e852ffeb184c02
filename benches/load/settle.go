package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const groupMembers, groupPartitions = 200, 2000

// settle starts three groups of the consumer protocol in turn, and reports the median time until one is balanced.
func settle(admin *kgo.Client) {
	createTopic(admin, groupPartitions)
	// The partitions and the coordinator are ready before the clock starts.
	start(shape{partitions: groupPartitions, size: 100})
	var seconds []float64
	for round := range 3 {
		seconds = append(seconds, settleGroup(admin, fmt.Sprint(*topic, "-", round)).Seconds())
	}
	slices.Sort(seconds)
	report("seconds", seconds[1])
}

// A ledger is who owns what, as the members themselves have been told.
type ledger struct {
	sync.Mutex
	owners    map[int32]int
	shares    [groupMembers]int
	changedAt time.Duration
}

func (l *ledger) options(member int) []kgo.Opt {
	each := func(change func(int32)) func(context.Context, *kgo.Client, map[string][]int32) {
		return func(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
			l.Lock()
			defer l.Unlock()
			for _, partition := range partitions[*topic] {
				change(partition)
				l.changedAt = clock()
			}
		}
	}
	take := each(func(partition int32) {
		if owner, owned := l.owners[partition]; owned {
			log.Fatalf("partition %d went to member %d while member %d had it", partition, member, owner)
		}
		l.owners[partition] = member
		l.shares[member]++
	})
	release := each(func(partition int32) {
		if owner, owned := l.owners[partition]; owned && owner == member {
			delete(l.owners, partition)
			l.shares[member]--
		}
	})
	return []kgo.Opt{kgo.OnPartitionsAssigned(take), kgo.OnPartitionsRevoked(release), kgo.OnPartitionsLost(release)}
}

func (l *ledger) isBalanced() bool {
	l.Lock()
	defer l.Unlock()
	return !slices.ContainsFunc(l.shares[:], func(share int) bool { return share != groupPartitions/groupMembers })
}

func settleGroup(admin *kgo.Client, group string) time.Duration {
	await("a coordinator", 100*time.Millisecond, func() bool {
		described, err := describe(admin, group)
		return err == nil && described.ErrorCode == kerr.GroupIDNotFound.Code
	})
	l, started := &ledger{owners: map[int32]int{}}, clock()
	members := make([]*kgo.Client, groupMembers)
	for number := range members {
		members[number] = newConsumer(append(l.options(number), kgo.ConsumerGroup(group), kgo.ServerSideBalancer())...)
	}
	await("the group to be balanced", 20*time.Millisecond, l.isBalanced)
	l.Lock()
	took := l.changedAt - started
	l.Unlock()

	// A group of the classic protocol would not be found.
	described, err := describe(admin, group)
	check(err)
	check(kerr.ErrorForCode(described.ErrorCode))
	for _, member := range described.Members {
		if target := member.TargetAssignment.TopicPartitions; len(target) != 1 || len(target[0].Partitions) != groupPartitions/groupMembers {
			log.Fatalf("the coordinator still wants member %s to have %v", member.MemberID, target)
		}
	}
	var leaving sync.WaitGroup
	for _, member := range members {
		leaving.Go(member.Close)
	}
	leaving.Wait()
	return took
}

func describe(admin *kgo.Client, group string) (kmsg.ConsumerGroupDescribeResponseGroup, error) {
	request := kmsg.NewPtrConsumerGroupDescribeRequest()
	request.Groups = []string{group}
	response, err := request.RequestWith(context.Background(), admin)
	if err != nil {
		return kmsg.ConsumerGroupDescribeResponseGroup{}, err
	}
	return response.Groups[0], nil
}
