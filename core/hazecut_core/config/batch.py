"""The `[batch]` and `[site.types]` tables of the settings."""

from typing import Annotated

from msgspec import Meta, Struct

MAX_TYPES = 30
MAX_SEED = 2**32 - 1


class BatchSettings(Struct, frozen=True, forbid_unknown_fields=True):
    hour: Annotated[int, Meta(ge=0, le=23)] = 3  # Start time, in each site's time zone.
    seed: Annotated[int, Meta(ge=0, le=MAX_SEED)] = 0
    model: str | None = None  # A fetched model's name, a file in the data directory, or "none".
    scheduler: str | None = None  # A Dask scheduler's address.


class TypeSettings(Struct, frozen=True, forbid_unknown_fields=True):
    count: Annotated[int, Meta(ge=2, le=MAX_TYPES)] | None = None  # None: automatic.
    # Keyed by the type's number. TOML's keys are text.
    names: dict[
        Annotated[str, Meta(pattern=r"^[1-9][0-9]*$")],
        Annotated[str, Meta(pattern=r"^[^\x00-\x1f]{1,80}\Z")],
    ] = {}
