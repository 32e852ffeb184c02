package main

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A shape is what a load sends, and how.
type shape struct {
	partitions int32
	producers  int
	// Keyed records carry one of this many keys. With none, each producer picks its partitions itself.
	keys int
	// The size of a value that is not a JSON event.
	size   int
	events bool
	codec  kgo.CompressionCodec
	linger time.Duration
	// Records a second, for the fixedRate pace.
	rate int
	// The records of each transaction, which all go to different partitions.
	transaction int
	pace        func(*producer)
}

var shapes = map[string]shape{
	"bulk":   {partitions: 16, producers: 1, size: 1024, linger: 10 * time.Millisecond, pace: flatOut},
	"chatty": {partitions: 16, producers: 64, size: 100, pace: eachAcknowledged},
	"steady": {partitions: 16, producers: 1, keys: 10_000, size: 1024, rate: 10_000, pace: fixedRate},
	"wide":   {partitions: 1000, producers: 1, keys: 100_000, size: 200, rate: 25_000, pace: fixedRate},
	"lz4":    compressed(kgo.Lz4Compression()),
	"zstd":   compressed(kgo.ZstdCompression()),
	"ping":   {partitions: 1, producers: 1, size: 100, pace: eachDelivered},
	"light":  {partitions: 16, producers: 1, keys: 10_000, size: 100, rate: 1000, pace: fixedRate},
	"spread": {partitions: 8000, producers: 1, size: 100, pace: eachPartitionInTurn},

	"transactions-1":  {partitions: 16, producers: 1, size: 100, transaction: 4, pace: eachCommitted},
	"transactions-64": {partitions: 16, producers: 64, size: 100, transaction: 4, pace: eachCommitted},
}

func compressed(codec kgo.CompressionCodec) shape {
	return shape{
		partitions: 4, producers: 1, keys: 10_000, events: true, codec: codec,
		linger: 10 * time.Millisecond, rate: 100_000, pace: fixedRate,
	}
}

// bodies returns values to send in turn, each with room for a stamp.
func (s shape) bodies() [][]byte {
	random := rand.New(rand.NewPCG(1, 2))
	if !s.events {
		body := make([]byte, s.size)
		for i := range body {
			body[i] = byte(random.Uint32())
		}
		return [][]byte{body}
	}
	pick := func(words ...string) string { return words[random.IntN(len(words))] }
	bodies := make([][]byte, 8191)
	for i := range bodies {
		bodies[i] = fmt.Appendf(nil,
			`{"stamp":"%032x","event":"%s","user":{"id":%d,"country":"%s","plan":"%s"},"session":"%016x",`+
				`"page":"https://shop.example/%s/%d?source=%s","agent":"Mozilla/5.0 (%s) AppleWebKit/537.36 Chrome/%d.0",`+
				`"basket":{"items":%d,"total":%.2f,"currency":"%s"},"experiments":["%s","%s"]}`,
			0, pick("page_view", "add_to_basket", "checkout", "search"), random.IntN(1_000_000),
			pick("DE", "US", "CN", "BR", "IN"), pick("free", "plus", "business"), random.Uint64(),
			pick("books", "garden", "music", "tools"), random.IntN(50_000), pick("mail", "search", "direct"),
			pick("X11; Linux x86_64", "Windows NT 10.0; Win64; x64", "Macintosh"), 140+random.IntN(16),
			random.IntN(9), random.Float64()*300, pick("EUR", "USD", "CNY"),
			pick("new-header", "old-header"), pick("one-click", "two-step"))
	}
	return bodies
}
