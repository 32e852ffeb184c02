import java.lang.reflect.Modifier;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.Random;
import java.util.Set;
import java.util.TreeMap;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.errors.RetriableException;
import org.apache.kafka.common.message.RequestHeaderData;
import org.apache.kafka.common.message.ResponseHeaderData;
import org.apache.kafka.common.protocol.ApiKeys;
import org.apache.kafka.common.protocol.ApiMessage;
import org.apache.kafka.common.protocol.ByteBufferAccessor;
import org.apache.kafka.common.protocol.Errors;
import org.apache.kafka.common.protocol.Message;
import org.apache.kafka.common.protocol.MessageUtil;
import org.apache.kafka.common.protocol.types.BoundField;
import org.apache.kafka.common.protocol.types.RawTaggedField;
import org.apache.kafka.common.protocol.types.Schema;
import org.apache.kafka.common.protocol.types.Struct;
import org.apache.kafka.common.protocol.types.TaggedFields;
import org.apache.kafka.common.protocol.types.Type;
import org.apache.kafka.common.record.internal.MemoryRecords;

/**
 * Prints what Kafka's client knows of the protocol, a fact to a line:
 *
 * <pre>
 * error CODE NAME RETRIABLE
 * key KEY NAME NEWEST_VERSION         the version is -1 unless brokers offer the API
 * request KEY VERSION HEX FIELD...    a random frame without its size, and name:value for each of its plain fields
 * response KEY VERSION HEX FIELD...
 * </pre>
 */
public final class Samples {
    private static final int SAMPLES_PER_VERSION = 12;

    private final Random random = new Random(1);
    /** The fields that some sample has had, which leaves out those of unstable versions. */
    private final Set<String> offered = new HashSet<>();

    public static void main(String[] arguments) throws IllegalAccessException {
        for (Errors error : Errors.values()) {
            boolean retriable = error.exception() instanceof RetriableException;
            System.out.println("error " + error.code() + " " + error.name() + " " + retriable);
        }
        for (ApiKeys api : ApiKeys.values()) {
            short newest = ApiKeys.brokerApis().contains(api) ? api.latestVersion(false) : -1;
            System.out.println("key " + api.id + " " + api.name + " " + newest);
            Samples requests = new Samples();
            Samples responses = new Samples();
            // Newest first, so that the older versions show the defaults of the fields that they lack.
            for (short version = newest; version >= 0 && version >= api.oldestVersion(); version--) {
                for (int sample = 0; sample < SAMPLES_PER_VERSION; sample++) {
                    requests.printRequest(api, version);
                    responses.printResponse(api, version);
                }
            }
        }
    }

    private void printRequest(ApiKeys api, short version) throws IllegalAccessException {
        RequestHeaderData header = new RequestHeaderData().setRequestApiKey(api.id).setRequestApiVersion(version);
        header.setCorrelationId(random.nextInt()).setClientId(random.nextBoolean() ? text() : null);
        String start = "request " + api.id + " " + version + " " + hex(header, api.requestHeaderVersion(version), 2);
        print(start, api.messageType.newRequest(), api.messageType.requestSchemas()[version], version);
    }

    private void printResponse(ApiKeys api, short version) throws IllegalAccessException {
        ResponseHeaderData header = new ResponseHeaderData().setCorrelationId(random.nextInt());
        String start = "response " + api.id + " " + version + " " + hex(header, api.responseHeaderVersion(version), 1);
        print(start, api.messageType.newResponse(), api.messageType.responseSchemas()[version], version);
    }

    private String hex(Message header, short version, int firstFlexible) {
        if (version >= firstFlexible && random.nextBoolean()) {
            header.unknownTaggedFields().add(new RawTaggedField(random.nextInt(200), bytes()));
        }
        return hex(header, version);
    }

    private static String hex(Message message, short version) {
        ByteBuffer bytes = MessageUtil.toByteBufferAccessor(message, version).buffer();
        return HexFormat.of().formatHex(MessageUtil.byteBufferToArray(bytes));
    }

    /** The schema makes random values easy, and the bytes that are printed are those of the class that clients use. */
    private void print(String start, ApiMessage message, Schema schema, short version) throws IllegalAccessException {
        Object values = value(schema);
        ByteBuffer buffer = ByteBuffer.allocate(schema.sizeOf(values));
        schema.write(buffer, values);
        message.read(new ByteBufferAccessor(buffer.flip()), version);
        List<String> words = new ArrayList<>(List.of(start + hex(message, version)));
        describe("", message, words);
        System.out.println(String.join(" ", words));
    }

    private void describe(String name, Object value, List<String> words) throws IllegalAccessException {
        if (value instanceof Message) {
            for (java.lang.reflect.Field field : value.getClass().getDeclaredFields()) {
                if (!Modifier.isStatic(field.getModifiers()) && offered.contains(plain(field.getName()))) {
                    field.setAccessible(true);
                    describe(plain(field.getName()), field.get(value), words);
                }
            }
        } else if (value instanceof Iterable<?> elements) {
            for (Object element : elements) {
                if (element instanceof Message) {
                    describe(name, element, words);
                }
            }
        } else if (value == null || value instanceof Number || value instanceof Boolean || value instanceof String) {
            words.add(name + ":" + value);
        }
    }

    private static String plain(String name) {
        return name.replace("_", "").toLowerCase(Locale.ROOT);
    }

    private Object value(Type type) {
        // Null records are left out, since Kampa writes them as empty on purpose.
        if (type.toString().endsWith("RECORDS") && !(type instanceof Schema) && !type.isArray()) {
            return MemoryRecords.readableRecords(ByteBuffer.wrap(bytes()));
        }
        if (type.isNullable() && random.nextInt(3) == 0) {
            return null;
        }
        if (type instanceof Schema schema) {
            Struct struct = new Struct(schema);
            for (BoundField field : schema.fields()) {
                offered.add(plain(field.def.name));
                struct.set(field, value(field.def.type));
            }
            return struct;
        }
        if (type instanceof TaggedFields tagged) {
            return taggedFields(tagged);
        }
        if (type.isArray()) {
            return random.ints(random.nextInt(3)).mapToObj(unused -> value(type.arrayElementType().get())).toArray();
        }
        return switch (type.toString().replace("COMPACT_", "").replace("NULLABLE_", "")) {
            case "BOOLEAN" -> random.nextBoolean();
            case "INT8" -> (byte) random.nextInt();
            // Above every error code and API key, which would print as names.
            case "INT16" -> (short) random.nextInt(1000, Short.MAX_VALUE);
            case "UINT16" -> random.nextInt(1 << 16);
            case "INT32" -> random.nextInt();
            case "INT64" -> random.nextLong();
            case "FLOAT64" -> random.nextInt(1000) + 0.5;
            case "UUID" -> new Uuid(random.nextLong(), random.nextLong());
            case "STRING" -> text();
            case "BYTES" -> ByteBuffer.wrap(bytes());
            default -> throw new IllegalArgumentException("no samples of " + type);
        };
    }

    private TreeMap<Integer, Object> taggedFields(TaggedFields declared) {
        TreeMap<Integer, Object> values = new TreeMap<>();
        new TreeMap<>(declared.fields()).forEach((tag, field) -> {
            offered.add(plain(field.name));
            if (random.nextBoolean()) {
                values.put(tag, value(field.type));
            }
        });
        if (random.nextInt(4) == 0) {
            int tag = random.nextInt(100, 200);
            values.put(tag, new RawTaggedField(tag, bytes()));
        }
        return values;
    }

    private String text() {
        return Long.toString(random.nextLong(1L << 40), Character.MAX_RADIX);
    }

    private byte[] bytes() {
        byte[] bytes = new byte[random.nextInt(8)];
        random.nextBytes(bytes);
        return bytes;
    }
}
