// The panel of the sensor that the route selects: its current value, history and flags.

import { buildFillStyle, getPm25Color } from "hazecut/colors.js";
import { createHtml, createIconButton, createNote, replaceChildren } from "hazecut/dom.js";
import { describeFlag, isValueValid } from "hazecut/flags.js";
import { formatConcentration, formatDuration, formatInteger } from "hazecut/formatting.js";
import { readSensorHistory } from "hazecut/history.js";
import { renderHistoryChart } from "hazecut/historychart.js";
import { translate } from "hazecut/i18n.js";
import { getRoute, updateRoute } from "hazecut/route.js";
import { isLive } from "hazecut/source.js";
import { DAY, HOUR } from "hazecut/time.js";

const PERIOD_SECONDS = { ...(isLive && { hour: HOUR }), day: DAY, week: 7 * DAY, year: 365 * DAY };
const MAX_READING_GAP_SECONDS = 20 * 60;
const CLOSE_ICON =
  "M3.4 2L8 6.6 12.6 2 14 3.4 9.4 8l4.6 4.6-1.4 1.4L8 9.4 3.4 14 2 12.6 6.6 8 2 3.4z";

const listPeriodLabels = () => ({
  hour: translate("Hour"),
  day: translate("Day"),
  week: translate("Week"),
  year: translate("Year"),
});

function renderFlag(flag, detail) {
  const { name, explanation } = describeFlag(flag);
  const title = createHtml(
    "strong",
    {},
    detail ? `✕ ${translate("{flag} ({length})", { flag: name, length: detail })}` : name,
  );
  return createHtml("p", { class: "note flag" }, title, " ", explanation);
}

function renderCurrentValue(reading) {
  if (!reading) return createNote(translate("No current reading."));
  const { pm25, raw_pm25, calibrated, role, flag } = reading;
  const style = isValueValid(flag) && buildFillStyle(getPm25Color(pm25));
  const kind = calibrated
    ? translate("calibrated; raw {value}", { value: formatInteger(raw_pm25) })
    : translate("not calibrated");
  return [
    createHtml(
      "p",
      {},
      createHtml(
        "span",
        { class: "badge", style },
        `${translate("Now")} ${formatConcentration(pm25)}`,
      ),
      " ",
      role === "reference" ? translate("reference monitor") : kind,
    ),
    flag && renderFlag(flag),
  ];
}

function renderHistory(rows, start, end, maxGapSeconds) {
  if (rows.length === 0) return createNote(translate("There are no values in this period."));
  const isCalibrated = rows.some(({ calibrated }) => calibrated);
  const flaggedRows = Map.groupBy(
    rows.filter(({ flag }) => flag),
    ({ flag }) => flag,
  );
  const renderKey = (className, text) =>
    createHtml("span", {}, createHtml("i", { class: className }), text);
  return [
    renderHistoryChart(rows, start, end, maxGapSeconds),
    createHtml(
      "p",
      { class: "marker-legend" },
      isCalibrated
        ? [renderKey("calibrated", translate("calibrated")), renderKey("raw", translate("raw"))]
        : renderKey("calibrated", translate("as measured")),
    ),
    [...flaggedRows].map(([flag, { length }]) => renderFlag(flag, formatDuration(length * HOUR))),
    flaggedRows.size > 0 && createNote(translate("Flagged hours are left out of the map.")),
  ];
}

export function createSensorPanel(state, onClose) {
  const [title, currentValue, history] = [createHtml("h2"), createHtml("div"), createHtml("div")];
  const periodButtons = Object.keys(PERIOD_SECONDS).map((period) =>
    createHtml(
      "button",
      { value: period, click: () => updateRoute({ parameters: { period } }) },
      listPeriodLabels()[period],
    ),
  );
  const element = createHtml(
    "aside",
    {
      class: "sensor-panel",
      hidden: true,
      "aria-label": translate("Sensor"),
      keydown: ({ key }) => key === "Escape" && onClose(),
    },
    createHtml(
      "div",
      { class: "panel-title" },
      title,
      createIconButton(translate("Close"), CLOSE_ICON, onClose),
    ),
    currentValue,
    createHtml(
      "div",
      { class: "periods", role: "group", "aria-label": translate("Period of the history") },
      periodButtons,
    ),
    history,
  );
  let [shownSelection, loadedKey] = [];

  /** A hub shows the period up to now. A report shows the one that holds `time`, within its own. */
  function computeEnd(period, time) {
    const { now, first, end } = state.status;
    if (!isLive) return Math.min(end, Math.max(time + HOUR, first + PERIOD_SECONDS[period]));
    const step = period === "hour" ? 60 : HOUR;
    return Math.floor(now / step) * step + (period === "hour" ? step : 0);
  }

  async function loadHistory(sensor, period, end) {
    const key = JSON.stringify([
      sensor,
      period,
      end,
      state.status.revision,
      state.status.end,
      state.site.timezone,
    ]);
    if (key === loadedKey) return;
    loadedKey = key;
    if (shownSelection !== `${period} ${sensor}`)
      replaceChildren(history, createNote(translate("Loading…")));
    shownSelection = `${period} ${sensor}`;
    const start = end - PERIOD_SECONDS[period];
    const [resource, maxGapSeconds] =
      period === "hour" ? ["readings", MAX_READING_GAP_SECONDS] : ["hours", HOUR];
    const content = await readSensorHistory(sensor, resource, start, end).then(
      (rows) => renderHistory(rows, start, end, maxGapSeconds),
      (error) => {
        if (key === loadedKey) shownSelection = null;
        return createNote(error.message);
      },
    );
    if (key !== loadedKey) return;
    if (shownSelection === null) loadedKey = null; // Retried on the next render.
    replaceChildren(history, content);
  }

  /** `time` is the hour that the player displays. */
  function renderSelection(time) {
    const { sensor, period: requestedPeriod } = getRoute().parameters;
    element.hidden = !sensor;
    if (!sensor) return;
    const period = Object.hasOwn(PERIOD_SECONDS, requestedPeriod) ? requestedPeriod : "day";
    const name = state.site.locations.find((location) => location.sensor === sensor)?.name;
    replaceChildren(title, name || sensor, Boolean(name) && createHtml("small", {}, ` ${sensor}`));
    const reading = state.conditions?.sensors.find((candidate) => candidate.sensor === sensor);
    replaceChildren(currentValue, isLive && renderCurrentValue(reading));
    for (const button of periodButtons) button.ariaPressed = button.value === period;
    loadHistory(sensor, period, computeEnd(period, time));
  }

  return { element, renderSelection };
}
