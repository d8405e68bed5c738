# docs/operations.md says what to put in .env. Nothing here has a default password.
name: urbankg

x-urbankg: &urbankg
  build: .
  init: true
  restart: unless-stopped
  environment:
    NEO4J_URI: bolt://neo4j:7687
    NEO4J_USERNAME: neo4j
    NEO4J_PASSWORD: ${NEO4J_PASSWORD:?set it in .env}
    CELERY_BROKER_URL: redis://:${BROKER_PASSWORD:?set it in .env}@broker:6379/0
    URBANKG_READ_KEY: ${URBANKG_READ_KEY:?set it in .env}
    URBANKG_WRITE_KEY: ${URBANKG_WRITE_KEY:?set it in .env}
    URBANKG_HOME: /workspace
    URBANKG_HEARTBEAT: /tmp/alive
  env_file:
    - path: .env
      required: false
  volumes:
    - ${CITY_DIR:?set it in .env to the folder with city.toml}:/city:ro
    - workspace:/workspace
    - cache:/cache
  depends_on:
    neo4j: { condition: service_healthy }
    broker: { condition: service_healthy }
  healthcheck:
    test: ["CMD-SHELL", "find $$URBANKG_HEARTBEAT -mmin -2 | grep -q ."]
    interval: 30s
    start_period: 60s

services:
  neo4j:
    image: neo4j:5.26-community
    restart: unless-stopped
    environment:
      NEO4J_AUTH: neo4j/${NEO4J_PASSWORD:?set it in .env}
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_dbms_security_allow__csv__import__from__file__urls: "false"
      NEO4J_db_memory_transaction_max: 1g
      NEO4J_server_memory_heap_max__size: 2g
      NEO4J_server_memory_pagecache_size: 1g
    volumes:
      - graph:/data
    healthcheck:
      test: ["CMD-SHELL", "NEO4J_USERNAME=neo4j NEO4J_PASSWORD=$${NEO4J_AUTH#*/} cypher-shell 'RETURN 1'"]
      interval: 15s
      timeout: 15s
      start_period: 90s

  broker:
    image: valkey/valkey:8-alpine
    restart: unless-stopped
    # It only wakes workers, so it keeps nothing on disk.
    command: ["valkey-server", "--save", "", "--requirepass", "${BROKER_PASSWORD:?set it in .env}"]
    environment:
      REDISCLI_AUTH: ${BROKER_PASSWORD:?set it in .env}
    healthcheck:
      test: ["CMD-SHELL", "valkey-cli ping | grep -q PONG"]
      interval: 10s

  api:
    <<: *urbankg
    command: ["serve", "--host", "0.0.0.0", "--port", "8000", "--no-worker"]
    ports:
      - ${PUBLISH:-127.0.0.1:8000}:8000
    healthcheck:
      test: ["CMD", "python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health')"]
      interval: 30s
      start_period: 120s

  ingest:
    <<: *urbankg
    command: ["worker", "--queue", "ingest", "--no-beat"]

  worker:
    <<: *urbankg
    command: ["worker", "--queue", "gpu", "--no-beat"]

  gpu-worker:
    <<: *urbankg
    profiles: [gpu]
    command: ["worker", "--queue", "gpu", "--no-beat"]
    deploy:
      resources:
        reservations:
          devices:
            - { driver: nvidia, count: 1, capabilities: [gpu] }

  beat:
    <<: *urbankg
    command: ["beat"]

volumes:
  graph:
  workspace:
  cache:
