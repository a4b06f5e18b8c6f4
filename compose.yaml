# Two brains on PostgreSQL, behind Caddy, which gets the TLS certificate. See docs/self-hosting.md.
name: atlaso

services:
  proxy:
    image: caddy:2
    restart: unless-stopped
    ports: ["80:80", "443:443"]
    configs:
      - source: caddyfile
        target: /etc/caddy/Caddyfile
    volumes: ["certificates:/data"]
    depends_on: [brain]

  brain:
    build: .
    restart: unless-stopped
    stop_grace_period: 30s
    deploy:
      replicas: 2
    environment:
      ATLASO_DATABASE: postgresql://atlaso@database/atlaso
      PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
      ATLASO_PUBLIC_URL: https://${BRAIN_HOST:?set BRAIN_HOST to the name that points at this machine}
      # A brain publishes no port, so only the other services here can reach it.
      ATLASO_TRUSTED_PROXIES: 10.0.0.0/8,172.16.0.0/12,192.168.0.0/16
      ATLASO_METRICS_TOKEN: ${ATLASO_METRICS_TOKEN:-}
    volumes: ["models:/data"]
    depends_on:
      database:
        condition: service_healthy

  database:
    image: pgvector/pgvector:pg17
    restart: unless-stopped
    shm_size: 256m
    environment:
      POSTGRES_USER: atlaso
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "atlaso"]
      interval: 5s
      retries: 20

configs:
  caddyfile:
    content: |
      ${BRAIN_HOST} {
        reverse_proxy {
          dynamic a brain 8420
          lb_try_duration 5s
        }
      }

volumes:
  certificates:
  database:
  models:
