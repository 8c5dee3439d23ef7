"""Build Grafana panel JSON. A `query` is InfluxQL, and a `field_config` styles its columns."""

from collections.abc import Mapping
from typing import Any

from hazecut_view.palette import PM25_RAMP

Json = dict[str, Any]

DATASOURCE = {"type": "influxdb", "uid": "hazecut"}
PM25_FORMAT = {"unit": "conμgm3", "decimals": 0}  # Grafana spells this unit with a Greek mu.
RELATIVE_TIME_FORMAT = {"unit": "dateTimeFromNow"}
DATE_FORMAT: Json = {"unit": "dateTimeAsIso"}

_LABEL_COLOR = "#1a1a1a"
_MARKER_RADIUS = 9  # Pixels.
_MAX_FIT_ZOOM = 16


def build_target(query: str, result_format: str) -> Json:
    return {"refId": "A", "datasource": DATASOURCE, "query": query, "rawQuery": True} | {
        "resultFormat": result_format
    }


def build_thresholds(*stops: tuple[int | None, str]) -> Json:
    steps = [{"value": value, "color": color} for value, color in stops]
    return {"color": {"mode": "thresholds"}, "thresholds": {"mode": "absolute", "steps": steps}}


def build_pm25_thresholds() -> Json:
    """Return a field config that colors PM2.5 as the page does."""
    return PM25_FORMAT | build_thresholds(*((value or None, color) for value, color in PM25_RAMP))


def build_stat_panel(query: str, column: str, field_config: Json) -> Json:
    options = {
        "reduceOptions": {"calcs": ["lastNotNull"], "fields": f"/^{column}$/"},
        "colorMode": "background_solid" if "thresholds" in field_config else "none",
        "graphMode": "none",
    }
    return _build_panel(
        "stat", build_target(query, "table"), options, field_config | {"noValue": "No data"}
    )


def build_series_panel(query: str, field_config: Json) -> Json:
    line_style = {"spanNulls": False, "lineInterpolation": "stepAfter", "fillOpacity": 10}
    target = build_target(query, "time_series") | {"alias": "$col"}
    return _build_panel("timeseries", target, {}, field_config | {"min": 0, "custom": line_style})


def build_band_panel(query: str, lower_column: str, upper_column: str) -> Json:
    """Draw PM2.5 series, and shade the band from `lower_column` to `upper_column`."""
    panel = build_series_panel(query, PM25_FORMAT)
    panel["fieldConfig"]["defaults"]["custom"]["fillOpacity"] = 0
    edge = {"custom.lineWidth": 0, "color": {"mode": "fixed", "fixedColor": "blue"}}
    fill = {"custom.fillBelowTo": lower_column, "custom.fillOpacity": 25}
    return _add_overrides(panel, {lower_column: edge, upper_column: edge | fill})


def build_state_panel(query: str, states: Mapping[str, tuple[str, str]]) -> Json:
    """`states` maps values to their text and color. A palette would color by series instead."""
    target = build_target(query, "time_series") | {"alias": "$col"}
    options = {value: {"text": text, "color": color} for value, (text, color) in states.items()}
    field_config = {
        "color": {"mode": "fixed", "fixedColor": "gray"},
        "mappings": [{"type": "value", "options": options}],
        "custom": {"spanNulls": False},
    }
    return _build_panel(
        "state-timeline", target, {"mergeValues": True, "showValue": "auto"}, field_config
    )


def build_pie_panel(query: str, column: str) -> Json:
    options = {
        "reduceOptions": {"calcs": [], "values": True, "fields": f"/^{column}$/"},
        "legend": {"showLegend": True, "displayMode": "table", "placement": "right"}
        | {"values": ["percent"]},
    }
    return _build_panel("piechart", build_target(query, "table"), options, {})


def build_map_panel(query: str, column: str, shape: str, field_config: Json) -> Json:
    """A label takes its marker's color, so a dark layer underneath draws labels and outlines."""
    symbol = {"opacity": 1, "symbol": {"mode": "fixed", "fixed": f"img/icons/marker/{shape}.svg"}}
    label_style = {
        "color": {"fixed": _LABEL_COLOR},
        "size": {"fixed": _MARKER_RADIUS + 1},
        "text": {"mode": "field", "field": column},
        "textConfig": {"fontSize": 12, "offsetY": _MARKER_RADIUS + 9},
    }
    marker_style = {"color": {"field": column}, "size": {"fixed": _MARKER_RADIUS}}
    layers = [
        {
            "type": "markers",
            "name": name,
            "location": {"mode": "coords", "latitude": "lat", "longitude": "lon"},
            "config": {"style": style | symbol, "showLegend": name == column},
            "tooltip": name == column,
        }
        for name, style in (("Labels", label_style), (column, marker_style))
    ]
    options = {
        # "fit" zooms in no further than `zoom`, whose default shows the whole world.
        "view": {"id": "fit", "allLayers": True, "padding": 10, "zoom": _MAX_FIT_ZOOM},
        # The default base is watermarked, and so dark that the worst colors vanish.
        "basemap": {"type": "osm-standard", "name": "Base", "config": {}},
        "layers": layers,
    }
    # With a unit, the labels of adjacent cells would overlap.
    defaults = {key: value for key, value in field_config.items() if key != "unit"}
    panel = _build_panel("geomap", build_target(query, "table"), options, defaults)
    return _add_overrides(panel, {"lat": {"decimals": 3}, "lon": {"decimals": 3}})


def build_table_panel(query: str, sort_column: str, columns: dict[str, Json]) -> Json:
    """Sort descending by `sort_column`. `columns` maps column names to field configs."""
    options = {"sortBy": [{"displayName": sort_column, "desc": True}]}
    return _add_overrides(_build_panel("table", build_target(query, "table"), options, {}), columns)


def _add_overrides(panel: Json, columns: Mapping[str, Json]) -> Json:
    panel["fieldConfig"]["overrides"] = [
        {
            "matcher": {"id": "byName", "options": name},
            "properties": [{"id": key, "value": value} for key, value in field_config.items()],
        }
        for name, field_config in columns.items()
    ]
    return panel


def add_layout(title: str, description: str, box: tuple[int, int, int, int], panel: Json) -> Json:
    """`box` is x, y, width and height, on a grid of 24 columns."""
    position = dict(zip("xywh", box, strict=True))
    return {"title": title, "description": description, "gridPos": position} | panel


def limit_to_recent(panel: Json, period: str = "3h") -> Json:
    """Limit `panel` to `period`, so it empties when stale. A frame is up to two hours old."""
    return panel | {"timeFrom": period, "hideTimeOverride": True}


def _build_panel(panel_type: str, target: Json, options: Json, field_config: Json) -> Json:
    return {
        "type": panel_type,
        "datasource": DATASOURCE,
        "targets": [target],
        "options": options,
        "fieldConfig": {"defaults": field_config, "overrides": []},
    }
