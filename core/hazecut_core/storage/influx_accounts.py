"""Create the accounts of a new InfluxDB 1.x server that requires authentication."""

from pathlib import Path

from influxdb_client.rest import ApiException

from hazecut_core.config.secrets import ensure_secret
from hazecut_core.errors import UnavailableError
from hazecut_core.storage.influx_http import InfluxHttp, quote_influxql


def has_no_accounts(url: str) -> bool:
    """Whether the server at `url` has no administrator yet, and so permits only creating one."""
    return fetch_anonymous_status(url) == 403


def fetch_anonymous_status(url: str) -> int:
    """Return the HTTP status of an unauthenticated query to `url`."""
    server = InfluxHttp(url)
    try:
        list(server.run_query("SHOW DATABASES"))
    except UnavailableError as error:
        if not isinstance(error.__cause__, ApiException):
            raise
        return int(error.__cause__.status)
    finally:
        server.close()
    return 200


def create_accounts(url: str, user: str, password: str, data_directory: Path) -> None:
    """Create the administrator `user`, the database of `url`, and the read-only user `grafana`.

    All statements go in one request, so that an interrupted client leaves no partial setup.
    Grafana's password is a secret in `data_directory`.
    """
    server = InfluxHttp(url)
    name, database = quote_influxql(user, '"'), quote_influxql(server.database, '"')
    grafana_password = ensure_secret(data_directory, "grafana_password")
    statements = [
        f"CREATE USER {name} WITH PASSWORD {quote_influxql(password)} WITH ALL PRIVILEGES",
        server.create_database_statement,
        f"CREATE USER grafana WITH PASSWORD {quote_influxql(grafana_password)}",
        f"GRANT READ ON {database} TO grafana",
    ]
    list(server.run_query("; ".join(statements)))
    server.close()
