"""Parse cells to a local clock time, and its offset from UTC where the cell has one."""

import re
from calendar import monthrange
from collections.abc import Callable, Iterable
from typing import get_args

import polars as pl

from hazecut_core.errors import HazecutError
from hazecut_core.readers.options import DateOrder

LOCAL_TIME = pl.Datetime("ms")

_COMMON_FORMAT = re.compile(
    r"(?=\S*\d{4})(\d+)([-/.])\d\d?\2\d+([T ])\d\d?:\d\d(:\d\d)?(\.\d+)?([Zz]| ?[+-]\d\d:?\d\d)?"
)
_AMBIGUOUS_DATE = r"^\D*([0-9]{1,2}[-/. ]+[0-9]{1,2}[-/., ]+[0-9]{1,4})"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_ANY_FORMAT = r"""(?x)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\ )?
    (?<a>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?[-/.\ 年]+
    (?<b>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/.,\ 月]+
    (?<c>\d{1,4})[.日]?
    (?:(?:[t,_\ -]|at)+(?<before>上午|下午)?\ ?(?<hour>\d{1,2})
        (?:[:.h](?<minute>\d\d)(?:[:.](?<second>\d\d(?:[.,]\d+)?))?)?
        \ ?(?<half>[ap])?(?:\.?m\.?)?)?
    \ ?(?<utc>z|utc|gmt)?\ ?(?:(?<sign>[+-])(?<east>\d\d?):?(?<east_minutes>\d\d)?)?(?:\ utc)?$"""
_COMPACT = (
    r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)(?:[t _]?([0-2]\d)([0-5]\d)?([0-5]\d)?)?(z|[+-].*)?$"
)
_TIME_FIRST = r"(?i)^\s*(\d\d?:\d\d(?::\d\d)?(?: ?[ap]m)?)[ ,]+(.*\d{2})\s*$"
_EXCEL_DAYS_TO_1970 = 25569


def parse_local_times(cells: pl.Series, order: Callable[[], DateOrder]) -> pl.DataFrame:
    """Return `clock`, and `offset` in seconds. `order` is called only for an ambiguous date."""
    if cells.dtype == pl.Date or isinstance(cells.dtype, pl.Datetime):
        zoned = getattr(cells.dtype, "time_zone", None) is not None
        clock = cells.dt.convert_time_zone("UTC").dt.replace_time_zone(None) if zoned else cells
        return _add_offset(clock.cast(LOCAL_TIME), 0 if zoned else None)
    cells = cells.cast(pl.String)
    clocks = _parse_common_format(cells, order)
    # A second format is common, since daylight saving time changes the offset.
    for parse in (_parse_common_format, _parse_any_format):
        if clocks["clock"].null_count() > cells.null_count():
            unparsed = (clocks["clock"].is_null() & cells.is_not_null()).arg_true()
            parsed = parse(cells[unparsed], order)
            clocks = pl.DataFrame(
                [column.scatter(unparsed, parsed[column.name]) for column in clocks]
            )
    return clocks


def infer_date_order(
    blocks: Iterable[pl.Series], default: DateOrder | None, file: str
) -> DateOrder:
    """Return the one order of day, month and year in which all of a file's dates are valid."""
    candidates: list[DateOrder] = list(get_args(DateOrder))
    example = None
    for cells in blocks:
        texts = cells.cast(pl.String).str.replace(_TIME_FIRST, "$2")
        dates = texts.str.extract(_AMBIGUOUS_DATE).drop_nulls()
        for text in dates.unique(maintain_order=True):
            if valid_orders := [
                order for order in get_args(DateOrder) if _is_valid_date(text, order)
            ]:
                candidates = [order for order in candidates if order in valid_orders]
                example = example or text
        if len(candidates) < 2:
            break
    if default is not None and default in candidates:
        return default
    if len(candidates) == 1 or example is None:
        return candidates[0]
    cause = "can be read in more than one order" if candidates else "are not all in one order"
    orders = " or ".join(candidates or ["dmy", "mdy"])
    raise HazecutError(f"{file}: dates like {example!r} {cause}; give --date-order {orders}")


def _is_valid_date(text: str, order: DateOrder) -> bool:
    parts = dict(zip(order, map(int, re.findall(r"\d+", text)), strict=True))
    return 1 <= parts["m"] <= 12 and 1 <= parts["d"] <= monthrange(parts["y"], parts["m"])[1]


def _add_offset(clock: pl.Series, offset: int | None) -> pl.DataFrame:
    return clock.to_frame("clock").with_columns(offset=pl.lit(offset, pl.Int32))


def _parse_common_format(cells: pl.Series, order: Callable[[], DateOrder]) -> pl.DataFrame:
    """Fast path: parse the cells that share a common format with the first."""
    first = str(cells.head(100).drop_nulls().first())
    if re.fullmatch(r"1[0-8]\d{8}[\d.]*", first):
        unix = _to_unix_milliseconds(pl.lit(cells.cast(pl.Float64, strict=False)))
        return _add_offset(pl.select(unix.cast(LOCAL_TIME)).to_series(), 0)
    if not (match := _COMMON_FORMAT.fullmatch(first)):
        return _add_offset(pl.Series(dtype=LOCAL_TIME).extend_constant(None, cells.len()), None)
    start, date_separator, time_separator, seconds, fraction, zone = match.groups("")
    fields = ("%Y" if part == "y" else f"%{part}" for part in ("ymd" if start[2:] else order()))
    time_format = f"%H:%M{seconds and ':%S'}{fraction and '%.f'}{zone}"
    pattern = date_separator.join(fields) + time_separator + time_format
    digits = re.sub(r"\D", "", zone).ljust(4, "0")
    offset = (int(digits[:2]) * 3600 + int(digits[2:]) * 60) * (-1 if "-" in zone else 1)
    clock = cells.str.to_datetime(pattern, time_unit="ms", strict=False)
    return _add_offset(clock, offset if zone else None)


def _parse_any_format(cells: pl.Series, order: Callable[[], DateOrder]) -> pl.DataFrame:
    parts = _extract_parts(cells.unique())
    a, b = pl.col("a"), pl.col("b")
    is_ambiguous = a.str.contains(r"^\d\d?$") & b.str.contains(r"^\d")
    date = (
        pl.when(a.str.len_chars() == 4, ~a.str.contains(r"\D"))
        .then(_build_date("ymd"))
        .when(a.str.contains(r"\D"))
        .then(_build_date("mdy"))
        .when(b.str.contains(r"\D"))
        .then(_build_date("dmy"))
        .otherwise(_build_date(order() if parts.select(is_ambiguous.any()).item() else "ymd"))
    )
    hour, minute, east, east_minutes = (
        pl.col(name).cast(pl.Int64, strict=False).fill_null(0)
        for name in ("hour", "minute", "east", "east_minutes")
    )
    second = pl.col("second").str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)
    half = pl.coalesce("half", "before")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * half.is_in(["p", "下午"]))
    seconds_of_day = hour * 3600 + minute * 60 + second
    exists = (seconds_of_day <= 86400) & (minute < 60) & (second < 61)
    formatted = pl.when(exists).then(
        date.dt.epoch("ms") + (seconds_of_day * 1000).round().cast(pl.Int64)
    )
    offset = (east * 3600 + east_minutes * 60) * pl.when(sign="-").then(-1).otherwise(1)
    number = pl.col("text").str.strip_chars().str.replace(",", ".").cast(pl.Float64, strict=False)
    unix = pl.when(a.is_null()).then(_to_unix_milliseconds(number))
    serial = pl.when(number.is_between(_EXCEL_DAYS_TO_1970, 80_000)).then(
        ((number - _EXCEL_DAYS_TO_1970) * 86400).round().cast(pl.Int64, strict=False) * 1000
    )
    zoned = pl.coalesce("utc", "sign").is_not_null() | unix.is_not_null()
    clocks = parts.select(
        "text",
        clock=pl.coalesce(formatted, unix, serial).cast(LOCAL_TIME),
        offset=pl.when(zoned).then(offset).cast(pl.Int32),
    )
    return cells.to_frame("text").join(clocks, on="text", how="left", maintain_order="left")


def _to_unix_milliseconds(number: pl.Expr) -> pl.Expr:
    """Convert Unix time in s, ms, µs or ns, inferring the unit from its magnitude."""
    scaled = (number * 1000 / 1000**power for power in range(4))
    plausible = (pl.when(each.is_between(1e11, 1e13)).then(each) for each in scaled)
    return pl.coalesce(plausible).round().cast(pl.Int64)


def _extract_parts(texts: pl.Series) -> pl.DataFrame:
    text = pl.col("text").str.normalize("NFKC").str.to_lowercase().str.strip_chars(" \t\x00\x1a'")
    text = text.str.replace(_TIME_FIRST, "$2 $1").str.replace(r"^(\d{8,})\.0+$", "$1")
    # Some Unix times look like 2024013113 too, but never all of a file's.
    digits_only = text.str.contains(r"^\d+$")
    compact = text.str.contains(_COMPACT)
    expanded = text.str.replace(_COMPACT, "$1-$2-$3 $4:$5:$6$7").str.replace(r" ?:+(\D|$)", "$1")
    text = pl.when(compact & ((digits_only & ~compact).mean() < 0.5)).then(expanded).otherwise(text)
    return texts.to_frame("text").with_columns(text.str.extract_groups(_ANY_FORMAT).struct.unnest())


def _build_date(order: DateOrder) -> pl.Expr:
    year, month, day = (pl.col("abc"[order.index(part)]) for part in "ymd")
    month = month.str.head(3).replace(_MONTHS, [str(number) for number in range(1, 13)])
    year = year.str.replace(r"^[0-6]\d$", "20$0").str.replace(r"^\d\d$", "19$0")
    text = pl.concat_str(year, month.str.zfill(2), day.str.zfill(2), separator="-")
    return pl.when(text.str.len_chars() == 10).then(text.str.to_date("%Y-%m-%d", strict=False))
