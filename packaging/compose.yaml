# An example, which has not been run against a Docker engine.
#
#   LEVERET_PASSWORD=... docker compose -f packaging/compose.yaml up --build
services:
  leveret:
    build: ..
    environment:
      RABBITMQ_DEFAULT_USER: app
      RABBITMQ_DEFAULT_PASS: ${LEVERET_PASSWORD:?choose a password for the user app}
    ports:
      - 127.0.0.1:5672:5672
      - 127.0.0.1:15672:15672
    volumes:
      - data:/var/lib/leveret
    read_only: true
    cap_drop: [ALL]
    restart: unless-stopped
    stop_grace_period: 1m

volumes:
  data:
