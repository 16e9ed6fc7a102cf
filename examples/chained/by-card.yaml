# The first pipeline: statistics by card, on three shards. Its output is keyed by merchant.
name: by-card
shards: 3
partitioned_by: card
event: {time: created_at}
features:
  - {name: card_payments_7d, kind: count, by: [card], window: 7d}
kafka:
  brokers: ["${KAFKA:-127.0.0.1:9092}"]
  schema_registry: ${REGISTRY:-http://127.0.0.1:8081}
  input: payments
  output: payments-by-merchant
  output_key: merchant
  field_prefix: card
redis: {url: "${REDIS:-redis://127.0.0.1:6379}"}
