"""The peer's Protobuf classes, made without protoc.

A payment is its file's second message and imports another file, so its frame has
message indexes and its schema a reference.
"""

import base64

from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory, text_format, timestamp_pb2
from google.protobuf.message import Message

MERCHANT = """
name: "merchant.proto" package: "shop" syntax: "proto3"
message_type { name: "Merchant" field { name: "id" number: 1 type: TYPE_STRING } }
"""
PAYMENT = """
name: "payment.proto" package: "shop" syntax: "proto3"
dependency: ["merchant.proto", "google/protobuf/timestamp.proto"]
enum_type { name: "Channel" value { name: "TILL" number: 0 } value { name: "WEB" number: 1 } }
message_type { name: "Other" }
message_type {
  name: "Payment"
  field { name: "at" number: 1 type: TYPE_MESSAGE type_name: ".google.protobuf.Timestamp" }
  field { name: "merchant" number: 2 type: TYPE_MESSAGE type_name: ".shop.Merchant" }
  field { name: "amount" number: 3 type: TYPE_DOUBLE }
  field { name: "declined" number: 4 type: TYPE_BOOL proto3_optional: true oneof_index: 0 }
  field { name: "channel" number: 5 type: TYPE_ENUM type_name: ".shop.Channel" }
  oneof_decl { name: "_declined" }
}
"""

# The input's classes and the output's share it, as they would in a consumer of both.
POOL = descriptor_pool.DescriptorPool()
POOL.AddSerializedFile(timestamp_pb2.DESCRIPTOR.serialized_pb)
for text in (MERCHANT, PAYMENT):
    POOL.Add(text_format.Parse(text, descriptor_pb2.FileDescriptorProto()))


def class_named(name: str) -> type[Message]:
    made: type[Message] = message_factory.GetMessageClass(POOL.FindMessageTypeByName(name))
    return made


def registered_class(schema: str) -> type[Message]:
    POOL.AddSerializedFile(base64.b64decode(schema))
    return class_named("shop.encoded.PaymentEncoded")


def as_dict(message: Message) -> dict[str, object]:
    """Has the fields that are set, in the schema's order."""
    values = json_format.MessageToDict(message, preserving_proto_field_name=True)
    return {field.name: values[field.name] for field in message.DESCRIPTOR.fields if field.name in values}
