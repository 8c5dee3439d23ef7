#!/bin/sh
# Prepares ./hub and ./.env for `docker compose up -d`. Takes the options of `hazecut init`:
#
#   sh setup.sh --site puli --centre 23.97,120.97 --timezone Asia/Taipei --address hub.example.org
set -eu
cd "$(dirname "$0")"
umask 077

case " $* " in
*" --address"*) ;;
*) echo "setup.sh: give --address, the name or IP address by which nodes reach this machine" >&2 && exit 1 ;;
esac

generate_secret() { od -An -N24 -tx1 /dev/urandom | tr -d ' \n'; }

mkdir -p hub
# The containers run as the directory's owner, who must not be root.
[ "$(stat -c %u hub)" != 0 ] || chown -R 1883:1883 hub

[ -e .env ] || cat >.env <<END
COMPOSE_PROJECT_NAME=hazecut
HAZECUT_USER=$(stat -c %u:%g hub)
HAZECUT_GRAFANA_PASSWORD=$(generate_secret)
GRAFANA_ADMIN_PASSWORD=$(generate_secret)
END

docker compose build hub
docker compose run --rm --no-deps hub hazecut init /hub \
    --broker mqtt://mosquitto:1883 --store http://influxdb:8086/hazecut --page 0.0.0.0:8080 "$@"

# The port to publish.
sed -n 's/^tls_port = /HAZECUT_TLS_PORT=/p' hub/hazecut.toml >>.env

cat <<'END'

With Docker, start the hub with `docker compose up -d`,
and put `docker compose exec hub` before each other hazecut command.
END
