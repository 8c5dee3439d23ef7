"""Format counts and lists of names for messages."""

from collections.abc import Sequence


def format_count(count: int, noun: str, plural: str | None = None) -> str:
    """Return `count` with `noun` or its `plural`, by default `noun` + `s`: `1,200 readings`."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def format_list(names: Sequence[str], max_count: int = 5) -> str:
    """Join the first `max_count` of `names`, and state how many more there are."""
    listed = ", ".join(name if name.isprintable() else repr(name) for name in names[:max_count])
    return listed + (f" and {len(names) - max_count:,} more" if len(names) > max_count else "")
