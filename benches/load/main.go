// Command load drives one cluster with one load through franz-go, and prints its figures as "name value" lines.
//
// Producers use acks=all and idempotence. One consumer reads everything back meanwhile, and the run fails if a record
// is missing, repeated or out of order. The other jobs check their own work likewise.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

var (
	brokers  = flag.String("brokers", "127.0.0.1:9092", "every broker's address, with commas; each gets a replica")
	topic    = flag.String("topic", "load", "the topic to create")
	settings = flag.String("settings", "", "the topic's settings, as KEY=VALUE,...")
	history  = flag.String("history", "", "a topic that a second consumer reads from its start during the load")
	warmUp   = flag.Duration("warm-up", 3*time.Second, "how long the load runs before it is measured")
	duration = flag.Duration("duration", 10*time.Second, "how long it is measured")
	records  = flag.Int64("records", 0, "send this many records and keep the topic, instead of measuring")
)

// The jobs that are not a stream of records.
var jobs = map[string]func(admin *kgo.Client){
	"commits":       commits,
	"store-offsets": storeOffsets,
	"check-offsets": checkOffsets,
	"settle":        settle,
	"compaction":    compaction,
}

func main() {
	log.SetFlags(0)
	flag.Parse()
	if shape, known := shapes[flag.Arg(0)]; known {
		stream(connect(), shape)
	} else if job, known := jobs[flag.Arg(0)]; known {
		job(connect())
	} else {
		log.Fatalf("unknown load %q", flag.Arg(0))
	}
}

func stream(admin *kgo.Client, shape shape) {
	started := time.Now()
	createTopic(admin, shape.partitions)
	run := start(shape)
	if *records > 0 {
		run.finish()
		report("seconds", time.Since(started).Seconds())
		return
	}

	time.Sleep(*warmUp)
	if *history != "" {
		go readHistory()
	}
	before := run.sample()
	run.measuring.Store(true)
	time.Sleep(*duration)
	after := run.sample()
	run.stopping.Store(true)
	run.finish()
	run.report(before, after)
	deleteTopic(admin)
}

func report(name string, value float64) {
	fmt.Println(name, value)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// await fails the run unless `done` comes true within ten minutes.
func await(what string, pause time.Duration, done func() bool) {
	for started := time.Now(); !done(); time.Sleep(pause) {
		if time.Since(started) > 10*time.Minute {
			log.Fatalf("gave up waiting for %s", what)
		}
	}
}

func connect(options ...kgo.Opt) *kgo.Client {
	// The client's own pauses, of up to five seconds, would hide how long a failover takes. This is the Java client's first.
	const pause = 100 * time.Millisecond
	common := []kgo.Opt{
		kgo.SeedBrokers(strings.Split(*brokers, ",")...), kgo.DisableClientMetrics(),
		kgo.MetadataMinAge(pause), kgo.RetryBackoffFn(func(int) time.Duration { return pause }),
	}
	client, err := kgo.NewClient(append(common, options...)...)
	check(err)
	return client
}

// createTopic returns the id of the topic.
func createTopic(admin *kgo.Client, partitions int32) [16]byte {
	wanted := kmsg.NewCreateTopicsRequestTopic()
	wanted.Topic, wanted.NumPartitions, wanted.ReplicationFactor = *topic, partitions, int16(strings.Count(*brokers, ",")+1)
	for setting := range strings.FieldsFuncSeq(*settings, func(r rune) bool { return r == ',' }) {
		name, value, _ := strings.Cut(setting, "=")
		wanted.Configs = append(wanted.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name, Value: &value})
	}
	request := kmsg.NewPtrCreateTopicsRequest()
	request.Topics, request.TimeoutMillis = append(request.Topics, wanted), 120_000
	response, err := request.RequestWith(context.Background(), admin)
	check(err)
	check(kerr.ErrorForCode(response.Topics[0].ErrorCode))
	return response.Topics[0].TopicID
}

func alterTopic(admin *kgo.Client, name, value string) {
	request := kmsg.NewPtrIncrementalAlterConfigsRequest()
	request.Resources = []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeTopic, ResourceName: *topic,
		Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: name, Value: &value}},
	}}
	response, err := request.RequestWith(context.Background(), admin)
	check(err)
	check(kerr.ErrorForCode(response.Resources[0].ErrorCode))
}

func deleteTopic(admin *kgo.Client) {
	request := kmsg.NewPtrDeleteTopicsRequest()
	request.Topics = []kmsg.DeleteTopicsRequestTopic{{Topic: topic}}
	response, err := request.RequestWith(context.Background(), admin)
	check(err)
	check(kerr.ErrorForCode(response.Topics[0].ErrorCode))
}
