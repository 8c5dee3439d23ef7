#!/bin/sh
# Installs the programs that the tests run, if running as root. Tests that need a
# missing one are skipped and listed, or fail in CI.
PATH=$PATH:/usr/sbin
missing=
for pair in mosquitto:mosquitto mosquitto_pub:mosquitto-clients influxd:influxdb \
    chromium:chromium firefox-esr:firefox-esr \
    npm:npm systemd-analyze:systemd docker-compose:docker-compose; do
    command -v "${pair%:*}" >/dev/null || missing="$missing ${pair#*:}"
done
[ -z "$missing" ] && exit 0

if [ "$(id -u)" = 0 ] && command -v apt-get >/dev/null; then
    # shellcheck disable=SC2086
    apt-get update -qq && DEBIAN_FRONTEND=noninteractive \
        apt-get install -qq --no-install-recommends $missing >/dev/null && exit 0
fi
echo "Not installed:$missing. The tests that need them are skipped." >&2
