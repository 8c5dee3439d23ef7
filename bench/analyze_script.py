"""The baseline for `hazecut analyze`: a plain script with no checks and no report.

python -m bench.analyze_script GRIDDING SENSORS OUT FILE...   (GRIDDING: idw or pykrige)
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import ruptures
from sklearn.cluster import KMeans

CELLS = 10
TYPES = 6
PENALTY = 30  # Gives Kraków about as many boundaries as hazecut finds.


def read_hours(files):
    """PM2.5 as hours × sensors."""
    table = pd.concat(map(pd.read_csv, files))
    if "sensor" not in table:
        hours = table.set_index(pd.to_datetime(table["UTC time"], utc=True)).filter(like="_pm25")
        return hours.rename(columns=lambda name: name.removesuffix("_pm25")).sort_index()
    hour = pd.to_datetime(table["time"], format="ISO8601", utc=True).dt.floor("h")
    return table.groupby([hour, "sensor"])["pm25"].mean().unstack()


def interpolate_idw(values, coordinates, east, north):
    cells = np.stack(np.meshgrid(east, north), axis=-1).reshape(-1, 2)
    weights = 1 / (((coordinates[:, None] - cells) ** 2).sum(axis=2) + 1e-6)
    return np.nan_to_num(values) @ weights / (~np.isnan(values) @ weights)


def interpolate_pykrige(values, coordinates, east, north):
    from pykrige.ok import OrdinaryKriging

    frames = interpolate_idw(values, coordinates, east, north)
    for frame, hour in zip(frames, values, strict=True):
        is_present = ~np.isnan(hour)
        try:
            fitted = OrdinaryKriging(
                *coordinates[is_present].T, hour[is_present], variogram_model="exponential"
            )
            frame[:] = fitted.execute("grid", east, north)[0].ravel().clip(0)
        except (ValueError, np.linalg.LinAlgError):
            continue  # An hour that cannot be fitted keeps its inverse-distance frame.
    return frames


def main(gridding, sensors_path, output_directory, *files):
    hours = read_hours(files).dropna(how="all")
    locations = pd.read_csv(sensors_path, index_col=0, dtype={0: str}).loc[hours.columns].to_numpy()
    coordinates = (locations - locations.mean(axis=0))[:, ::-1] * 111.2
    coordinates[:, 0] *= np.cos(np.radians(locations[:, 0].mean()))
    east, north = np.linspace(coordinates.min(axis=0), coordinates.max(axis=0), CELLS).T
    interpolate = {"idw": interpolate_idw, "pykrige": interpolate_pykrige}[gridding]
    frames = interpolate(hours.to_numpy(float), coordinates, east, north)

    logs = np.log(frames + 3)
    ends = ruptures.KernelCPD("linear", min_size=2).fit_predict(logs, pen=PENALTY)
    starts = [0, *ends[:-1]]
    means = [logs[start:end].mean(axis=0) for start, end in zip(starts, ends, strict=True)]
    types = KMeans(TYPES, n_init=10, random_state=0).fit_predict(means)

    Path(output_directory).mkdir(exist_ok=True)
    np.savez(Path(output_directory, "frames.npz"), pm25=frames.reshape(-1, CELLS, CELLS))
    episodes = pd.DataFrame({"start": hours.index[starts], "type": types})
    episodes.to_csv(Path(output_directory, "episodes.csv"), index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
