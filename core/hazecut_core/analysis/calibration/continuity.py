"""Hide from the detector the step that a change of a sensor's calibration makes in its values."""

import numpy as np

from hazecut_core.analysis.levels import to_log
from hazecut_core.analysis.state import Floats, Indices, StateArrays, remap_columns


def remove_calibration_steps(
    state: StateArrays, raw: Floats, value: Floats, kind: Floats, previous_columns: Indices | None
) -> Floats:
    """Return `value`, shifted on the log scale so that it follows `raw` where `kind` changes.

    The arrays are hours × sensors, and `value` is NaN where a sensor is not in use. The detector
    compares each sensor with its own history, so a constant shift changes no score. `state` holds
    each sensor's last kind, log gain and shift, and stays empty until a value is calibrated.
    """
    is_used = ~np.isnan(value + raw)
    if not state:
        if not kind[is_used].any():
            return value
        state["last"] = np.zeros((3, value.shape[1]))
    elif previous_columns is not None:
        state["last"] = remap_columns(state["last"], previous_columns)
    last_kind, last_gain, last_shift = state["last"]
    log_value = to_log(value)
    # Row 0 is the state. An unused hour repeats the sensor's last used one.
    rows = np.zeros((len(value) + 1, value.shape[1]), np.intp)
    rows[1:] = np.maximum.accumulate(is_used * np.arange(1, len(rows))[:, None], axis=0)
    kinds = np.take_along_axis(np.vstack([last_kind, kind]), rows, axis=0)
    gains = np.take_along_axis(np.vstack([last_gain, log_value - to_log(raw)]), rows, axis=0)
    steps = np.where(kinds[1:] != kinds[:-1], gains[:-1] - gains[1:], 0)
    shifts = np.vstack([last_shift, steps]).cumsum(axis=0)
    state["last"] = np.array([kinds[-1], gains[-1], shifts[-1]])
    shifted: Floats = value + np.exp(log_value) * np.expm1(shifts[1:])
    return shifted
