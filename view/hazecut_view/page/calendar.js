// A calendar of daily means, with one table per month.

import { listCycleLabels } from "hazecut/chart.js";
import { buildFillStyle, getPm25Color } from "hazecut/colors.js";
import { createHtml } from "hazecut/dom.js";
import { formatConcentration } from "hazecut/formatting.js";
import { translate } from "hazecut/i18n.js";
import { formatDay, formatMonth, getMonth, getMonthRange } from "hazecut/time.js";

/** Returns 0 for Monday. Day 0 was a Thursday. */
const getWeekday = (day) => (((day + 3) % 7) + 7) % 7;

function renderMonth([first, last], means) {
  const renderDay = (day) => {
    if (day < first || day > last) return createHtml("td");
    const mean = means.get(day);
    const hasMean = mean !== undefined;
    return createHtml(
      "td",
      {
        class: "day",
        style: hasMean && buildFillStyle(getPm25Color(mean)),
        title: `${formatDay(day)}: ${hasMean ? formatConcentration(mean) : translate("No data")}`,
      },
      createHtml("small", {}, day - first + 1),
      hasMean && createHtml("b", {}, Math.round(mean)),
    );
  };
  const weeks = [];
  for (let monday = first - getWeekday(first); monday <= last; monday += 7) {
    const days = Array.from({ length: 7 }, (_, offset) => renderDay(monday + offset));
    weeks.push(createHtml("tr", {}, days));
  }
  const headings = listCycleLabels("weekday").map((label) => createHtml("th", {}, label));
  return createHtml(
    "table",
    {},
    createHtml("caption", {}, formatMonth(first)),
    createHtml("thead", {}, createHtml("tr", {}, headings)),
    createHtml("tbody", {}, weeks),
  );
}

/** `days` are {day, mean} in ascending order. Every month from the first to the last is shown. */
export function renderCalendar(days) {
  const means = new Map(days.map(({ day, mean }) => [day, mean]));
  const months = [];
  for (let day = days[0].day; day <= days.at(-1).day; day = months.at(-1)[1] + 1) {
    months.push(getMonthRange(getMonth(day)));
  }
  return createHtml(
    "div",
    { class: "calendar" },
    months.map((month) => renderMonth(month, means)),
  );
}
