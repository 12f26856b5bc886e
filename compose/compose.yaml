# Linkstone as a fleet on one machine: every role in a process of its own, behind nginx. See docs/deployment.md.
name: linkstone

x-settings: &settings
  LINKSTONE_DATABASE_URL: postgres://linkstone:${POSTGRES_PASSWORD:?copy .env.example to .env and fill it in}@postgres/linkstone
  LINKSTONE_REDIS_URL: redis://:${REDIS_PASSWORD:?copy .env.example to .env and fill it in}@redis
  # Passed on only if .env sets it.
  LINKSTONE_EVENT_STORE_URL:
  LINKSTONE_ADMIN_TOKEN: ${LINKSTONE_ADMIN_TOKEN:?copy .env.example to .env and fill it in}
  LINKSTONE_BASE_URL: ${LINKSTONE_BASE_URL:-http://localhost:8080}
  LINKSTONE_EDGE_MAX_AGE: ${LINKSTONE_EDGE_MAX_AGE:-0s}
  # Every network that Docker may choose. Only the edge is reachable from outside, and it replaces X-Forwarded-For.
  LINKSTONE_TRUSTED_PROXIES: 10.0.0.0/8,172.16.0.0/12,192.168.0.0/16
  LINKSTONE_METRICS_LISTEN: 0.0.0.0:9090
  LINKSTONE_LOG_FORMAT: json

x-linkstone: &linkstone
  build:
    context: ..
    dockerfile: compose/Dockerfile
  environment: *settings
  # So no connection to a store needs the engine's name server. Debian 12's Podman changes the network's hardware address
  # as containers start, and those that run already then cannot reach that server for up to a minute.
  extra_hosts:
    - eventstoredb:${NETWORK_PREFIX:-172.29.77}.249
    - postgres:${NETWORK_PREFIX:-172.29.77}.253
    - redis:${NETWORK_PREFIX:-172.29.77}.254
  depends_on:
    postgres: { condition: service_healthy }
    redis: { condition: service_healthy }
    eventstoredb: { condition: service_healthy, required: false }
  restart: unless-stopped
  # Time to finish requests, flush clicks and give the lease back.
  stop_grace_period: 30s
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  ulimits: { nofile: 65536 }

services:
  edge:
    image: nginx:1.28-alpine
    ports: ["${EDGE_LISTEN:-127.0.0.1:8080}:8080"]
    volumes: ["./nginx.conf:/etc/nginx/conf.d/default.conf:ro"]
    # Cached answers are filed under the visitor's query string, which must not reach a disk.
    tmpfs: [/var/cache/nginx]
    depends_on:
      command: { condition: service_healthy }
      redirect-1: { condition: service_healthy }
      redirect-2: { condition: service_healthy }
    restart: unless-stopped

  # nginx looks its upstreams up once, and a container may get another address when it restarts. So theirs are fixed.
  command:
    <<: *linkstone
    command: [serve, --roles, command]
    networks: { default: { ipv4_address: "${NETWORK_PREFIX:-172.29.77}.250" } }

  projector:
    <<: *linkstone
    command: [serve, --roles, projector]

  analytics:
    <<: *linkstone
    command: [serve, --roles, analytics]

  # The volumes keep spooled clicks when a container is replaced.
  redirect-1:
    <<: *linkstone
    command: [serve, --roles, redirect]
    volumes: ["spool-1:/var/lib/linkstone"]
    networks: { default: { ipv4_address: "${NETWORK_PREFIX:-172.29.77}.251" } }

  redirect-2:
    <<: *linkstone
    command: [serve, --roles, redirect]
    volumes: ["spool-2:/var/lib/linkstone"]
    networks: { default: { ipv4_address: "${NETWORK_PREFIX:-172.29.77}.252" } }

  postgres:
    image: postgres:17-alpine
    networks: { default: { ipv4_address: "${NETWORK_PREFIX:-172.29.77}.253" } }
    environment:
      POSTGRES_USER: linkstone
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: ["postgres:/var/lib/postgresql/data"]
    shm_size: 256mb
    healthcheck:
      # Over TCP: while the image sets up a new database, a temporary server already answers on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=linkstone]
      interval: 2s
      start_period: 60s
    restart: unless-stopped

  # Everything in Redis is derived, so it may evict and needs no disk.
  redis:
    image: redis:7-alpine
    networks: { default: { ipv4_address: "${NETWORK_PREFIX:-172.29.77}.254" } }
    command: [redis-server, --requirepass, "${REDIS_PASSWORD}", --save, "", --maxmemory, 256mb, --maxmemory-policy, allkeys-lfu]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 2s
      start_period: 10s
    restart: unless-stopped

  # Only with the profile; see docs/eventstoredb.md. It has no password, so it publishes no port.
  eventstoredb:
    profiles: [eventstoredb]
    image: kurrentplatform/kurrentdb:26.1.1
    networks: { default: { ipv4_address: "${NETWORK_PREFIX:-172.29.77}.249" } }
    environment:
      KURRENTDB_INSECURE: "true"
    volumes: ["eventstoredb:/var/lib/kurrentdb"]
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:2113/health/live"]
      interval: 2s
      start_period: 60s
    restart: unless-stopped

  # Started by `docker compose --profile monitoring up`.
  prometheus:
    image: prom/prometheus:v3.5.0
    profiles: [monitoring]
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro", "prometheus:/prometheus"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    profiles: [monitoring]
    ports: ["127.0.0.1:3000:3000"]
    environment:
      # Whoever reaches the port may look, and nobody may sign in.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/linkstone.json
    volumes:
      - ./grafana/datasources.yml:/etc/grafana/provisioning/datasources/linkstone.yml:ro
      - ./grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/linkstone.yml:ro
      - ./grafana/linkstone.json:/etc/grafana/dashboards/linkstone.json:ro
    restart: unless-stopped

networks:
  default:
    ipam:
      config:
        - subnet: ${NETWORK_PREFIX:-172.29.77}.0/24
          # The other containers get their addresses from here.
          ip_range: ${NETWORK_PREFIX:-172.29.77}.0/25

volumes:
  eventstoredb:
  postgres:
  prometheus:
  spool-1:
  spool-2:
