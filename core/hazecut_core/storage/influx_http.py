"""Client of InfluxDB's `/write` and `/query` with Basic auth, the API common to 1.6 to 2.x."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

import msgspec
import urllib3
from influxdb_client import InfluxDBClient
from influxdb_client.rest import ApiException

from hazecut_core.errors import HazecutError, RejectedError, UnavailableError

_TIMEOUT_MS = 60_000
_PERMANENT_ERROR_MARKERS = ("partial write", "unable to parse", "field type conflict")


class RetentionError(RejectedError):
    """Points older than the retention policy were dropped, and the others were stored."""


class Series(msgspec.Struct):
    columns: list[str] = []
    tags: dict[str, str] = {}
    values: msgspec.Raw = msgspec.Raw(b"[]")  # A JSON array of rows.

    def decode_rows(self) -> list[list[Any]]:
        return msgspec.json.decode(self.values, type=list[list[Any]])


class _Result(msgspec.Struct):
    series: list[Series] = []
    error: str = ""


class _Chunk(msgspec.Struct):
    results: list[_Result] = []
    error: str = ""


_CHUNK_DECODER = msgspec.json.Decoder(_Chunk)


class InfluxHttp:
    def __init__(self, url: str, user: str | None = None, password: str | None = None) -> None:
        """`url` ends in the database's name."""
        parts = urlsplit(url)
        prefix, _, self.database = parts.path.rstrip("/").rpartition("/")
        self.address = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{prefix}"
        self._client = InfluxDBClient(
            self.address,
            token=f"{user}:{password}" if password else None,
            auth_basic=bool(password),
            timeout=_TIMEOUT_MS,
            connection_pool_maxsize=16,
        )

    @property
    def create_database_statement(self) -> str:
        name = quote_influxql(self.database, '"')
        return f"CREATE DATABASE {name} WITH SHARD DURATION 4w"

    def fetch_version(self) -> str:
        with self._translate_errors():
            return str(self._send_request("GET", "/ping", {}).headers.get("X-Influxdb-Version", ""))

    def write(self, lines: bytes) -> None:
        with self._translate_errors():
            self._send_request(
                "POST", "/write", {"db": self.database, "precision": "ms"}, lines
            ).read()

    def run_query(self, statement: str) -> Iterator[Series]:
        """Yield the series that the InfluxQL `statement` returns, with times in milliseconds."""
        # Chunked: with `max-row-limit`, an unchunked response is truncated but has status 200.
        parameters = {"db": self.database, "q": statement, "epoch": "ms", "chunked": "true"}
        with self._translate_errors():
            for chunk in _CHUNK_DECODER.decode_lines(
                self._send_request("POST", "/query", parameters).data
            ):
                for result in [_Result(error=chunk.error), *chunk.results]:
                    if result.error:
                        raise UnavailableError(f"InfluxDB at {self.address} says: {result.error}")
                    yield from result.series

    def close(self) -> None:
        self._client.close()

    def _send_request(
        self, method: str, path: str, parameters: Mapping[str, str], body: bytes = b""
    ) -> urllib3.HTTPResponse:
        response: urllib3.HTTPResponse = self._client.api_client.call_api(
            path,
            method,
            query_params=list(parameters.items()),
            header_params={"Content-Type": "text/plain; charset=utf-8"},
            body=body,
            _preload_content=False,
            _return_http_data_only=True,
        )
        return response

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        server_name = f"InfluxDB at {self.address}"
        try:
            yield
        except ApiException as error:
            body = error.body.decode(errors="replace") if error.body else str(error.reason)
            detail = " ".join(body.split())[:300]
            if error.status in (400, 422) and any(
                marker in detail for marker in _PERMANENT_ERROR_MARKERS
            ):
                error_type = RetentionError if "retention policy" in detail else RejectedError
                raise error_type(f"{server_name} refused a write: {detail}") from error
            if error.status in (401, 403):
                detail = "it refused the user name or password"
            raise UnavailableError(f"{server_name} answered {error.status}: {detail}") from error
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise UnavailableError(
                f"cannot reach {server_name}: {error.__cause__ or error}"
            ) from error
        except msgspec.DecodeError as error:
            raise UnavailableError(
                f"{server_name} returned a response that is not InfluxDB's"
            ) from error


def quote_influxql(text: str, quote: str = "'") -> str:
    """Quote `text` as an InfluxQL string literal, or as an identifier if `quote` is `"`."""
    if "\n" in text:
        raise HazecutError(f"{text!r} contains a line break")
    return quote + text.replace("\\", "\\\\").replace(quote, "\\" + quote) + quote
