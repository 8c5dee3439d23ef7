"""Page through rows by time. A page's `next` starts at the first row that it left out."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import urlencode

import polars as pl
from fastapi import Depends, Query, Response

from hazecut_core.model.time import HOUR
from hazecut_core.storage.base import Store, Tags
from hazecut_core.storage.tables import Table
from hazecut_view.api.context import encode_response
from hazecut_view.api.v1.parameters import MAX_TIME, Time, to_seconds

_TIME_FORMAT = "%Y-%m-%dT%H:%M:%S%.fZ"  # `%.f` is empty for a whole second.


@dataclass(frozen=True)
class PageRequest:
    """At most `limit` items of [`start`, `end`), in Unix seconds."""

    start: float
    end: float
    limit: int

    def read_rows(
        self, store: Store, table: Table, site: str, tags: Tags | None = None
    ) -> pl.DataFrame:
        """Read one row more than `limit`, if there is one. The period is read in growing spans,
        because the stores take no row limit."""
        parts, row_count, span = [store.read(table, site, 0, 0)], 0, 6 * HOUR
        start: float | None = self.start
        while start is not None and start < self.end and row_count <= self.limit:
            end = min(start + span, self.end)
            parts.append(store.read(table, site, start, end, tags=tags))
            row_count += len(parts[-1])
            if len(parts[-1]):
                start, span = end, span * 2
            else:  # Without `tags`, which have no index, this query does not scan.
                start = store.get_first_time(table, site, end)
                span *= 2 if start is not None and start < end + span else 1
        return pl.concat(parts).head(self.limit + 1)

    def build_response(self, items: list[dict[str, Any]], time_key: str = "time") -> Response:
        """`items` are ordered by their ISO time at `time_key`, and may exceed `limit`."""
        count, next_query = self.limit, None
        while count < len(items) and items[count][time_key] == items[count - 1][time_key]:
            count += 1  # `next` cannot split items that share a time.
        if count < len(items):
            query = {"start": items[count][time_key], "limit": self.limit}
            next_query = "?" + urlencode(query | ({"end": self.end} if self.end < MAX_TIME else {}))
        return encode_response({"items": items[:count], "next": next_query})


def convert_rows(rows: pl.DataFrame) -> list[dict[str, Any]]:
    """Convert `rows` to JSON objects, with each datetime column in ISO 8601."""
    return rows.with_columns(pl.selectors.datetime().dt.strftime(_TIME_FORMAT)).to_dicts()


def build_list_response(items: object) -> Response:
    """Respond with a list that always fits one page."""
    return encode_response({"items": items, "next": None})


def define_page_parameters(default_limit: int, max_limit: int) -> Callable[..., Any]:
    async def parse_page_request(
        start: Time | None = None,
        end: Time | None = None,
        limit: Annotated[int, Query(ge=1, le=max_limit)] = default_limit,
    ) -> PageRequest:
        return PageRequest(
            to_seconds(start) if start else 0, to_seconds(end) if end else MAX_TIME, limit
        )

    return parse_page_request


RowPage = Annotated[PageRequest, Depends(define_page_parameters(1000, 10_000))]
