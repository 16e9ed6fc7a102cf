"""A client that shares no code with streamenc: librdkafka and fastavro, through confluent-kafka.

Usage: peer.py write|read BROKERS REGISTRY TOPIC

`write` produces four payments. `read` prints four records as JSON Lines.
"""

import json
import sys
from datetime import UTC, datetime
from decimal import Decimal

from confluent_kafka import Consumer, Producer
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

SCHEMA = {
    "type": "record",
    "name": "Payment",
    "namespace": "shop",
    "fields": [
        {"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}},
        {
            "name": "merchant",
            "type": {"type": "record", "name": "Merchant", "fields": [{"name": "id", "type": ["null", "string"]}]},
        },
        {"name": "amount", "type": {"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}},
        {"name": "declined", "type": ["null", "boolean"]},
    ],
}
PAYMENTS = [("café", "10.25", True), (None, "3.00", False), ("café", "0.50", None), ("café", "7.00", False)]
SUBJECTS = {"subject.name.strategy.type": "TOPIC"}


def write(brokers: str, registry: SchemaRegistryClient, context: SerializationContext) -> None:
    serialize = AvroSerializer(registry, json.dumps(SCHEMA), conf=SUBJECTS)
    producer = Producer({"bootstrap.servers": brokers, "transactional.id": context.topic})
    producer.init_transactions(60)
    producer.begin_transaction()
    for second, (merchant, amount, declined) in enumerate(PAYMENTS):
        at = datetime(2024, 3, 1, 0, 0, second, tzinfo=UTC)
        payment = {"at": at, "merchant": {"id": merchant}, "amount": Decimal(amount), "declined": declined}
        producer.produce(context.topic, key=str(second), value=serialize(payment, context))
    producer.commit_transaction(60)


def read(brokers: str, registry: SchemaRegistryClient, context: SerializationContext) -> None:
    deserialize = AvroDeserializer(registry, conf=SUBJECTS)
    consumer = Consumer({"bootstrap.servers": brokers, "group.id": context.topic, "auto.offset.reset": "earliest"})
    consumer.subscribe([context.topic])
    for message in consumer.consume(len(PAYMENTS), 60):
        print(json.dumps(deserialize(message.value(), context), default=str, ensure_ascii=False))
    consumer.close()


if __name__ == "__main__":
    command, brokers, url, topic = sys.argv[1:]
    action = {"write": write, "read": read}[command]
    action(brokers, SchemaRegistryClient({"url": url}), SerializationContext(topic, MessageField.VALUE))
