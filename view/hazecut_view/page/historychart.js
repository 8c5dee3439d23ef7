// The chart of one sensor's history: raw and calibrated lines, and flagged values.

import { computeAxisMaximum, renderDateAxis, renderValueAxis } from "hazecut/chart.js";
import { createHtml, createSvg } from "hazecut/dom.js";
import { describeFlag } from "hazecut/flags.js";
import { formatDecimal } from "hazecut/formatting.js";
import { translate } from "hazecut/i18n.js";
import {
  DAY,
  HOUR,
  computeDayTicks,
  formatClockTime,
  formatDateTime,
  getDayStart,
  getLocalDay,
} from "hazecut/time.js";

const [WIDTH, HEIGHT] = [380, 160];
const [LEFT, TOP, BASE] = [38, 8, 138];
const MAX_TICKS = 4;

function computeTicks(start, end) {
  if (end - start > DAY) {
    const ticks = computeDayTicks(getLocalDay(start) + 1, getLocalDay(end - 1), MAX_TICKS);
    return ticks.map(([day, label]) => [getDayStart(day), label]);
  }
  const step = (end - start) / MAX_TICKS;
  const first = Math.ceil(start / Math.min(step, HOUR)) * Math.min(step, HOUR);
  const times = Array.from({ length: MAX_TICKS }, (_, index) => first + index * step);
  return times.map((time) => [time, formatClockTime(time)]);
}

function describeRow({ time, pm25, value, flag }) {
  const values = {
    time: formatDateTime(time),
    value: formatDecimal(value),
    raw: formatDecimal(pm25),
  };
  const text = translate("{time}: {value} µg/m³, raw {raw}", values);
  return flag ? `${text} (${describeFlag(flag).name})` : text;
}

/** `rows` is not empty. A line breaks where two rows are over `maxGapSeconds` apart. */
export function renderHistoryChart(rows, start, end, maxGapSeconds) {
  const maximum = computeAxisMaximum(
    Math.max(...rows.map(({ pm25, value }) => Math.max(pm25 ?? 0, value ?? 0))),
  );
  const toX = (time) => LEFT + ((time - start) / (end - start)) * (WIDTH - LEFT);
  const toY = (value) => BASE - (value / maximum) * (BASE - TOP);
  const formatPoint = (time, value) => `${toX(time).toFixed(1)} ${toY(value).toFixed(1)}`;
  const buildLine = (field) =>
    rows
      .filter((row) => row[field] != null)
      .map((row, index, points) => {
        const point = formatPoint(row.time, row[field]);
        return row.time - points[index - 1]?.time <= maxGapSeconds ? `L${point}` : `M${point}h0`;
      })
      .join("");
  const flaggedPath = rows
    .filter(({ flag }) => flag)
    .map(({ time, pm25, value }) => `M${formatPoint(time, value ?? pm25 ?? 0)}m-3-3l6 6m0-6l-6 6`)
    .join("");

  const [cursor, readout] = [
    createSvg("path", { class: "tick" }),
    createHtml("p", { class: "note row" }),
  ];
  function selectRow(index) {
    slider.value = index;
    slider.ariaValueText = readout.textContent = describeRow(rows[index]);
    cursor.setAttribute("d", `M${toX(rows[index].time)} ${TOP}V${BASE}`);
  }
  function handlePointer({ clientX }) {
    const box = chart.getBoundingClientRect();
    const x = ((clientX - box.left) / box.width) * WIDTH;
    selectRow(
      Math.max(
        0,
        rows.findLastIndex(({ time }) => toX(time) <= x + 0.5),
      ),
    );
  }
  // The slider gives keyboards and screen readers what the pointer reads off the chart.
  const slider = createHtml("input", {
    type: "range",
    max: rows.length - 1,
    "aria-label": translate("Value in the sensor's history"),
    input: () => selectRow(slider.valueAsNumber),
    keydown: (event) => event.key !== "Escape" && event.stopPropagation(),
  });
  const chart = createSvg(
    "svg",
    {
      class: "chart",
      viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
      "aria-hidden": "true",
      pointermove: handlePointer,
      pointerdown: handlePointer,
    },
    renderValueAxis(maximum, toY, LEFT, WIDTH),
    renderDateAxis(
      computeTicks(start, end).map(([time, label]) => [toX(time), label]),
      BASE + 2,
      WIDTH,
    ),
    cursor,
    createSvg("path", { class: "raw", d: buildLine("pm25") }),
    createSvg("path", { class: "calibrated", d: buildLine("value") }),
    createSvg("path", { class: "flagged", d: flaggedPath }),
  );
  selectRow(rows.length - 1);
  return createHtml(
    "div",
    { class: rows.length > 1000 ? "history dense" : "history" },
    chart,
    slider,
    readout,
  );
}
