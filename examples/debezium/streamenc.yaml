name: shop-risk

# Inserts and the snapshot's rows are the events. A delete is neither an event nor a label.
event:
  where: 'op in ["c", "r"]'
  tombstones: skip
  id: after.id
  time: after.created_at
  time_unit: us

# Updates are the labels. So is a snapshot's row, from the time of its last update.
targets:
  fraud:
    field: after.fraud
    labels: {topic: shop.public.payments, where: 'op in ["u", "r"]', time: after.updated_at, default: 0, horizon: 30d}

features:
  - {name: payments, kind: count, by: [after.shop]}
  - {name: spend, kind: sum, field: after.amount, by: [after.shop]}
  - {name: frauds, kind: sum, of: fraud, by: [after.shop]}

kafka:
  brokers: ["${KAFKA:-127.0.0.1:9092}"]
  schema_registry: ${REGISTRY:-http://127.0.0.1:8081}
  input: shop.public.payments
  output: shop-risk
redis: {url: "${REDIS:-redis://127.0.0.1:6379}"}
