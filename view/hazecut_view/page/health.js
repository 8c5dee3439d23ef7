// The health view: node states on a hub, per-sensor statistics in a report.

import {
  createHtml,
  createNote,
  createSection,
  createTable,
  defineNumberColumn,
  defineTextColumn,
} from "hazecut/dom.js";
import { describeFlag } from "hazecut/flags.js";
import {
  formatDecimal,
  formatDuration,
  formatInteger,
  formatPercent,
  formatSensorCount,
} from "hazecut/formatting.js";
import { translate } from "hazecut/i18n.js";
import { buildLink } from "hazecut/route.js";
import { readDocument } from "hazecut/source.js";
import { HOUR, formatDateTime, parseTime } from "hazecut/time.js";

const describeClock = (clock) =>
  ({ ntp: "NTP", hub: translate("from the hub"), unset: translate("not set") })[clock] ?? clock;

function renderSensorLink({ locations }, sensor) {
  const location = locations.find((candidate) => candidate.sensor === sensor);
  const href = location && buildLink({ parameters: { sensor } });
  return createHtml(
    "a",
    { class: "name-cell", href },
    sensor,
    Boolean(location?.name) && ` (${location.name})`,
  );
}

function formatNodesHeading(nodes) {
  const count = nodes.filter((node) => node.needs_attention).length;
  if (count === 0) return translate("No node needs attention");
  return translate("Nodes that need attention: {count} of {total}", { count, total: nodes.length });
}

function renderNodeTable(nodes, { site, status, conditions }) {
  if (nodes.length === 0) return createHtml("p", {}, translate("This site has no nodes yet."));
  const sensors = new Map(conditions?.sensors.map((sensor) => [sensor.sensor, sensor]));
  const formatAge = (seconds) =>
    seconds < 60 ? translate("just now") : translate("{age} ago", { age: formatDuration(seconds) });
  const formatLastReading = ({ node, last_reading }) => {
    const time = Math.max(last_reading ?? 0, parseTime(sensors.get(node)?.time) || 0);
    return time ? formatAge(status.now - time) : translate("never");
  };
  const formatFlag = ({ node, flag }) =>
    describeFlag(sensors.has(node) ? sensors.get(node).flag : flag).name;
  const renderState = ({ state, needs_attention }) =>
    createHtml("span", { class: needs_attention ? "problem" : "healthy" }, translate(state));
  return createSection(
    formatNodesHeading(nodes),
    createNote(translate("The worst come first. PM2.5 is shown while a reading is fresh.")),
    createTable(nodes, [
      [translate("Node"), ({ node }) => renderSensorLink(site, node)],
      [translate("State"), renderState],
      defineNumberColumn("PM2.5, µg/m³", ({ node }) => formatInteger(sensors.get(node)?.pm25)),
      [translate("Flag"), formatFlag],
      [translate("Last reading"), formatLastReading],
      defineTextColumn(translate("Note"), (node) => node.note),
      defineNumberColumn(translate("Backlog"), (node) => formatInteger(node.backlog)),
      defineNumberColumn(translate("Sensor errors"), (node) => formatInteger(node.sensor_errors)),
      [translate("Clock"), (node) => describeClock(node.clock)],
      [translate("Version"), (node) => node.version],
    ]),
  );
}

export async function renderNodesView(state) {
  if (!state.conditions)
    return createHtml("p", {}, translate("The state of the nodes is not known at present."));
  const { nodes, problems } = await readDocument("nodes");
  return [
    problems.map((problem) => createHtml("p", { class: "hub-problem" }, problem)),
    renderNodeTable(nodes, state),
  ];
}

export async function renderSensorsView({ site, status }) {
  const sensors = await readDocument("sensors");
  const hourCount = (status.end - status.first) / HOUR;
  const formatFlagCounts = ({ flag_counts }) =>
    Object.entries(flag_counts)
      .map(([flag, flagCount]) => `${describeFlag(flag).name}: ${formatInteger(flagCount)}`)
      .join(", ");
  const renderUsedShare = ({ used_hours }) => [
    createHtml("meter", { value: used_hours / hourCount, "aria-hidden": "true" }),
    formatPercent(used_hours / hourCount),
  ];
  const values = {
    sensors: formatSensorCount(sensors.length),
    length: formatDuration(hourCount * HOUR),
  };
  return createSection(
    translate("{sensors} over {length}", values),
    createNote(translate("Those that gave the fewest usable hours come first.")),
    createTable(sensors, [
      [translate("Sensor"), (row) => renderSensorLink(site, row.sensor)],
      [translate("Hours used"), renderUsedShare],
      defineNumberColumn(translate("Mean, µg/m³"), (row) => formatDecimal(row.mean)),
      [
        translate("Last reported"),
        (row) => (row.last_time === null ? translate("never") : formatDateTime(row.last_time)),
      ],
      defineTextColumn(translate("Hours left out"), formatFlagCounts),
    ]),
  );
}
