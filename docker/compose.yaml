# Kafka, the topics, and two instances: one owns the shard, the other stands by.
#   docker compose -f docker/compose.yaml up --build stage-a stage-b
# The same, with sample traffic, a toy engine, and the dashboard at http://localhost:3000:
#   docker compose -f docker/compose.yaml --profile watch up --build
# The instances, tested, with the tests' exit status:
#   docker compose -f docker/compose.yaml run --build --rm tests
name: order-dedup

x-build: &build
  context: ..
  dockerfile: docker/Dockerfile
  args:
    BASE_IMAGE: ${BASE_IMAGE:-docker.io/library/debian:12-slim}

x-stage: &stage
  build:
    <<: *build
    target: runtime
  command: [run, --start-at, earliest]
  # Settings are variables, so that `docker compose exec stage-a order-dedup status` has them too.
  environment:
    ORDER_DEDUP_BROKERS: kafka:9092
    ORDER_DEDUP_INPUT: orders
    ORDER_DEDUP_OUTPUT: engine
    ORDER_DEDUP_RESULTS: engine-results
    ORDER_DEDUP_METRICS_BY: /account_id
    ORDER_DEDUP_TOKEN_FILE: /run/secrets/token
  secrets: [token]
  read_only: true
  restart: on-failure
  stop_grace_period: 60s
  depends_on:
    topics:
      condition: service_completed_successfully

x-sample: &sample
  profiles: [watch]
  build:
    <<: *build
    target: sample
  restart: on-failure
  depends_on:
    topics:
      condition: service_completed_successfully

services:
  kafka:
    image: &kafka ${KAFKA_IMAGE:-docker.io/apache/kafka:4.4.0}
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_GROUP_MIN_SESSION_TIMEOUT_MS: 500
      KAFKA_TRANSACTION_ABORT_TIMED_OUT_TRANSACTION_CLEANUP_INTERVAL_MS: 1000
    volumes: [kafka:/var/lib/kafka/data]
    stop_grace_period: 60s
    # The broker opens its port once it can serve. Kafka's own tools would start a JVM each time.
    healthcheck:
      test: [CMD, bash, -c, ": </dev/tcp/kafka/9092"]
      interval: 5s
      start_period: 2m

  topics:
    image: *kafka
    entrypoint: [sh, -ec]
    command:
      - |
        topics() { /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:9092 "$$@"; }
        existing=$$(topics --list)
        for topic in orders engine engine-results; do
          echo "$$existing" | grep -qx $$topic || topics --create --topic $$topic --partitions 6
        done
    depends_on:
      kafka:
        condition: service_healthy

  stage-a:
    <<: *stage
    hostname: stage-a
    volumes: [state-a:/var/lib/order-dedup]

  stage-b:
    <<: *stage
    hostname: stage-b
    volumes: [state-b:/var/lib/order-dedup]

  tests:
    profiles: [tests]
    build:
      <<: *build
      target: tests
    init: true
    command: [sh, -c, ".deps/venv/bin/pytest tests/compose && scripts/test integration"]
    environment:
      ORDER_DEDUP_TEST_BROKERS: kafka:9092
      ORDER_DEDUP_TEST_INSTANCES: http://stage-a:8080,http://stage-b:8080
    depends_on:
      stage-a:
        condition: service_healthy
      stage-b:
        condition: service_healthy

  # One record in five is a retry. Each start has a seed, and so ids, of its own.
  traffic:
    <<: *sample
    command:
      - sh
      - -c
      - >-
        exec build/order-load --brokers kafka:9092 --topics orders --seed $$(date +%s)
        --records 1000000000 --rate 50 --retry-percent 20 --retry-distance-max 500

  # It loses an answer now and then, so that there are stuck orders to look at.
  engine:
    <<: *sample
    command: >-
      .deps/venv/bin/python tests/tools/toy_engine.py --brokers kafka:9092
      --book /book/book.jsonl --rejected 5 --lose-answer 0.02
    volumes: [book:/book]

  prometheus:
    profiles: [watch]
    image: ${PROMETHEUS_IMAGE:-docker.io/prom/prometheus:v3.5.0}
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus.yaml:/etc/prometheus/prometheus.yml:ro
      - ./alerts.yaml:/etc/prometheus/alerts.yaml:ro

  # Anyone who reaches the port may look, so it is on loopback.
  grafana:
    profiles: [watch]
    image: docker.io/grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/dashboards/order-dedup.json
    volumes:
      - ./grafana:/etc/grafana/provisioning:ro
      - ./dashboard.json:/etc/dashboards/order-dedup.json:ro
    depends_on: [prometheus]

secrets:
  token:
    file: ./sample-token

volumes:
  book:
  kafka:
  state-a:
  state-b:
