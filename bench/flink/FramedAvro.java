import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericData;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.generic.GenericRecord;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.BinaryEncoder;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.EncoderFactory;
import org.apache.flink.api.common.serialization.AbstractDeserializationSchema;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.kafka.clients.producer.ProducerRecord;

/** Does the work of a registry's format once that has cached its one schema. */
final class FramedAvro {
    private static final byte[] FRAME = {0, 0, 0, 0, 1};

    static final class Reader extends AbstractDeserializationSchema<Row> {
        private final String schemaFile;
        private transient GenericDatumReader<GenericRecord> reader;
        private transient BinaryDecoder decoder;
        private transient GenericRecord record;

        Reader(String schemaFile) {
            this.schemaFile = schemaFile;
        }

        @Override
        public void open(InitializationContext context) throws IOException {
            reader = new GenericDatumReader<>(new Schema.Parser().parse(new File(schemaFile)));
        }

        @Override
        public Row deserialize(byte[] bytes) throws IOException {
            decoder = DecoderFactory.get().binaryDecoder(bytes, FRAME.length, bytes.length - FRAME.length, decoder);
            record = reader.read(record, decoder);
            Row row = new Row();
            row.id = record.get("id").toString();
            row.chargeback = record.hasField("reported_at");
            row.time = (Long) record.get(row.chargeback ? "reported_at" : "created_at");
            if (!row.chargeback) {
                row.card = record.get("card").toString();
                row.device = record.get("device").toString();
                row.merchant = record.get("merchant").toString();
                row.mcc = record.get("mcc").toString();
                row.amount = (Double) record.get("amount");
                row.currency = record.get("currency").toString();
                row.description = record.get("description").toString();
                row.declined = (Boolean) record.get("declined");
            }
            return row;
        }
    }

    static final class Writer implements KafkaRecordSerializationSchema<Row> {
        private final String schemaFile, topic;
        private transient GenericDatumWriter<GenericRecord> writer;
        private transient BinaryEncoder encoder;
        private transient GenericRecord record;

        Writer(String schemaFile, String topic) {
            this.schemaFile = schemaFile;
            this.topic = topic;
        }

        @Override
        public void open(SerializationSchema.InitializationContext context, KafkaSinkContext sink) throws IOException {
            record = new GenericData.Record(new Schema.Parser().parse(new File(schemaFile)));
            writer = new GenericDatumWriter<>(record.getSchema());
        }

        /** The record gets no timestamp, so the producer stamps it with the present. The benchmark reads the rate from that. */
        @Override
        public ProducerRecord<byte[], byte[]> serialize(Row row, KafkaSinkContext sink, Long timestamp) {
            int field = 0;
            for (Object value : new Object[] {
                row.id, row.time, row.card, row.device, row.merchant, row.mcc, row.amount, row.currency, row.description, row.declined,
            }) {
                record.put(field++, value);
            }
            for (double value : row.features) {
                record.put(field++, value);
            }
            record.put("streamenc_as_of", row.time);
            record.put("streamenc_late", false);
            try {
                ByteArrayOutputStream bytes = new ByteArrayOutputStream(384);
                bytes.write(FRAME);
                encoder = EncoderFactory.get().binaryEncoder(bytes, encoder);
                writer.write(record, encoder);
                encoder.flush();
                return new ProducerRecord<>(topic, row.card.getBytes(StandardCharsets.UTF_8), bytes.toByteArray());
            } catch (IOException e) {
                throw new UncheckedIOException(e);
            }
        }
    }
}
