# The console on one host. docs/deployment.md shows how to write docker/.env, which this reads.
name: trainshed

x-console: &console
  build: {context: .., dockerfile: docker/Dockerfile}
  env_file: .env
  environment:
    DATABASE_URL: postgres://trainshed:${POSTGRES_PASSWORD:?see docs/deployment.md}@postgres/trainshed
    REDIS_URL: redis://redis
  volumes: [data:/data]
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  restart: unless-stopped
  depends_on:
    setup: {condition: service_completed_successfully}
    redis: {condition: service_started}

services:
  setup:
    <<: *console
    command: trainshed serve setup --wait=120
    restart: "no"
    depends_on: [postgres]
  web:
    <<: *console
    ports: ["127.0.0.1:8000:8000"] # A TLS proxy goes in front, also for *.TRAINSHED_PORTS_DOMAIN.
    healthcheck:
      test: [CMD, python3, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
  worker:
    <<: *console
    command: trainshed serve worker
  watcher:
    <<: *console
    command: trainshed serve watcher
  postgres:
    image: postgres:17-bookworm
    command: postgres -c max_connections=500
    environment:
      POSTGRES_USER: trainshed
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD}
    volumes: [database:/var/lib/postgresql/data]
    restart: unless-stopped
  redis:
    image: redis:8-bookworm
    command: [redis-server, --save, ""] # It holds nothing that the database cannot give back.
    restart: unless-stopped

volumes:
  data:
  database:
