import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Properties;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.BinaryEncoder;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.EncoderFactory;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.Repartitioned;
import org.apache.kafka.streams.processor.api.FixedKeyProcessor;
import org.apache.kafka.streams.processor.api.FixedKeyProcessorContext;
import org.apache.kafka.streams.processor.api.FixedKeyRecord;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;

/**
 * The benchmark's four smoothed means in Kafka Streams, exactly once, until SIGTERM.
 *
 * <p>Arguments: BROKERS NAME INPUT OUTPUT INPUT_SCHEMA OUTPUT_SCHEMA single|repartition tuned|default STATE_DIR
 *
 * <p>"single" needs an input of one partition. Its values are strictly prior only while that is in order of time
 * and no two events share a time. "repartition" takes an input keyed by card, and rekeys it for each further
 * field. Events then reach a store in no set order, so they may see later labels and miss earlier ones, and each
 * task has a prior of its own.
 */
public final class Means {
    private static final List<String> FIELDS = List.of("card", "device", "merchant", "mcc");
    private static final double SMOOTHING = 10;
    /** The key of the totals over all categories. */
    private static final String ALL = "*";

    private record Totals(double n, double sum) {
        static final Totals NONE = new Totals(0, 0);

        Totals plus(double label) {
            return new Totals(n + 1, sum + label);
        }
    }

    private static final Serde<Totals> TOTALS = Serdes.serdeFrom(
        (topic, totals) -> ByteBuffer.allocate(16).putDouble(totals.n).putDouble(totals.sum).array(),
        (topic, bytes) -> {
            ByteBuffer buffer = ByteBuffer.wrap(bytes);
            return new Totals(buffer.getDouble(), buffer.getDouble());
        });

    /** Adds the means of some fields to a payment, and then learns its label. */
    private static final class Encode implements FixedKeyProcessor<String, GenericRecord, GenericRecord> {
        private final List<String> fields;
        private final List<String> columns;
        private List<KeyValueStore<String, Totals>> stores;
        private FixedKeyProcessorContext<String, GenericRecord> context;

        Encode(List<String> fields) {
            this.fields = fields;
            this.columns = fields.stream().map(field -> field + "_risk").toList();
        }

        @Override
        public void init(FixedKeyProcessorContext<String, GenericRecord> context) {
            this.context = context;
            stores = fields.stream().map(context::<KeyValueStore<String, Totals>>getStateStore).toList();
        }

        @Override
        public void process(FixedKeyRecord<String, GenericRecord> record) {
            GenericRecord payment = record.value();
            double label = (Boolean) payment.get("declined") ? 1 : 0;
            Totals all = learn(stores.get(0), ALL, label);
            double prior = all.n == 0 ? 0.5 : all.sum / all.n;
            for (int i = 0; i < fields.size(); i++) {
                Totals own = learn(stores.get(i), payment.get(fields.get(i)).toString(), label);
                payment.put(columns.get(i), (own.sum + SMOOTHING * prior) / (own.n + SMOOTHING));
            }
            context.forward(record);
        }

        /** Returns the totals as they were before the label. */
        private static Totals learn(KeyValueStore<String, Totals> store, String key, double label) {
            Totals found = store.get(key);
            Totals before = found == null ? Totals.NONE : found;
            store.put(key, before.plus(label));
            return before;
        }
    }

    /** Does the work of a registry's serde once that has cached its one schema. */
    private static Serde<GenericRecord> framedAvro(Schema schema) {
        byte[] frame = {0, 0, 0, 0, 1};
        GenericDatumReader<GenericRecord> reader = new GenericDatumReader<>(schema);
        GenericDatumWriter<GenericRecord> writer = new GenericDatumWriter<>(schema);
        ThreadLocal<BinaryDecoder> decoder = new ThreadLocal<>();
        ThreadLocal<BinaryEncoder> encoder = new ThreadLocal<>();
        return Serdes.serdeFrom(
            (topic, record) -> {
                try {
                    ByteArrayOutputStream bytes = new ByteArrayOutputStream(320);
                    bytes.write(frame);
                    encoder.set(EncoderFactory.get().binaryEncoder(bytes, encoder.get()));
                    writer.write(record, encoder.get());
                    encoder.get().flush();
                    return bytes.toByteArray();
                } catch (IOException e) {
                    throw new UncheckedIOException(e);
                }
            },
            (topic, bytes) -> {
                try {
                    decoder.set(DecoderFactory.get().binaryDecoder(bytes, frame.length, bytes.length - frame.length, decoder.get()));
                    return reader.read(null, decoder.get());
                } catch (IOException e) {
                    throw new UncheckedIOException(e);
                }
            });
    }

    /** Copies a payment into a record that has room for the features. */
    private static GenericRecord widen(GenericRecord payment, Schema schema) {
        GenericRecord wide = new GenericData.Record(schema);
        int own = payment.getSchema().getFields().size();
        for (int i = 0; i < own + FIELDS.size(); i++) {
            wide.put(i, i < own ? payment.get(i) : (Object) 0.0);
        }
        wide.put("streamenc_as_of", payment.get("created_at"));
        wide.put("streamenc_late", false);
        return wide;
    }

    private static KStream<String, GenericRecord> encode(KStream<String, GenericRecord> payments, List<String> fields) {
        return payments.processValues(() -> new Encode(fields), fields.toArray(String[]::new));
    }

    /** Trades latency for throughput. */
    private static void tune(Properties settings, int threads) {
        settings.put(StreamsConfig.NUM_STREAM_THREADS_CONFIG, threads);
        settings.put(StreamsConfig.COMMIT_INTERVAL_MS_CONFIG, 500);
        settings.put(StreamsConfig.STATESTORE_CACHE_MAX_BYTES_CONFIG, 256L << 20);
        settings.put(StreamsConfig.BUFFERED_RECORDS_PER_PARTITION_CONFIG, 20_000);
        settings.put(StreamsConfig.consumerPrefix("max.poll.records"), 10_000);
        settings.put(StreamsConfig.producerPrefix("batch.size"), 512 << 10);
        settings.put(StreamsConfig.producerPrefix("buffer.memory"), 128L << 20);
        settings.put(StreamsConfig.producerPrefix("compression.type"), "snappy");
    }

    public static void main(String[] args) throws IOException {
        Schema input = new Schema.Parser().parse(new File(args[4]));
        Schema output = new Schema.Parser().parse(new File(args[5]));
        boolean single = args[6].equals("single");
        Serde<GenericRecord> encoded = framedAvro(output);

        StreamsBuilder builder = new StreamsBuilder();
        for (String field : FIELDS) {
            // The cache turns a category's updates between two commits into one changelog record.
            builder.addStateStore(
                Stores.keyValueStoreBuilder(Stores.inMemoryKeyValueStore(field), Serdes.String(), TOTALS).withCachingEnabled());
        }
        KStream<String, GenericRecord> payments = builder
            .stream(args[2], Consumed.with(Serdes.String(), framedAvro(input)))
            .mapValues(payment -> widen(payment, output));
        payments = encode(payments, single ? FIELDS : FIELDS.subList(0, 1));
        for (String field : single ? List.<String>of() : FIELDS.subList(1, FIELDS.size())) {
            payments = payments
                .selectKey((key, payment) -> payment.get(field).toString())
                .repartition(Repartitioned.with(Serdes.String(), encoded).withName("by-" + field));
            payments = encode(payments, List.of(field));
        }
        payments.to(args[3], Produced.with(Serdes.String(), encoded));

        Properties settings = new Properties();
        settings.put(StreamsConfig.BOOTSTRAP_SERVERS_CONFIG, args[0]);
        settings.put(StreamsConfig.APPLICATION_ID_CONFIG, args[1]);
        settings.put(StreamsConfig.STATE_DIR_CONFIG, args[8]);
        settings.put(StreamsConfig.PROCESSING_GUARANTEE_CONFIG, StreamsConfig.EXACTLY_ONCE_V2);
        if (args[7].equals("tuned")) {
            tune(settings, single ? 1 : Runtime.getRuntime().availableProcessors());
        }
        KafkaStreams streams = new KafkaStreams(builder.build(), settings);
        streams.setUncaughtExceptionHandler(failure -> {
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
            return null;
        });
        // Its state is thrown away, so there is nothing to close; the JVM's own status would be 143.
        Runtime.getRuntime().addShutdownHook(new Thread(() -> Runtime.getRuntime().halt(0)));
        streams.start();
    }
}
