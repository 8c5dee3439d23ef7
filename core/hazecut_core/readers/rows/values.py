"""Convert the cells of one quantity to values in hazecut's units."""

import polars as pl

from hazecut_core.model.quantities import QUANTITIES
from hazecut_core.readers.headers import strip_channel
from hazecut_core.readers.numbers import is_missing, parse_numbers
from hazecut_core.readers.options import ReadOptions
from hazecut_core.readers.publishers import Publisher
from hazecut_core.readers.summary import ReadSummary
from hazecut_core.readers.units import Conversion, get_conversion, parse_unit

MIN_NEGATIVE_NOISE = -15.0  # Of a reference monitor. Codes such as -99 are lower.
PARTICLE_MISSING_CODES = (9999.0, 9999.9)
GAS_MISSING_CODES = (99_999.0, 999_999.0)

_UNIT_SYMBOLS = {"ug/m3": "µg/m³", "C": "°C"}
_COMPASS_POINTS = "N NNE NE ENE E ESE SE SSE S SSW SW WSW W WNW NW NNW"
_COMPASS_DEGREES = {point: 22.5 * index for index, point in enumerate(_COMPASS_POINTS.split())}


def read_values(
    rows: pl.DataFrame,
    column: str,
    quantity: str,
    unit: str,
    publisher: Publisher,
    options: ReadOptions,
    summary: ReadSummary,
) -> pl.Series:
    """Convert `column` of `rows`, which is `quantity` in `unit`, to the registry's unit.

    An empty or invalid cell becomes null, and an invalid one is counted in `summary`.
    """
    definition = QUANTITIES[strip_channel(quantity)]
    unit = unit or publisher.units.get(quantity, "")
    conversion = get_conversion(quantity, unit)
    if conversion is None:
        description = "an index" if parse_unit(unit) == "index" else f"the unit {unit!r}"
        reason = f"{quantity} given as {description}"
        summary.count_dropped_cells(reason, rows.filter(~is_missing(column)), column)
        return pl.Series(quantity, dtype=pl.Float64).extend_constant(None, rows.height)

    values = parse_numbers(rows[column], rows["commas"]).alias(quantity)
    if quantity == "wind_direction":
        points = rows[column].cast(pl.String).str.strip_chars().str.to_uppercase()
        values = values.fill_null(
            points.replace_strict(_COMPASS_DEGREES, default=None, return_dtype=pl.Float64)
        )
    if quantity == "pressure" and not unit:  # The ranges in Pa and hPa do not overlap.
        values = values.zip_with(values < definition.minimum * 100, (values / 100).round(4))
    if values.null_count() > rows[column].null_count():
        _count_non_numbers(rows.select("file", column).filter(values.is_null()), publisher, summary)
    if not unit and quantity in publisher.varying_units and values.count():
        symbol = _UNIT_SYMBOLS.get(definition.unit, definition.unit)
        summary.add_note(f"No unit is given, so taken as {symbol}", quantity)
    if conversion != Conversion():
        values = (values * conversion.factor + conversion.offset).round(4)

    is_concentration = definition.unit == "ug/m3"
    allows_noise = publisher.negative_noise and is_concentration
    minimum = MIN_NEGATIVE_NOISE if allows_noise else definition.minimum
    is_valid = values.is_between(minimum, definition.maximum)
    if is_concentration:
        for code in GAS_MISSING_CODES if definition.molar_mass else PARTICLE_MISSING_CODES:
            is_valid &= values != code
    if not is_valid.all():
        reason = f"{quantity} that is impossible or a missing-value code"
        summary.count_dropped_cells(reason, rows.select("file", column).filter(~is_valid), column)
        values = pl.select(pl.when(is_valid).then(values)).to_series()
    return values.clip(0) if allows_noise and options.for_frames else values


def _count_non_numbers(rows: pl.DataFrame, publisher: Publisher, summary: ReadSummary) -> None:
    column = rows.columns[1]
    rows = rows.filter(~is_missing(column)).with_columns(pl.col(column).cast(str).str.strip_chars())
    if publisher.invalid_value:
        is_invalid = pl.col(column).str.contains(publisher.invalid_value)
        summary.count_dropped_cells("values marked invalid", rows.filter(is_invalid), column)
        rows = rows.filter(~is_invalid)
    summary.count_dropped_cells("values that are not numbers", rows, column)
