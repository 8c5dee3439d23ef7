"""The Episodes dashboard: the nightly run's types, phases, events and station clusters."""

from hazecut_core.model.explanation import PHASES, Phase
from hazecut_view.grafana import panels
from hazecut_view.grafana.dashboards.base import (
    EPISODE_COLUMNS,
    EPISODE_FIELD_CONFIGS,
    HOURLY_GROUPING,
    RUN_FILTER,
    SITE_FILTER,
    build_dashboard,
)
from hazecut_view.grafana.panels import (
    DATE_FORMAT,
    Json,
    add_layout,
)

_TYPE_COLORS = (
    "#4e79a7",
    "#f28e2b",
    "#59a14f",
    "#e15759",
    "#b07aa1",
    "#76b7b2",
    "#edc948",
    "#9c755f",
    "#ff9da7",
)
_MAX_COLORED_TYPE = 36  # A retired type's number is not used again, so numbers exceed the count.
_TYPE_STATES = {
    str(number): (f"Type {number}", _TYPE_COLORS[(number - 1) % len(_TYPE_COLORS)])
    for number in range(1, _MAX_COLORED_TYPE + 1)
}
_PHASE_COLORS: dict[Phase, str] = {
    "clean": "#59a14f",
    "accumulation": "#f28e2b",
    "transport": "#b07aa1",
    "stagnation": "#e15759",
    "dispersion": "#4e79a7",
    "diminishing": "#76b7b2",
}


def build_episodes_dashboard() -> Json:
    timeline = (
        f'SELECT last("number") AS "Type" FROM "typed_hour" '
        f"WHERE {RUN_FILTER} AND {HOURLY_GROUPING}"
    )
    phases = (
        'SELECT last("phase") AS "Phase" FROM "typed_hour" '
        f"WHERE {RUN_FILTER} AND {HOURLY_GROUPING}"
    )
    phase_states = {str(phase): (phase.capitalize(), _PHASE_COLORS[phase]) for phase in PHASES}
    types = (
        'SELECT "label" AS "Name", "hours" AS "Hours", "description" AS "Description" '
        f'FROM "episode_type" WHERE {RUN_FILTER} GROUP BY "type"'
    )
    events = (
        f'SELECT "end" * 1000 AS "Until", {EPISODE_COLUMNS}, "excess" AS "Excess", '
        f'"description" AS "Description" FROM "event" WHERE {RUN_FILTER} AND $timeFilter'
    )
    event_field_configs = EPISODE_FIELD_CONFIGS | {"Until": DATE_FORMAT, "Excess": {"decimals": 0}}
    episodes = (
        f'SELECT "label" AS "Type", {EPISODE_COLUMNS} '
        f'FROM "typed_episode" WHERE {RUN_FILTER} AND $timeFilter'
    )
    hours = (
        'SELECT count("number") AS "Hours", last("label") AS "Type" '
        f'FROM "typed_hour" WHERE {RUN_FILTER} AND $timeFilter GROUP BY "type"'
    )
    stations = (
        f'SELECT "cluster", "lat", "lon" FROM "station" WHERE {RUN_FILTER} GROUP BY "station"'
    )
    clusters = {"color": {"mode": "continuous-BlYlRd"}}
    return build_dashboard(
        "Episodes",
        "30d",
        add_layout(
            "Timeline",
            "Up to the last nightly run. The Types table has the names.",
            (0, 0, 24, 5),
            panels.build_state_panel(timeline, _TYPE_STATES),
        ),
        add_layout(
            "Phases",
            "Up to the last nightly run.",
            (0, 5, 24, 5),
            panels.build_state_panel(phases, phase_states),
        ),
        add_layout(
            "Types",
            "The types of the timeline.",
            (0, 10, 24, 7),
            panels.build_table_panel(types, "Hours", {"Time": {"custom.hidden": True}}),
        ),
        add_layout(
            "Events",
            "Those that began in the period, worst first. Excess is µg/m³·h above unhealthy.",
            (0, 17, 24, 8),
            panels.build_table_panel(events, "Excess", event_field_configs),
        ),
        add_layout(
            "Episodes",
            "Those that began in the period.",
            (0, 25, 12, 19),
            panels.build_table_panel(episodes, "Time", EPISODE_FIELD_CONFIGS),
        ),
        add_layout(
            "Share of each type",
            "By hours.",
            (12, 25, 12, 7),
            panels.build_pie_panel(hours, "Hours"),
        ),
        add_layout(
            "Station clusters",
            "Cluster 1 is the cleanest.",
            (12, 32, 12, 12),
            panels.build_map_panel(stations, "cluster", "circle", clusters),
        ),
        slot=f'SELECT last("current") FROM "batch_run" WHERE {SITE_FILTER}',
    )
