# The platform on one machine, with its ports on loopback.
name: whyserve

x-whyserve: &whyserve
  build:
    context: ..
    dockerfile: deploy/Dockerfile
    target: cpu
    args: [TORCH_INDEX]
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  monitor-key:
    <<: *whyserve
    entrypoint: [sh, -c]
    command:
      - test -s /data/monitor-key || whyserve keys create monitor --role monitor --keys /data/keys.yaml > /data/monitor-key
    volumes: ["data:/data"]

  whyserve:
    <<: *whyserve
    command: [serve, --repo=/models, "--grpc=0.0.0.0:50051", "--http=0.0.0.0:8080", --keys=/data/keys.yaml, --spool=/data/spool]
    environment:
      WHYSERVE_REDIS: redis://redis:6379
      WHYSERVE_STORE: postgresql://whyserve@postgresql:5432/whyserve
      PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    ports: ["127.0.0.1:50051:50051", "127.0.0.1:8080:8080"]
    volumes: ["${WHYSERVE_REPO:-../models}:/models:ro", "data:/data", "home:/home/whyserve", /tmp]
    shm_size: 512m
    init: true
    restart: unless-stopped
    healthcheck:
      test: [CMD, wget, --quiet, --output-document=-, "http://127.0.0.1:8080/readyz"]
      interval: 10s
      start_period: 2m
    depends_on:
      monitor-key: {condition: service_completed_successfully}
      postgresql: {condition: service_healthy}
      redis: {condition: service_started}
    networks: [default, stores]

  redis:
    image: redis:8
    command: [redis-server, --maxmemory, 512mb, --maxmemory-policy, allkeys-lru, --save, ""]
    restart: unless-stopped
    networks: [stores]

  postgresql:
    image: postgres:17
    environment:
      POSTGRES_USER: whyserve
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    volumes: ["postgresql:/var/lib/postgresql/data"]
    restart: unless-stopped
    healthcheck:
      test: [CMD, pg_isready, --host=127.0.0.1, --username=whyserve]
      interval: 5s
    networks: [stores]

  prometheus:
    image: prom/prometheus:v3.5.0
    command: [--config.file=/etc/prometheus/prometheus.yaml, --storage.tsdb.path=/prometheus]
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./prometheus/prometheus.yaml:/etc/prometheus/prometheus.yaml:ro
      - ./prometheus/rules.yaml:/etc/prometheus/rules.yaml:ro
      - data:/data:ro
      - prometheus:/prometheus
    restart: unless-stopped
    depends_on:
      monitor-key: {condition: service_completed_successfully}

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?choose a password for Grafana}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./grafana/datasources.yaml:/etc/grafana/provisioning/datasources/whyserve.yaml:ro
      - ./grafana/dashboards.yaml:/etc/grafana/provisioning/dashboards/whyserve.yaml:ro
      - ./grafana/dashboard.json:/etc/grafana/dashboards/whyserve.json:ro
    restart: unless-stopped

networks:
  stores: {internal: true}

volumes:
  data: {}
  home: {}
  postgresql: {}
  prometheus: {}
