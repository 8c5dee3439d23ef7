"""Leave-one-out error of each gridding method: `python -m bench.gridding`.

Each sensor is excluded in turn, also from the checks, and estimated at its own coordinates.
"""

import numpy as np
from pykrige.ok import OrdinaryKriging

from bench import datasets
from bench.timing import print_table
from hazecut_core.analysis.gridding.interpolation import InverseDistance, Kriging
from hazecut_core.analysis.quality.checks import QualityChecks

PYKRIGE_FITS = 3000  # It takes milliseconds an hour, so it is scored on a sample.


def pivot_network(network):
    """Return PM2.5 as hours × sensors, and the sensors' coordinates in sides of the area."""
    wide = network.means.pivot("sensor", index="time", values="pm25").drop("time")
    locations = [
        {location.sensor: location for location in network.locations}[name] for name in wide.columns
    ]
    offsets = network.area.compute_offsets_km(
        [location.lat for location in locations], [location.lon for location in locations]
    )
    return wide.to_numpy(order="c"), offsets / network.area.size_km


def estimate_with_pykrige(coordinates, values, target):
    """With an exponential variogram fitted to the hour. NaN where the fit fails."""
    is_present = ~np.isnan(values)
    try:
        fitted = OrdinaryKriging(
            *coordinates[is_present].T, values[is_present], variogram_model="exponential"
        )
        return float(fitted.execute("points", *target.T)[0][0])
    except (ValueError, np.linalg.LinAlgError):
        return np.nan


def compute_errors(excluded_index, table, coordinates, size_km, sample_fraction, rng):
    """Return the errors at the sensor `excluded_index`, as hours × methods."""
    values, others = (
        np.delete(table, excluded_index, axis=1),
        np.delete(coordinates, excluded_index, axis=0),
    )
    target = coordinates[excluded_index, None]
    checks = QualityChecks({})
    checks.set_sensors(others * size_km, np.full(len(others), -1))
    flags, scatter = checks.compute_flags(values, values, values * 0 + 1)
    checked = np.where(flags == 0, values, np.nan)
    hours = ~np.isnan(table[:, excluded_index]) & ((~np.isnan(checked)).sum(axis=1) >= 3)
    values, checked, scatter = values[hours], checked[hours], scatter[hours]
    estimates = [
        Kriging(others, target).estimate_cells(checked, scatter)[:, 0],
        InverseDistance(others, target).estimate_cells(values, scatter)[:, 0],
        np.nanmean(values, axis=1),
        [
            estimate_with_pykrige(others, row, target) if rng.random() < sample_fraction else np.nan
            for row in values
        ],
    ]
    return np.transpose(estimates) - table[hours, excluded_index, None]


def score_network(network):
    table, coordinates = pivot_network(network)
    sample_fraction, rng = PYKRIGE_FITS / len(network.means), np.random.default_rng(0)
    errors = np.concatenate(
        [
            compute_errors(index, table, coordinates, network.area.size_km, sample_fraction, rng)
            for index in range(len(coordinates))
        ]
    )
    sample = errors[~np.isnan(errors[:, 3])]
    for scored in (errors, sample):
        rmse = np.sqrt((scored**2).mean(axis=0))
        cells = ["" if np.isnan(error) else f"{error:.2f}" for error in rmse]
        yield [network.name, f"{len(scored):,}", *cells, f"{1 - rmse[0] / rmse[1]:.1%}"]


def main():
    datasets.require_data()
    methods = ["kriging", "inverse distance", "town's mean", "PyKrige"]
    print_table(
        ["RMSE, µg/m³", "Sensor-hours", *methods, "kriging under inverse distance"],
        [
            row
            for network in (datasets.load_krakow(), datasets.load_beijing())
            for row in score_network(network)
        ],
    )


if __name__ == "__main__":
    main()
