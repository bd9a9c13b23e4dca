# Values come from a file `.env` beside this one. See docs/how-to/deploy.md.
name: wakeline

services:
  gateway:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    environment:
      WAKELINE_PUBLIC_URL: ${PUBLIC_URL:-http://localhost:8470}
      WAKELINE_DATABASE_URL: postgresql://wakeline:${POSTGRES_PASSWORD:?set it in .env}@postgres/wakeline
      WAKELINE_REDIS_URL: redis://redis
      WAKELINE_TRUSTED_PROXIES: ${SUBNET:-172.30.84}.1
    ports: ["127.0.0.1:8470:8470"]
    volumes: ["gateway:/var/lib/wakeline"]
    networks: [default, storage]
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_started}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as it; it.urlopen('http://127.0.0.1:8470/readyz')"]
      interval: 15s
    stop_grace_period: 45s
    restart: unless-stopped

  # It has neither the gateway's user, nor its volume, nor a way to the database.
  agent:
    profiles: [agent]
    build:
      context: ..
      dockerfile: deploy/Dockerfile
      args: {EXTRAS: all}
    command: [daemon]
    user: agent
    working_dir: /home/agent
    init: true
    environment:
      WAKELINE_URL: http://gateway:8470
      WAKELINE_API_KEY: ${AGENT_KEY:-}
      WAKELINE_RUNNER: ${RUNNER:-echo}
      ANTHROPIC_API_KEY: ${ANTHROPIC_API_KEY:-}
    volumes: ["agent:/home/agent"]
    stop_grace_period: 30s
    restart: unless-stopped

  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: wakeline
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes: ["postgres:/var/lib/postgresql/data"]
    networks: [storage]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, wakeline]
      interval: 5s
    restart: unless-stopped

  redis:
    image: redis:7
    command: [redis-server, --save, ""]
    networks: [storage]
    restart: unless-stopped

networks:
  default:
    ipam:
      config:
        - subnet: ${SUBNET:-172.30.84}.0/24
          gateway: ${SUBNET:-172.30.84}.1
  storage: {internal: true}

volumes:
  gateway:
  agent:
  postgres:
