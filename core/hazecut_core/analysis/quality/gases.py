"""The check of a gas's sensor-hours.

A gas can differ tenfold within a street, as NO₂ does near traffic and O₃ where NO consumes it. So
a difference from the neighbors is no evidence of a fault, and only a frozen value is flagged.
"""

import polars as pl

from hazecut_core.model.pollutants import Pollutant

_STUCK_HOURS = 24


def find_stuck_gas_hours(means: pl.DataFrame, gas: Pollutant) -> pl.Series:
    """Mark each row of `means` (sorted by time) that ends a run of `_STUCK_HOURS` equal values.

    A value up to `gas.noise_floor` is stuck only while the hour's median is not clean air.
    """
    value = pl.col(gas.name)
    run_length = pl.int_range(1, pl.len() + 1).over("sensor", "run")
    is_implausible = (value > gas.noise_floor) | (value.median().over("time") > gas.scale.clean)
    runs = means.select("time", "sensor", value, run=value.rle_id().over("sensor"))
    return runs.select((run_length >= _STUCK_HOURS) & is_implausible).to_series()
