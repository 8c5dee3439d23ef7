"""Measure time and memory, and print the results as Markdown tables."""

import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path


def measure_seconds(function: Callable[[], object]) -> float:
    started = time.perf_counter()
    function()
    return time.perf_counter() - started


def measure_interleaved(
    measures: Mapping[str, Callable[[], float]], rounds: int
) -> dict[str, list[float]]:
    """Run each of `measures` once per round, so that drift in CPU speed affects all equally."""
    results: dict[str, list[float]] = {name: [] for name in measures}
    for _ in range(rounds):
        for name, measure in measures.items():
            results[name].append(measure())
    return results


def format_spread(values: Sequence[float], format_spec: str = ".2f", unit: str = "") -> str:
    """Format the median of `values`, then their minimum and maximum."""
    median, low, high = (format(get(values), format_spec) for get in (statistics.median, min, max))
    return f"{median}{unit} ({low}–{high})"


def format_ratio(numerators: Sequence[float], denominators: Sequence[float]) -> str:
    """Format the spread of the ratios within each round."""
    return format_spread([a / b for a, b in zip(numerators, denominators, strict=True)], unit="×")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print(flush=True)


def read_memory_kib(pid: int | str, key: str) -> int:
    """Read `key`, such as "VmRSS" or "VmHWM", from the status file of the process `pid`."""
    return int(Path(f"/proc/{pid}/status").read_text().partition(f"{key}:")[2].split()[0])
