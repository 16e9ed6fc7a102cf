import java.time.Duration;
import org.apache.flink.api.common.eventtime.Watermark;
import org.apache.flink.api.common.eventtime.WatermarkGenerator;
import org.apache.flink.api.common.eventtime.WatermarkOutput;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.functions.KeySelector;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.ExecutionOptions;
import org.apache.flink.configuration.PipelineOptions;
import org.apache.flink.configuration.RestOptions;
import org.apache.flink.configuration.RestartStrategyOptions;
import org.apache.flink.configuration.StateBackendOptions;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.DataStreamUtils;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/**
 * The benchmark's 12 features in Flink's DataStream API, exactly once, until SIGTERM.
 *
 * <p>Arguments: BROKERS NAME INPUT LABELS OUTPUT INPUT_SCHEMA LABEL_SCHEMA OUTPUT_SCHEMA throughput|latency CHECKPOINT_DIR
 *
 * <p>A running prior needs all payments in order of time, so the parallelism is 1. The stages after the first then
 * keep that order and need no shuffle. Each topic must have one partition, in order of time.
 */
public final class Features {
    /** Says that all up to the newest row has come. Flink's own stops short of it, and would hold the last for ever. */
    private static final class Newest implements WatermarkGenerator<Row> {
        private long newest = Long.MIN_VALUE;

        @Override
        public void onEvent(Row row, long timestamp, WatermarkOutput output) {
            newest = Math.max(newest, timestamp);
        }

        @Override
        public void onPeriodicEmit(WatermarkOutput output) {
            output.emitWatermark(new Watermark(newest));
        }
    }

    private static DataStream<Row> read(StreamExecutionEnvironment flink, String brokers, String topic, DeserializationSchema<Row> format) {
        KafkaSource<Row> source = KafkaSource.<Row>builder()
            .setBootstrapServers(brokers)
            .setTopics(topic)
            .setValueOnlyDeserializer(format)
            .setProperty("isolation.level", "read_committed")
            .setProperty("max.poll.records", "10000")
            .build();
        WatermarkStrategy<Row> watermarks = WatermarkStrategy.<Row>forGenerator(context -> new Newest())
            .withTimestampAssigner((row, stamp) -> row.turn());
        return flink.fromSource(source, watermarks, topic);
    }

    private static <S> DataStream<Row> stage(DataStream<Row> rows, KeySelector<Row, String> key, Stages.Keyed<S> stage) {
        return DataStreamUtils.reinterpretAsKeyedStream(rows, key, Types.STRING).process(stage, Types.POJO(Row.class));
    }

    public static void main(String[] args) throws Exception {
        String brokers = args[0];
        boolean throughput = args[8].equals("throughput");
        Configuration settings = new Configuration();
        settings.set(StateBackendOptions.STATE_BACKEND, "hashmap");
        settings.set(CheckpointingOptions.CHECKPOINTS_DIRECTORY, "file://" + args[9]);
        settings.set(CheckpointingOptions.CHECKPOINTING_INTERVAL, Duration.ofMillis(throughput ? 10_000 : 100));
        settings.set(PipelineOptions.AUTO_WATERMARK_INTERVAL, Duration.ofMillis(throughput ? 100 : 10));
        settings.set(ExecutionOptions.BUFFER_TIMEOUT, Duration.ofMillis(throughput ? 100 : 5));
        settings.set(PipelineOptions.OBJECT_REUSE, true);
        // A type that fell back to Kryo would be slow, and is an error instead.
        settings.set(PipelineOptions.GENERIC_TYPES, false);
        settings.set(RestartStrategyOptions.RESTART_STRATEGY, "none");
        settings.set(RestOptions.BIND_ADDRESS, "127.0.0.1");
        settings.setString("jobmanager.bind-host", "127.0.0.1");
        StreamExecutionEnvironment flink = StreamExecutionEnvironment.createLocalEnvironment(1, settings);

        DataStream<Row> rows = read(flink, brokers, args[2], new FramedAvro.Reader(args[5]))
            .union(read(flink, brokers, args[3], new FramedAvro.Reader(args[6])))
            .keyBy(row -> row.id, Types.STRING)
            .process(new Join());
        rows = stage(rows, row -> "", new Stages.Priors());
        rows = stage(rows, row -> row.mcc, new Stages.ByMcc());
        rows = stage(rows, row -> row.merchant, new Stages.ByMerchant());
        rows = stage(rows, row -> row.card, new Stages.ByCard());
        rows = stage(rows, row -> row.device, new Stages.ByDevice()).filter(row -> !row.chargeback);
        rows = stage(rows, row -> row.card + "," + row.mcc, new Stages.ByCardAndMcc());
        rows.sinkTo(KafkaSink.<Row>builder()
            .setBootstrapServers(brokers)
            .setRecordSerializer(new FramedAvro.Writer(args[7], args[4]))
            .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE)
            .setTransactionalIdPrefix(args[1])
            .setProperty("transaction.timeout.ms", "600000")
            .setProperty("batch.size", Integer.toString(512 << 10))
            .setProperty("linger.ms", throughput ? "100" : "5")
            .setProperty("compression.type", "snappy")
            .build());

        // Its state is thrown away, so there is nothing to close; the JVM's own status would be 143.
        Runtime.getRuntime().addShutdownHook(new Thread(() -> Runtime.getRuntime().halt(0)));
        try {
            flink.execute(args[1]);
        } catch (Exception failure) {
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
        }
    }
}
