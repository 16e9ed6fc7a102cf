name: card-risk
event: {time: created_at, id: payment_id, dedupe: 24h}
targets:
  declined: {field: declined, delay: 2s}
features:
  - {name: merchant_declines, by: [merchant], smoothing: 5}
  - {name: card_payments_1h, kind: count, by: [card], window: 1h}
kafka:
  brokers: ["kafka:9092"]
  schema_registry: http://schema-registry:8081
  input: payments
  output: payments-encoded
redis:
  url: redis://redis:6379/0
state: # a pipeline whose logs fit in memory can do without this, and without the volume "cache"
  dir: /var/lib/streamenc
  store: s3://my-bucket/streamenc
  endpoint: http://s3:9000 # leave it out for Amazon S3
  access_key: ${S3_ACCESS_KEY}
  secret_key: ${S3_SECRET_KEY}
http:
  listen: ":9464"
  token: ${HTTP_TOKEN}
  # With shards, so that a pod can redirect a lookup to the one that has the key:
  # advertise: http://${POD_IP}:9464
  # With the component "tls":
  # tls: {cert_file: /etc/streamenc-tls/tls.crt, key_file: /etc/streamenc-tls/tls.key}
limits:
  memory: 1800MiB # under the container's limit, so that it stops with advice and is not killed
