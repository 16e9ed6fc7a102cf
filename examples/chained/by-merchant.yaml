# The second pipeline: statistics by merchant, over the first one's output.
name: by-merchant
shards: 3
partitioned_by: merchant
event: {time: created_at}
# How far apart in event time the first pipeline's shards may drift.
order: {wait: "${WAIT:-2s}"}
features:
  - {name: merchant_payments_7d, kind: count, by: [merchant], window: 7d}
kafka:
  brokers: ["${KAFKA:-127.0.0.1:9092}"]
  schema_registry: ${REGISTRY:-http://127.0.0.1:8081}
  input: payments-by-merchant
  output: payments-encoded
  field_prefix: merchant
redis: {url: "${REDIS:-redis://127.0.0.1:6379}"}
