// The summary's chart of daily values against the guideline and the limit.

import {
  computeAxisMaximum,
  getChartWidth,
  renderDateAxis,
  renderValueAxis,
} from "hazecut/chart.js";
import { getPm25Color } from "hazecut/colors.js";
import { createHtml, createSvg } from "hazecut/dom.js";
import { formatDecimal } from "hazecut/formatting.js";
import { translate, translatePlural } from "hazecut/i18n.js";
import { computeDayTicks, formatDay } from "hazecut/time.js";

const PRINT_WIDTH = 900;
const [LEFT, BASE] = [40, 170];

function describeDay({ day, mean, hours }) {
  const values = { day: formatDay(day), mean: formatDecimal(mean) };
  if (!hours) return translate("{day}: no data", values);
  return translatePlural(
    "{day}: {mean} µg/m³ over {count} hour",
    "{day}: {mean} µg/m³ over {count} hours",
    hours,
    values,
  );
}

function renderChart(days, [guideline, limit], label, width, isForPrint) {
  const values = [guideline.value, limit.value, ...days.map((day) => day.mean ?? 0)];
  const maximum = computeAxisMaximum(Math.max(...values));
  const step = (width - LEFT) / days.length;
  const toX = (day) => LEFT + (day - days[0].day) * step;
  const toY = (value) => BASE - (value / maximum) * (BASE - 10);
  const renderBar = (row) => {
    const y = toY(row.mean ?? maximum);
    return createSvg(
      "rect",
      {
        ...{ x: toX(row.day), y, width: step > 5 ? step * 0.85 : step, height: BASE - y },
        fill: row.rank === null ? "url(#gap)" : getPm25Color(row.mean),
        class: row.hours > 0 && step > 5 && "bar",
      },
      !isForPrint && createSvg("title", {}, describeDay(row)),
    );
  };
  const ticks = computeDayTicks(days[0].day, days.at(-1).day, Math.floor(width / 80));
  return createSvg(
    "svg",
    {
      class: `chart ${isForPrint ? "print-only" : "screen-only"}`,
      ...{ viewBox: `0 0 ${width} 190`, role: "img", "aria-label": label },
    },
    renderValueAxis(maximum, toY, LEFT, width),
    createSvg("g", { class: "ramp-marks" }, days.map(renderBar)),
    createSvg("path", { class: "limit", d: `M${LEFT} ${toY(guideline.value)}H${width}` }),
    createSvg("path", { class: "limit solid", d: `M${LEFT} ${toY(limit.value)}H${width}` }),
    renderDateAxis(
      ticks.map(([day, text]) => [toX(day), text]),
      BASE + 2,
      width,
    ),
  );
}

/** The printed copy has a fixed width, so the sheet's height does not depend on the window. */
export const renderDailyChart = (days, limits, label) =>
  createHtml(
    "div",
    {},
    renderChart(days, limits, label, getChartWidth(1000), false),
    renderChart(days, limits, label, PRINT_WIDTH, true),
  );
