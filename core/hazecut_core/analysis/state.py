"""Array types, and serialization of the state that the analysis carries between hours."""

from typing import Any, TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from hazecut_core.errors import HazecutError

# Increment when results or the saved state change. A hub then recomputes all derived data.
VERSION = 2
# Increment only when a detector's state changes: user programs store `Detector.save` output.
DETECTOR_VERSION = 1

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]
StateArrays = dict[str, np.ndarray]  # Float64 arrays by stored key.

_State = TypeVar("_State")


def encode_state(state: object, version: int = VERSION) -> bytes:
    """Encode `state` and `version` as MessagePack."""
    return msgspec.msgpack.encode((version, state), enc_hook=_encode_array)


def decode_state(
    encoded: bytes, state_type: type[_State], expected_version: int = VERSION
) -> _State:
    """Decode `encoded` as `state_type`. Raise `HazecutError` if corrupt or of another version."""
    try:
        version, body = msgspec.msgpack.decode(encoded, type=tuple[int, msgspec.Raw])
        if version != expected_version:
            raise HazecutError(
                f"the saved analysis state has version {version}, "
                f"and this hazecut reads {expected_version}"
            )
        return msgspec.msgpack.decode(body, type=state_type, dec_hook=_decode_array)
    except msgspec.DecodeError as error:
        raise HazecutError(f"the saved analysis state cannot be read: {error}") from error


def remap_columns(array: Floats, columns: Indices) -> Floats:
    """Select `columns` from the last axis of `array`. Index -1, a new sensor, gives zeros."""
    zeros = np.zeros((*array.shape[:-1], 1))
    return np.concatenate([array, zeros], axis=-1).take(columns, axis=-1)


def _encode_array(array: Floats) -> tuple[tuple[int, ...], bytes]:
    return array.shape, array.astype("<f8").tobytes()


def _decode_array(_: type, encoded: Any) -> Floats:
    shape, data = encoded
    return np.frombuffer(data, "<f8").reshape(shape).copy()
