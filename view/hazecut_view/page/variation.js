// Charts of the mean and quartiles by hour of the day, weekday and month.

import { computeAxisMaximum, listCycleLabels, renderValueAxis } from "hazecut/chart.js";
import {
  createDetails,
  createHtml,
  createSvg,
  createTable,
  defineNumberColumn,
} from "hazecut/dom.js";
import { formatDecimal, formatInteger } from "hazecut/formatting.js";
import { translate } from "hazecut/i18n.js";

const [WIDTH, LEFT, TOP, BASE] = [360, 40, 10, 150];
const LABEL_STRIDES = { hour: 6, weekday: 1, month: 2 };

function renderCycle(cycle, title, rows, maximum) {
  const labels = listCycleLabels(cycle);
  const step = (WIDTH - LEFT) / labels.length;
  const toX = (index) => LEFT + (index + 0.5) * step;
  const toY = (value) => BASE - (value / maximum) * (BASE - TOP);
  const renderBand = ({ index, lower, upper }) =>
    `M${toX(index) - step / 2} ${toY(lower)}V${toY(upper)}h${step}V${toY(lower)}z`;
  // The line breaks at an index without data.
  const renderSegment = ({ index, mean }, position) =>
    `${rows[position - 1]?.index === index - 1 ? "L" : "M"}${toX(index)} ${toY(mean)}`;
  const renderPoint = ({ index, mean }) =>
    createSvg(
      "circle",
      { class: "mean-point", cx: toX(index), cy: toY(mean), r: 2.5 },
      createSvg("title", {}, `${labels[index]}: ${formatDecimal(mean)}`),
    );
  const renderLabel = (label, index) =>
    index % LABEL_STRIDES[cycle] === 0 &&
    createSvg("text", { x: toX(index), y: BASE + 16, "text-anchor": "middle" }, label);
  const renderTable = () =>
    createTable(rows, [
      [title, (row) => labels[row.index]],
      defineNumberColumn(translate("Mean, µg/m³"), (row) => formatDecimal(row.mean)),
      defineNumberColumn(
        translate("Middle half"),
        (row) => `${formatInteger(row.lower)}–${formatInteger(row.upper)}`,
      ),
      defineNumberColumn(translate("Hours"), (row) => formatInteger(row.hours)),
    ]);
  return createHtml(
    "div",
    { "data-cycle": cycle },
    createHtml("h3", {}, title),
    createSvg(
      "svg",
      { class: "chart", viewBox: `0 0 ${WIDTH} 172`, role: "img", "aria-label": title },
      renderValueAxis(maximum, toY, LEFT, WIDTH),
      createSvg("path", { class: "quartiles", d: rows.map(renderBand).join("") }),
      createSvg("path", { class: "mean-line", d: rows.map(renderSegment).join("") }),
      rows.map(renderPoint),
      labels.map(renderLabel),
    ),
    createDetails(translate("Values"), renderTable),
  );
}

/** The three charts share one axis, so that their amplitudes compare. */
export function renderTimeVariation(rows) {
  const maximum = computeAxisMaximum(Math.max(...rows.flatMap(({ mean, upper }) => [mean, upper])));
  const titles = {
    hour: translate("Hours of the day"),
    weekday: translate("Weekdays"),
    month: translate("Months"),
  };
  return createHtml(
    "div",
    { class: "variation" },
    [...Map.groupBy(rows, (row) => row.cycle)].map(([cycle, cycleRows]) =>
      renderCycle(cycle, titles[cycle], cycleRows, maximum),
    ),
  );
}
