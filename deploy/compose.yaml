# A whole hub. `sh setup.sh` makes ./hub and ./.env; see docs/deploying.md.

x-service: &service
  restart: unless-stopped
  security_opt: ["no-new-privileges:true"]
  logging:
    driver: json-file
    options: {max-size: 10m, max-file: "3"}

# The hub and Mosquitto share private files, so both run as the owner of ./hub.
x-hub-owner: &hub-owner
  user: ${HAZECUT_USER:?run sh setup.sh first}
  init: true
  cap_drop: [ALL]
  read_only: true

services:
  mosquitto:
    <<: [*service, *hub-owner]
    image: eclipse-mosquitto:2.0.22
    # The hub's listener binds to this name. Its port is not published.
    hostname: mosquitto
    working_dir: /broker
    entrypoint: [sh, run.sh, /usr/sbin/mosquitto]
    volumes:
      - ./hub/data/mosquitto:/broker
    ulimits:
      nofile: 32768
    ports:
      - ${HAZECUT_TLS_PORT:-8883}:${HAZECUT_TLS_PORT:-8883}
      # MQTT without TLS, for `insecure_mqtt_port`.
      # - 1885:1885

  influxdb:
    <<: *service
    image: influxdb:1.8.10
    # The hub creates the accounts when it first connects.
    environment:
      INFLUXDB_HTTP_AUTH_ENABLED: "true"
      INFLUXDB_HTTP_LOG_ENABLED: "false"
      INFLUXDB_DATA_QUERY_LOG_ENABLED: "false"
      INFLUXDB_MONITOR_STORE_ENABLED: "false"
      INFLUXDB_REPORTING_DISABLED: "true"
    volumes:
      - influxdb:/var/lib/influxdb
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:8086/ping"]
      interval: 5s
      start_period: 10m

  hub:
    <<: [*service, *hub-owner]
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    # A fixed name, so that a new container passes the single-writer check.
    hostname: hub
    depends_on:
      mosquitto: {condition: service_started}
      influxdb: {condition: service_healthy}
    environment:
      HAZECUT_GRAFANA_PASSWORD: ${HAZECUT_GRAFANA_PASSWORD:?run sh setup.sh first}
    volumes:
      - ./hub:/hub
    tmpfs: [/tmp]
    stop_grace_period: 1m
    ports:
      - 127.0.0.1:8080:8080
      # HTTP push, for `ingest` and `ingest_plain`; see docs/http-push.md.
      # - 8443:8443
      # - 8081:8081

  grafana:
    <<: *service
    image: grafana/grafana:12.1.10
    cap_drop: [ALL]
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_ADMIN_PASSWORD:?run sh setup.sh first}
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/now.json
      HAZECUT_STORE_URL: http://influxdb:8086
      HAZECUT_STORE_DATABASE: hazecut
      HAZECUT_GRAFANA_PASSWORD: ${HAZECUT_GRAFANA_PASSWORD:?run sh setup.sh first}
    volumes:
      - ./grafana/provisioning:/etc/grafana/provisioning:ro
      - ./grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports:
      - 127.0.0.1:3000:3000

volumes:
  influxdb:
  grafana:
