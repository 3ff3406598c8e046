# Laid over docker/compose.yaml in the guest: longer timeouts, and a slice of the suite.
x-stage: &stage
  environment:
    ORDER_DEDUP_TAKEOVER_AFTER: 15s
  healthcheck: {interval: 60s, timeout: 60s, start_period: 10m}

services:
  kafka:
    healthcheck: {interval: 60s, start_period: 20m}
  stage-a: *stage
  stage-b: *stage
  traffic: {stop_grace_period: 2m}
  engine: {stop_grace_period: 2m}
  tests:
    environment:
      PYTEST_ADDOPTS: >-
        --maxprocesses 1 -o 'python_files=test_instances.py test_run_verdicts.py'
        -k 'retry_storm or another_topic or bad_input'
