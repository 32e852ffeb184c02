import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.stream.Collectors.joining;

import java.io.PrintStream;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import org.apache.kafka.clients.consumer.ConsumerRebalanceListener;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.ProducerFencedException;
import org.apache.kafka.common.serialization.StringDeserializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** The command line of src/driver.rs, on the part of Kafka's client API that every release from 0.11 has. */
public final class Driver {
    private static final String NULL = "NULL";
    private static final long POLL_MS = 50;
    private static final PrintStream OUT = new PrintStream(System.out, true, UTF_8);

    private final Properties settings = new Properties();
    private final String topic;

    private Driver(String address, String topic) {
        settings.put("bootstrap.servers", address);
        this.topic = topic;
    }

    public static void main(String[] args) throws Exception {
        var driver = new Driver(args[1], args[2]);
        switch (args[0]) {
            case "produce" -> driver.produce(args[3].split(","), args[4].split(","));
            case "consume" -> driver.consume(args[3], Integer.parseInt(args[4]));
            case "member" -> driver.member(args[3], Arrays.copyOfRange(args, 4, args.length));
            case "transact" -> driver.transact();
            default -> throw new IllegalArgumentException("unknown action " + args[0]);
        }
    }

    private void produce(String[] codecs, String[] headers) throws Exception {
        var lines = new String(System.in.readAllBytes(), UTF_8).split("\n");
        settings.put("enable.idempotence", "true");
        for (int partition = 0; partition < codecs.length; partition++) {
            settings.put("compression.type", codecs[partition]);
            try (var producer = new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer())) {
                var acknowledgements = new ArrayList<Future<?>>();
                for (var line : lines) {
                    acknowledgements.add(producer.send(record(partition, line, headers)));
                }
                for (var acknowledgement : acknowledgements) {
                    acknowledgement.get();
                }
            }
        }
    }

    private ProducerRecord<String, String> record(int partition, String line, String[] headers) {
        var fields = Arrays.stream(line.split("\t")).map(field -> field.equals(NULL) ? null : field).toList();
        var record = new ProducerRecord<>(topic, partition, fields.get(0), fields.get(1));
        for (var header : headers) {
            var parts = header.split("=");
            record.headers().add(parts[0], parts[1].getBytes(UTF_8));
        }
        return record;
    }

    private void consume(String group, int count) throws Exception {
        try (var consumer = consumer(group)) {
            consumer.subscribe(List.of(topic));
            for (int seen = 0; seen < count; ) {
                for (var record : poll(consumer)) {
                    var headers = Arrays.stream(record.headers().toArray())
                            .map(header -> header.key() + "=" + new String(header.value(), UTF_8));
                    print(record.partition(), record.offset(), headers.collect(joining(",")), record.key(),
                            record.value());
                    seen++;
                }
            }
            consumer.commitSync();
        }
    }

    private void member(String group, String[] overrides) throws Exception {
        for (var setting : overrides) {
            var parts = setting.split("=");
            settings.put(parts[0], parts[1]);
        }
        var input = new FutureTask<>(System.in::readAllBytes);
        var reader = new Thread(input);
        reader.setDaemon(true);
        reader.start();
        try (var consumer = consumer(group)) {
            consumer.subscribe(List.of(topic), new Reporter());
            while (!input.isDone()) {
                poll(consumer);
            }
        }
    }

    private void transact() throws Exception {
        var producers = new HashMap<String, KafkaProducer<String, String>>();
        for (var line : new String(System.in.readAllBytes(), UTF_8).split("\n")) {
            var step = line.split("\t");
            var producer = producers.get(step[0]);
            try {
                switch (step[1]) {
                    case "init" -> producers.put(step[0], transactionalProducer());
                    case "begin" -> producer.beginTransaction();
                    case "send" -> producer.send(new ProducerRecord<>(topic, 0, null, step[2])).get();
                    case "offset" -> sendOffset(producer, step[2], Long.parseLong(step[3]));
                    case "commit" -> producer.commitTransaction();
                    case "abort" -> producer.abortTransaction();
                    case "read" -> print(step[0], String.join(",", readCommitted(step[0], step[2])));
                    default -> throw new IllegalArgumentException("unknown step " + line);
                }
            } catch (ProducerFencedException fenced) {
                print(step[0], "fenced");
            }
        }
    }

    private KafkaProducer<String, String> transactionalProducer() {
        var own = new Properties();
        own.putAll(settings);
        own.putAll(Map.of("transactional.id", "ledger", "transaction.timeout.ms", "600000"));
        var producer = new KafkaProducer<>(own, new StringSerializer(), new StringSerializer());
        producer.initTransactions();
        return producer;
    }

    /** Before 2.5 the group was given by its name, which from 4.0 it cannot be. */
    private void sendOffset(KafkaProducer<String, String> producer, String group, long offset) throws Exception {
        var offsets = Map.of(new TopicPartition(topic, 0), new OffsetAndMetadata(offset));
        try (var consumer = consumer(group)) {
            producer.sendOffsetsToTransaction(offsets, consumer.groupMetadata());
        } catch (NoSuchMethodError tooOld) {
            var send = KafkaProducer.class.getMethod("sendOffsetsToTransaction", Map.class, String.class);
            send.invoke(producer, offsets, group);
        }
    }

    private List<String> readCommitted(String group, String last) throws Exception {
        settings.put("isolation.level", "read_committed");
        var values = new ArrayList<String>();
        try (var consumer = consumer(group)) {
            consumer.assign(List.of(new TopicPartition(topic, 0)));
            while (!values.contains(last)) {
                poll(consumer).forEach(record -> values.add(record.value()));
            }
        }
        return values;
    }

    private KafkaConsumer<String, String> consumer(String group) {
        settings.put("group.id", group);
        settings.put("auto.offset.reset", "earliest");
        settings.put("enable.auto.commit", "false");
        return new KafkaConsumer<>(settings, new StringDeserializer(), new StringDeserializer());
    }

    /** Before 2.0 the timeout was a number, and from 4.0 it can only be a Duration. */
    @SuppressWarnings("unchecked")
    private static ConsumerRecords<String, String> poll(KafkaConsumer<String, String> consumer) throws Exception {
        try {
            return consumer.poll(Duration.ofMillis(POLL_MS));
        } catch (NoSuchMethodError tooOld) {
            var poll = KafkaConsumer.class.getMethod("poll", long.class);
            return (ConsumerRecords<String, String>) poll.invoke(consumer, POLL_MS);
        }
    }

    private static void print(Object... fields) {
        OUT.println(Arrays.stream(fields).map(field -> field == null ? NULL : field.toString()).collect(joining("\t")));
    }

    private static final class Reporter implements ConsumerRebalanceListener {
        @Override
        public void onPartitionsAssigned(Collection<TopicPartition> partitions) {
            report("assigned", partitions);
        }

        @Override
        public void onPartitionsRevoked(Collection<TopicPartition> partitions) {
            report("revoked", partitions);
        }

        private static void report(String change, Collection<TopicPartition> partitions) {
            print(change, partitions.stream().map(each -> String.valueOf(each.partition())).collect(joining(",")));
        }
    }
}
