// The map and table of station clusters.

import { getGroupColor, getTextColor } from "hazecut/colors.js";
import {
  createHtml,
  createNote,
  createSection,
  createSvg,
  createSwatch,
  createTable,
  defineNumberColumn,
} from "hazecut/dom.js";
import { formatPercent } from "hazecut/formatting.js";
import { translateGenerated } from "hazecut/generated.js";
import { translate } from "hazecut/i18n.js";
import { computeMarkerRadius, filterLocations, renderOverlay } from "hazecut/map.js";

const POLLUTANT_LABELS = {
  ...{ pm1: "PM1", pm25: "PM2.5", pm10: "PM10" },
  ...{ no2: "NO₂", o3: "O₃", so2: "SO₂", co: "CO" },
};

function renderClusterMap(site, rows) {
  const clusters = new Map(rows.map((row) => [row.station, row.cluster]));
  const locations = filterLocations(site, Infinity).filter((location) =>
    clusters.has(location.sensor),
  );
  const radius = 1.7 * computeMarkerRadius(locations.length);
  const markers = locations.map(({ sensor, x, y }) => {
    const color = getGroupColor(clusters.get(sensor));
    return createSvg(
      "g",
      { class: "station", transform: `translate(${x} ${y}) scale(${radius / 10})` },
      createSvg("title", {}, sensor),
      createSvg("circle", { r: 10, fill: color }),
      createSvg("text", { y: 4.5, fill: getTextColor(color) }, clusters.get(sensor)),
    );
  });
  return createHtml(
    "div",
    { class: "map" },
    renderOverlay(site, translate("Map of the station clusters"), markers),
  );
}

export function renderStationSection(site, { rows, pollutants, excluded }) {
  return createSection(
    translate("Stations that behave alike"),
    createNote(
      translate(
        "In every column 1 is the cleanest. MV-MTC is a station's most frequent level among the pollutants, and the cluster is a tighter grouping on all of them at once.",
      ),
    ),
    createHtml(
      "div",
      { class: "stations" },
      renderClusterMap(site, rows),
      createTable(
        rows.toSorted((first, second) => second.cluster - first.cluster),
        [
          [translate("Station"), (row) => row.station],
          [translate("Cluster"), (row) => [createSwatch(getGroupColor(row.cluster)), row.cluster]],
          defineNumberColumn("MV-MTC", (row) => row.mvmtc),
          defineNumberColumn(translate("Agreement"), (row) => formatPercent(row.agreement)),
          ...pollutants.map((name) =>
            defineNumberColumn(POLLUTANT_LABELS[name] ?? name, (row) => row[name]),
          ),
        ],
      ),
    ),
    Object.entries(excluded).map(([station, reason]) =>
      createNote(
        translate("Left out: {station} ({reason}).", {
          station,
          reason: translateGenerated(reason),
        }),
      ),
    ),
  );
}
