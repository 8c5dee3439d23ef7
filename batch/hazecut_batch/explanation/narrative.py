"""Put events and types into sentences. They state what coincided, never a cause."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl

from hazecut_core.formatting import format_count
from hazecut_core.model.explanation import PollutantScale
from hazecut_core.model.regions import describe_bearing

_MIN_PHASE_SHARE = 0.15
_MIN_DUST_SHARE = 0.05
_MIN_TRANSITIONS = 5
_MIN_NOTABLE_LIFT = 1.2  # A significant lift nearer to 1 is not worth a phrase.
_MAX_PHRASES = {"more": 4, "less": 2}


def describe_event(event: Mapping[str, Any], timezone: str, scale: PollutantScale) -> str:
    """Narrate `event`, a row of `EVENT_SCHEMA`, with times in `timezone`."""
    start, peak, end = (
        _format_time(event[name], timezone) for name in ("start", "peak_time", "end")
    )
    sentences = [
        f"It began on {start} and peaked on {peak}, when {scale.label} averaged "
        f"{event['peak_pm25']:.0f} {scale.unit} across the area."
    ]
    if event["from_direction"] is None:
        sentences.append("Its rise showed no direction of arrival.")
    else:
        sentences.append(
            f"A rise arrived from the {describe_bearing(event['from_direction'])} "
            f"at about {event['speed_kmh']:.0f} km/h."
        )
    if event["local_share"] is not None:
        sentences.append(
            f"About {event['local_share']:.0%} was local, above the regional background."
        )
    if event["coarse_dust"]:
        sentences.append("PM10 shows coarse dust during it.")
    weather = []
    if event["wind_speed"] is not None:
        weather.append(
            f"wind averaged {_format_wind(event['wind_speed'], event['wind_direction'])}"
        )
    if event["humidity"] is not None:
        weather.append(f"humidity averaged {event['humidity']:.0f}%")
    if weather:
        sentences.append(f"The {' and the '.join(weather)}.")
    return " ".join([*sentences, _describe_ending(event, end)])


def describe_type_context(
    number: int, episodes: pl.DataFrame, associations: pl.DataFrame, names: Mapping[int, str]
) -> str:
    """Describe the phases, dust, associations and usual successor of the type `number`.

    `episodes` has `type`, `hours`, `phase`, `coarse_dust` and `next_type`, the next different
    type if it follows at once. `names` maps type numbers to names.
    """
    members = episodes.filter(type=number)
    shares = members.group_by("phase").agg(share=pl.sum("hours") / members["hours"].sum())
    phases = [
        f"{phase} ({share:.0%})"
        for phase, share in shares.sort("share", "phase", descending=True).rows()
        if share >= _MIN_PHASE_SHARE
    ]
    noun = "phases are" if len(phases) > 1 else "phase is"
    sentences = [f"Its usual {noun} {_join_words(phases)}."]
    if (dust_share := members["coarse_dust"].sum() / len(members)) >= _MIN_DUST_SHARE:
        sentences.append(f"{dust_share:.0%} of its episodes carry coarse dust.")
    sentences += _describe_associations(associations.filter("significant", group=f"type={number}"))
    successors = members["next_type"].drop_nulls()
    if len(successors) >= _MIN_TRANSITIONS:
        successor = successors.mode().sort()[0]
        sentences.append(
            f"It is most often followed by type {successor}, {names[successor]} "
            f"({(successors == successor).sum() / len(successors):.0%} of the time)."
        )
    return " ".join(sentences)


def _describe_associations(significant: pl.DataFrame) -> list[str]:
    """Phrase the strongest condition of each quantity, in each direction."""
    strength = pl.col("lift").clip(0.01).log().abs()
    notable = significant.filter(strength.exp() >= _MIN_NOTABLE_LIFT).sort(-strength, "condition")
    sentences, quantities = [], set()
    for comparison, max_count in _MAX_PHRASES.items():
        prefix, phrases = f"{comparison} common ", []
        for condition, lift, description in notable["condition", "lift", "description"].rows():
            quantity = condition.replace("<", "=").replace(">", "=").partition("=")[0]
            if description.startswith(prefix) and quantity not in quantities:
                quantities.add(quantity)
                phrases.append(f"{description.removeprefix(prefix)} ({lift:.1f}×)")
        if phrases:
            sentences.append(f"It is {prefix}{_join_words(phrases[:max_count])}.")
    return sentences


def _describe_ending(event: Mapping[str, Any], end: str) -> str:
    duration = format_count(event["hours"], "hour")
    if event["ending"] == "unknown":
        return f"It had not cleared when the record stopped on {end}, after {duration}."
    changes = []
    if "wind" in event["ending"]:
        wind = _format_wind(event["end_wind_speed"], event["end_wind_direction"])
        changes.append(f"the wind rose to {wind}")
    if "rain" in event["ending"]:
        changes.append(f"{event['end_precipitation']:.0f} mm of rain fell")
    weather = f", as {' and '.join(changes)}" if changes else ""
    return f"It ended on {end}, after {duration}{weather}."


def _format_wind(speed: float, direction: float | None) -> str:
    return f"{speed:.1f} m/s" + (
        "" if direction is None else f" from the {describe_bearing(direction)}"
    )


def _format_time(time: int, timezone: str) -> str:
    local = datetime.fromtimestamp(time, ZoneInfo(timezone))
    return f"{local.day} {local:%B %Y at %H:%M}"


def _join_words(words: list[str]) -> str:
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else words[0]
