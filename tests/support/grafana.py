"""Run the dashboards' queries as Grafana does: by GET, with template variables substituted."""

import json
import re
from urllib.parse import urlencode
from urllib.request import urlopen

from hazecut_core.model.time import DAY, HOUR
from hazecut_view.grafana.provisioning import build_provisioning_files

FILES = {path: json.loads(text) for path, text in build_provisioning_files().items()}
DASHBOARDS = [content for path, content in FILES.items() if path.endswith(".json")]
PANELS = {panel["title"]: panel for dashboard in DASHBOARDS for panel in dashboard["panels"]}
VARIABLES = {
    variable["name"]: variable["query"]
    for dashboard in DASHBOARDS
    for variable in dashboard["templating"]["list"]
}
BOUNDARIES = FILES["dashboards/now.json"]["annotations"]["list"][0]["target"]
RULES = {
    rule["title"]: rule
    for rule in FILES["provisioning/alerting/hazecut.yaml"]["groups"][0]["rules"]
}


class GrafanaClient:
    def __init__(self, store_url, site, now, period=30 * DAY):
        self.address, _, self.database = store_url.rpartition("/")
        self.now, self.period = now, period
        self.lookahead = 0
        self.values = {}
        self.select_variable("site", site)
        self.values["$slot"] = "".join(row["last"] for row in self.run_query(VARIABLES["slot"]))

    def select_variable(self, name, value):
        self.values[f"${{{name}:regex}}"] = re.sub(r"[\\^$*+?.()|[\]{}/]", r"\\\g<0>", value)

    def run_query(self, query, period=None):
        start, end = self.now - (period or self.period), self.now + self.lookahead
        values = {"$timeFilter": f"time >= {start:.0f}s and time <= {end:.0f}s"} | self.values
        for name, value in values.items():
            query = query.replace(name, value)
        parameters = urlencode({"db": self.database, "q": query, "epoch": "s"})
        with urlopen(f"{self.address}/query?{parameters}") as response:
            [result] = json.load(response)["results"]
        assert "error" not in result, (query, result)
        return [
            series.get("tags", {}) | dict(zip(series["columns"], row, strict=True))
            for series in result.get("series", [])
            for row in series["values"]
        ]

    def query_panel(self, title):
        panel = PANELS[title]
        period = None
        if text := panel.get("timeFrom"):
            period = int(text[:-1]) * {"m": 60, "h": HOUR}[text[-1]]
        return [row for each in panel["targets"] for row in self.run_query(each["query"], period)]

    def evaluate_rule(self, title):
        """Map each site in the query result to whether the rule `title` fires."""
        query_step, _, threshold_step = RULES[title]["data"]
        rows = self.run_query(query_step["model"]["query"], query_step["relativeTimeRange"]["from"])
        evaluator = threshold_step["model"]["conditions"][0]["evaluator"]
        sign = {"gt": 1, "lt": -1}[evaluator["type"]]
        last_values = {row["site"]: list(row.values())[-1] for row in rows}
        return {
            site: sign * (value - evaluator["params"][0]) > 0 for site, value in last_values.items()
        }
