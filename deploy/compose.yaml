# Two replicas behind nginx. For more load, add a replica here and in nginx.conf.
#
#   SCORING_PUBLIC_URL=https://scores.example.org TABLES=/srv/tables KEYS=/srv/keys \
#     docker compose -f deploy/compose.yaml up --build
#
# KEYS is a folder with keyring.json, which the user 10001 must be able to read.

x-replica: &replica
  build: ..
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  stop_grace_period: 40s
  environment:
    SCORING_TABLES: /tables
    SCORING_KEYS: /keys/keyring.json
    SCORING_PUBLIC_URL: ${SCORING_PUBLIC_URL:?the address that candidates open}
  volumes:
    - ${TABLES:?the folder of programs}:/tables:ro
    - ${KEYS:?the folder that holds keyring.json}:/keys:ro

services:
  replica-1: *replica
  replica-2: *replica
  nginx:
    image: nginx:stable-alpine
    restart: unless-stopped
    ports: ["8080:8080"]
    volumes:
      - ./nginx.conf:/etc/nginx/conf.d/default.conf:ro
    depends_on:
      replica-1: { condition: service_healthy }
      replica-2: { condition: service_healthy }
