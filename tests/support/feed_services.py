"""A loopback server that answers like Sensor.Community, OpenAQ and Open-Meteo."""

import json
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from hazecut_core.model.time import DAY, HOUR, format_iso

API_KEY = "Key0fTheOperator"


def build_community_record(time, sensor_id, values, model="SDS011", lat=23.97, indoor=0):
    """Sensors 10n to 10n + 9 share a location."""
    return {
        "id": int(time) * 1000 + sensor_id,
        "timestamp": format_iso(time).replace("T", " ").rstrip("Z"),
        "location": {
            "id": sensor_id // 10,
            "latitude": str(lat),
            "longitude": "120.96",
            "exact_location": 0,
            "indoor": indoor,
        },
        "sensor": {"id": sensor_id, "sensor_type": {"name": model}},
        "sensordatavalues": [{"value_type": key, "value": item} for key, item in values.items()],
    }


def build_monitor(sensor_id, last_time, name="Riverside", lat=23.9688):
    return {
        "name": name,
        "isMonitor": True,
        "isMobile": False,
        "provider": {"id": 1, "name": "Provider"},
        "sensors": [
            {"id": sensor_id, "parameter": {"id": 2}},
            {"id": sensor_id + 1000, "parameter": {"id": 3}},
        ],
        "coordinates": {"latitude": lat, "longitude": 120.9679},
        "licenses": [
            {"name": "CC BY 4.0", "attribution": {"name": "Agency", "url": "javascript:"}}
        ],
        "datetimeLast": {"utc": format_iso(last_time)},
    }


def compute_precipitation(stamp):
    """The value that the weather service gives at `stamp`, for the hour before."""
    return stamp // HOUR % 24 / 10


class FeedServices(ThreadingHTTPServer):
    """`failures` holds (status, headers, body) replies, which are served before any other."""

    def __init__(self, clock):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.clock = f"http://127.0.0.1:{self.server_port}", clock
        self.requests, self.failures = [], []
        self.records, self.archive_files, self.monitors = [], {}, []
        self.hours = {}  # By sensor id and hour start: the value, and whether it is flagged.
        self.temperature = 20.0

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def list_queries(self, path):
        return [query for request_path, query, _ in self.requests if request_path == path]

    def build_reply(self, path, query, headers):
        if path.startswith("/airrohr/v1/filter/area="):
            return 200, self.records
        if path in self.archive_files:
            return 200, self.archive_files[path]
        if path in ("/v1/forecast", "/v1/archive"):
            return 200, self._build_weather(query)
        if not path.startswith("/v3/"):
            return 404, b"<html>"
        if headers.get("X-API-Key") != API_KEY:
            return 401, {"detail": "Invalid credentials"}
        results = self.monitors if path == "/v3/locations" else self._list_hours(path, query)
        limit, page = min(int(query.get("limit", 100)), 1000), int(query.get("page", 1))
        return 200, {"meta": {"found": ">1000"}, "results": results[(page - 1) * limit :][:limit]}

    def _list_hours(self, path, query):
        start, end = _parse_time(query["datetime_from"]), _parse_time(query["datetime_to"])
        return [
            {
                "value": value,
                "flagInfo": {"hasFlags": is_flagged},
                "period": {
                    "datetimeFrom": {"utc": format_iso(hour)},
                    "datetimeTo": {"utc": format_iso(hour + HOUR)},
                },
            }
            for hour, (value, is_flagged) in sorted(self.hours[int(path.split("/")[3])].items())
            if start < hour + HOUR <= end
        ]

    def _build_weather(self, query):
        if "start_date" in query:
            start, end = _parse_time(query["start_date"]), _parse_time(query["end_date"]) + DAY
        else:
            today = int(self.clock() // DAY) * DAY
            start = today - int(query["past_days"]) * DAY
            end = today + int(query["forecast_days"]) * DAY
        times = range(start, end, HOUR)
        is_unix = query.get("timeformat") == "unixtime"
        constants = {
            "wind_speed_10m": 2.0 if query.get("wind_speed_unit") == "ms" else 7.2,
            "wind_direction_10m": 281,
            "boundary_layer_height": None,
            "temperature_2m": self.temperature,
            "relative_humidity_2m": 63,
            "surface_pressure": 964.2,
        }
        hourly = {name: [value] * len(times) for name, value in constants.items()}
        hourly["precipitation"] = list(map(compute_precipitation, times))
        hourly["time"] = [time if is_unix else format_iso(time)[:16] for time in times]
        return {"hourly": hourly}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, parts = self.server, urlsplit(self.path)
        request = parts.path, dict(parse_qsl(parts.query)), self.headers
        server.requests.append(request)
        if server.failures:
            status, headers, body = server.failures.pop(0)
        else:
            (status, body), headers = server.build_reply(*request), {}
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


def _parse_time(text):
    return int(datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp())
