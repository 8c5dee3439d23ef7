// Axes and labels shared by the charts.

import { createSvg } from "hazecut/dom.js";
import { getLocale } from "hazecut/i18n.js";

// A hidden or captured window can report a width of 1 px.
export const MIN_CHART_WIDTH = 200;

export const getChartWidth = (maxWidth) =>
  Math.max(MIN_CHART_WIDTH, Math.min(maxWidth, innerWidth - 32));

/** Lists the labels of the `cycle` "hour", "weekday" (from Monday) or "month". */
export function listCycleLabels(cycle) {
  const listLabels = (length, getLabel) => Array.from({ length }, (_, index) => getLabel(index));
  if (cycle === "hour") return listLabels(24, (hour) => `${String(hour).padStart(2, "0")}:00`);
  const { format } = new Intl.DateTimeFormat(getLocale(), { timeZone: "UTC", [cycle]: "short" });
  // 2024 began on a Monday.
  return cycle === "weekday"
    ? listLabels(7, (index) => format(Date.UTC(2024, 0, 1 + index)))
    : listLabels(12, (index) => format(Date.UTC(2024, index)));
}

/** Returns a round number >= `maxValue` whose half is also round. */
export function computeAxisMaximum(maxValue) {
  const minimum = Math.max(maxValue, 20);
  const unit = 10 ** Math.floor(Math.log10(minimum) - 1);
  const candidates = [12, 16, 20, 24, 30, 40, 50, 60, 80, 100].map((step) => step * unit);
  return candidates.find((maximum) => maximum >= minimum);
}

export function renderValueAxis(maximum, toY, left, right) {
  return [0, maximum / 2, maximum].map((value) => [
    createSvg("path", { class: "gridline", d: `M${left} ${toY(value)}H${right}` }),
    createSvg("text", { x: left - 6, y: toY(value) + 4, "text-anchor": "end" }, value),
  ]);
}

/** `ticks` are [x, label]. A label that would overflow `right` is omitted. */
export function renderDateAxis(ticks, y, right) {
  return ticks.map(([x, label]) => [
    createSvg("path", { class: "tick", d: `M${x} ${y}v14` }),
    x + 7 * label.length < right && createSvg("text", { x: x + 4, y: y + 14 }, label),
  ]);
}
