import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.common.utils.Bytes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.processor.StateRestoreListener;
import org.apache.kafka.streams.state.KeyValueStore;

/** Counts the words of the topic "lines" into the topic "counts": WordCount BROKERS STATE_FOLDER */
public final class WordCount {
    public static void main(String[] args) {
        // Short segments, so that the changelog is compacted within the example's few minutes.
        var store = Materialized.<String, Long, KeyValueStore<Bytes, byte[]>>as("totals")
                .withLoggingEnabled(Map.of("segment.ms", "2000", "min.cleanable.dirty.ratio", "0.01"));
        var builder = new StreamsBuilder();
        builder.<String, String>stream("lines")
                .flatMapValues(line -> List.of(line.split(" ")))
                .groupBy((key, word) -> word)
                .count(store)
                .toStream()
                .to("counts", Produced.valueSerde(Serdes.Long()));

        var settings = new Properties();
        settings.put("application.id", "words");
        settings.put("bootstrap.servers", args[0]);
        settings.put("state.dir", args[1]);
        settings.put("default.key.serde", Serdes.StringSerde.class);
        settings.put("default.value.serde", Serdes.StringSerde.class);
        settings.put("processing.guarantee", "exactly_once_v2");
        // With no cache every step of every count is written, so that a lost or repeated one shows.
        settings.put("statestore.cache.max.bytes", "0");
        // Transactions that are long enough to be caught in the middle, and patient with a busy machine.
        settings.put("commit.interval.ms", "2000");
        settings.put("transaction.timeout.ms", "60000");
        // A restart takes the dead process's place at once, without waiting for its session to run out.
        settings.put("group.instance.id", "counter");

        var streams = new KafkaStreams(builder.build(), settings);
        streams.setGlobalStateRestoreListener(new RestoreReporter());
        Runtime.getRuntime().addShutdownHook(new Thread(streams::close));
        streams.start();
    }

    private static final class RestoreReporter implements StateRestoreListener {
        @Override
        public void onRestoreStart(TopicPartition partition, String store, long start, long end) {}

        @Override
        public void onBatchRestored(TopicPartition partition, String store, long end, long records) {}

        @Override
        public void onRestoreEnd(TopicPartition partition, String store, long records) {
            System.out.println("restored " + records + " records from " + partition);
        }
    }
}
