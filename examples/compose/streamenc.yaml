# The pipeline that docker-compose.yml runs. The payments beside it are made up.
name: card-risk
event: {time: created_at, id: payment_id, dedupe: 24h}
targets:
  declined: {field: declined, delay: 2s}
features:
  - {name: merchant_declines, by: [merchant], smoothing: 5}
  - {name: card_payments_1h, kind: count, by: [card], window: 1h}
kafka:
  brokers: ["${KAFKA}"]
  schema_registry: ${REGISTRY}
  input: payments
  output: payments-encoded
redis:
  url: ${REDIS}
state: # no file appears until a log has some 330,000 rows
  dir: ${STATE_DIR}
  store: ${STATE_STORE}
http:
  listen: ${LISTEN:-127.0.0.1:9464}
  token: ${HTTP_TOKEN}
