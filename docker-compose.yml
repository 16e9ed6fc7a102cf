# Kafka, a Schema Registry, Redis, and streamenc with a standby, with a few made-up payments,
# and a dashboard at http://127.0.0.1:3000.
# For trials: nothing has a real password, so ports are published on loopback only.
#
#   docker compose up --build --detach
#   docker compose exec streamenc streamenc tail -c streamenc.yaml
#   curl 127.0.0.1:9464/v1/encode -H 'Authorization: Bearer trial' -d '{"merchant": "bakery", "card": "card-5"}'
#   docker compose down --volumes
name: streamenc

x-streamenc: &streamenc
  build: .
  working_dir: /example
  volumes:
    - ./examples/compose:/example:ro
    - cache:/var/lib/streamenc
    - store:/var/lib/streamenc-store
  environment:
    KAFKA: kafka:19092
    REGISTRY: http://registry:8081
    REDIS: redis://redis:6379/0
    STATE_DIR: /var/lib/streamenc
    STATE_STORE: /var/lib/streamenc-store
    LISTEN: ":9464"
    # A published port does not reach a container's loopback, so lookups need a token.
    HTTP_TOKEN: ${HTTP_TOKEN:-trial}

services:
  kafka:
    image: apache/kafka:4.2.1
    ports: ["127.0.0.1:9092:9092"]
    volumes:
      - kafka:/var/lib/kafka/data
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,OUTSIDE://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      # Replay needs the input, and the example's payments are dated in the past.
      KAFKA_LOG_RETENTION_MS: -1
      # One node cannot give the default three replicas.
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 10s
      timeout: 20s
      retries: 12

  registry:
    image: confluentinc/cp-schema-registry:8.1.0
    ports: ["127.0.0.1:8081:8081"]
    depends_on:
      kafka: {condition: service_healthy}
    environment:
      SCHEMA_REGISTRY_HOST_NAME: registry
      SCHEMA_REGISTRY_LISTENERS: http://0.0.0.0:8081
      SCHEMA_REGISTRY_KAFKASTORE_BOOTSTRAP_SERVERS: kafka:19092
    healthcheck:
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/8081"]
      interval: 5s
      retries: 24

  redis:
    image: redis:7.4
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction]
    ports: ["127.0.0.1:6379:6379"]
    volumes:
      - redis:/data
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 5s
      retries: 12

  payments:
    <<: *streamenc
    command: [publish, -c, streamenc.yaml, -i, payments.csv]
    restart: on-failure:5
    depends_on:
      registry: {condition: service_healthy}

  streamenc: &instance
    <<: *streamenc
    command: [run, -c, streamenc.yaml]
    restart: unless-stopped
    # SIGTERM commits and checkpoints.
    stop_grace_period: 1m
    ports: ["127.0.0.1:9464:9464"]
    depends_on:
      payments: {condition: service_completed_successfully}
      redis: {condition: service_healthy}

  # Whichever of the two joins first is the owner.
  standby:
    <<: *instance
    ports: ["127.0.0.1:9465:9464"]
    volumes:
      - ./examples/compose:/example:ro
      - standby-cache:/var/lib/streamenc
      - store:/var/lib/streamenc-store

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro

  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/streamenc.json
    depends_on: [prometheus]

volumes:
  kafka:
  redis:
  # A cache may be deleted. The store is part of the checkpoint in Redis.
  cache:
  standby-cache:
  store:
