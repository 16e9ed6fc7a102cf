"""A client that shares no code with streamenc: confluent-kafka, with its own serializers.

Usage: peer.py write|read BROKERS REGISTRY FORMAT=TOPIC...

`write` produces the same four payments in each format. `read` prints four records of each as JSON Lines.
"""

import json
import sys
from collections.abc import Callable
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

import payment_proto
from confluent_kafka import Consumer, Producer
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

CHANNELS = ["TILL", "WEB"]
AVRO_SCHEMA = {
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
        {"name": "channel", "type": {"type": "enum", "name": "Channel", "symbols": CHANNELS}},
    ],
}
JSON_SCHEMA = {
    "title": "Payment",
    "type": "object",
    "additionalProperties": False,
    "properties": {
        "at": {"type": "string"},
        "merchant": {"type": "object", "properties": {"id": {"type": ["null", "string"]}}},
        "amount": {"type": "number"},
        "declined": {"type": ["null", "boolean"]},
        "channel": {"enum": CHANNELS},
    },
}
PAYMENTS = [
    ("café", "10.25", True, "TILL"),
    (None, "3.00", False, "WEB"),
    ("café", "0.00", None, "TILL"),
    ("café", "7.00", False, "TILL"),
]
SUBJECTS = {"subject.name.strategy.type": "TOPIC"}

Serializer = Callable[[dict[str, Any], SerializationContext], Any]


def serializer(kind: str, registry: SchemaRegistryClient) -> Serializer:
    if kind == "avro":
        avro = AvroSerializer(registry, json.dumps(AVRO_SCHEMA), conf=SUBJECTS)
        return lambda payment, context: avro(payment, context)
    if kind == "json":
        text = JSONSerializer(json.dumps(JSON_SCHEMA), registry, conf=SUBJECTS)
        return lambda payment, context: text(
            payment | {"at": payment["at"].isoformat(), "amount": float(payment["amount"])}, context
        )
    message = payment_proto.class_named("shop.Payment")
    protobuf = ProtobufSerializer(message, registry, conf=SUBJECTS)
    return lambda payment, context: protobuf(message(**payment | {"amount": float(payment["amount"])}), context)


def write(kind: str, brokers: str, registry: SchemaRegistryClient, context: SerializationContext) -> None:
    serialize = serializer(kind, registry)
    producer = Producer({"bootstrap.servers": brokers, "transactional.id": context.topic})
    producer.init_transactions(60)
    producer.begin_transaction()
    for second, (merchant, amount, declined, channel) in enumerate(PAYMENTS):
        payment = {
            "at": datetime(2024, 3, 1, 0, 0, second, tzinfo=UTC),
            "merchant": {"id": merchant},
            "amount": Decimal(amount),
            "declined": declined,
            "channel": channel,
        }
        producer.produce(context.topic, key=str(second), value=serialize(payment, context))
    producer.commit_transaction(60)


def decode(kind: str, registry: SchemaRegistryClient, context: SerializationContext, value: bytes) -> object:
    if kind == "avro":
        return AvroDeserializer(registry, conf=SUBJECTS)(value, context)
    if kind == "json":
        # This also validates the record against the schema in its frame.
        return JSONDeserializer(None, schema_registry_client=registry, conf=SUBJECTS)(value, context)
    message = payment_proto.registered_class(registry.get_latest_version(f"{context.topic}-value").schema.schema_str)
    return payment_proto.as_dict(ProtobufDeserializer(message, SUBJECTS, registry)(value, context))


def read(kind: str, brokers: str, registry: SchemaRegistryClient, context: SerializationContext) -> None:
    consumer = Consumer({"bootstrap.servers": brokers, "group.id": context.topic, "auto.offset.reset": "earliest"})
    consumer.subscribe([context.topic])
    for message in sorted(consumer.consume(len(PAYMENTS), 60), key=lambda message: message.key()):
        print(json.dumps(decode(kind, registry, context, message.value()), default=str, ensure_ascii=False))
    consumer.close()


if __name__ == "__main__":
    command, brokers, url, *topics = sys.argv[1:]
    action = {"write": write, "read": read}[command]
    for kind, topic in (pair.split("=") for pair in topics):
        action(kind, brokers, SchemaRegistryClient({"url": url}), SerializationContext(topic, MessageField.VALUE))
