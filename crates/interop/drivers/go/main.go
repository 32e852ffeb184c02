// Command driver has the command line of src/driver.rs, after a first argument that names the client library.
package main

import (
	"bufio"
	"fmt"
	"log"
	"os"
	"strconv"
	"strings"

	"github.com/IBM/sarama"
)

const null = "NULL"

type header struct{ name, value string }

// A record's key and value are nil when they are null.
type record struct {
	partition  int32
	offset     int64
	headers    []header
	key, value []byte
}

type library interface {
	// produce returns once all records are acknowledged.
	produce(address, topic string, partition int32, codec string, records []record) error
	// consume prints count records, commits them and leaves the group.
	consume(address, topic, group string, count int) error
}

var libraries = map[string]library{
	"franz-go":      franzGo{},
	"sarama":        saramaAt{sarama.DefaultVersion},
	"sarama-newest": saramaAt{sarama.MaxVersion},
}

func main() {
	if err := run(libraries[os.Args[1]], os.Args[2], os.Args[3], os.Args[4], os.Args[5:]); err != nil {
		log.Fatal(err)
	}
}

func run(client library, action, address, topic string, arguments []string) error {
	switch action {
	case "produce":
		records, err := readRecords(parseHeaders(arguments[1]))
		if err != nil {
			return err
		}
		for partition, codec := range strings.Split(arguments[0], ",") {
			if err := client.produce(address, topic, int32(partition), codec, records); err != nil {
				return fmt.Errorf("producing in %s: %w", codec, err)
			}
		}
		return nil
	case "consume":
		count, err := strconv.Atoi(arguments[1])
		if err != nil {
			return err
		}
		return client.consume(address, topic, arguments[0], count)
	default:
		return fmt.Errorf("unknown action %q", action)
	}
}

func parseHeaders(list string) (headers []header) {
	for item := range strings.SplitSeq(list, ",") {
		name, value, _ := strings.Cut(item, "=")
		headers = append(headers, header{name, value})
	}
	return headers
}

func readRecords(headers []header) (records []record, err error) {
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		key, value, _ := strings.Cut(lines.Text(), "\t")
		records = append(records, record{headers: headers, key: parseField(key), value: parseField(value)})
	}
	return records, lines.Err()
}

func (r record) print() {
	var headers []string
	for _, h := range r.headers {
		headers = append(headers, h.name+"="+h.value)
	}
	fmt.Printf("%d\t%d\t%s\t%s\t%s\n", r.partition, r.offset, strings.Join(headers, ","), field(r.key), field(r.value))
}

func parseField(text string) []byte {
	if text == null {
		return nil
	}
	return []byte(text)
}

func field(bytes []byte) string {
	if bytes == nil {
		return null
	}
	return string(bytes)
}
