// The summary view: a printable sheet for a month or any range of days.

import { renderDailyChart } from "hazecut/dailychart.js";
import {
  createHtml,
  createNote,
  createSection,
  createTable,
  defineNumberColumn,
  replaceChildren,
} from "hazecut/dom.js";
import { defineTypeColumn, renderEpisodeTable, renderTypeName } from "hazecut/episodes.js";
import {
  formatConcentration,
  formatDecimal,
  formatInteger,
  formatPercent,
  formatSensorCount,
} from "hazecut/formatting.js";
import { translate, translatePlural } from "hazecut/i18n.js";
import { createPicker, getEnclosingMonth } from "hazecut/picker.js";
import { POLLUTANT } from "hazecut/pollutant.js";
import { isLive, loadDailyTotals, loadPeriod } from "hazecut/source.js";
import { HOUR, formatDay, formatMonth, getDayStart, getLocalDay, getMonth } from "hazecut/time.js";
import { createExceedanceCounter, selectDays, sumBy, sumDays } from "hazecut/totals.js";

const WORST_EPISODE_COUNT = 5;

/** Only a whole calendar month is given its name. */
function formatDayRange(first, last) {
  if (String(getEnclosingMonth(first)) === String([first, last])) return formatMonth(first);
  if (first === last) return formatDay(first);
  return translate("{first} to {last}", { first: formatDay(first), last: formatDay(last) });
}

const selectDistinct = ([guideline, limit]) =>
  limit.value === guideline.value ? [guideline] : [guideline, limit];

const renderTile = (value, label, detail) =>
  createHtml(
    "div",
    {},
    createHtml("b", {}, value),
    createHtml("strong", {}, label),
    createNote(detail),
  );

function renderTiles(totals, limits) {
  const [worstDay] = totals.validDays;
  const coverage = translatePlural(
    "{valid} of {count} day had enough data",
    "{valid} of {count} days had enough data",
    totals.dayCount,
    { valid: formatInteger(totals.validDays.length) },
  );
  const renderExceedances = (limit) => {
    const dayCount = limit.countExceedances(totals);
    const label =
      dayCount === 1
        ? translate("day over {name} of {value}", limit)
        : translate("days over {name} of {value}", limit);
    return renderTile(formatInteger(dayCount), label, coverage);
  };
  return createHtml(
    "div",
    { class: "tiles" },
    renderTile(
      formatDecimal(totals.mean),
      translate("µg/m³, mean PM2.5"),
      worstDay &&
        translate("Worst day: {day}, {mean}", {
          day: formatDay(worstDay.day),
          mean: formatConcentration(worstDay.mean),
        }),
    ),
    selectDistinct(limits).map(renderExceedances),
    renderTile(
      formatPercent(totals.uptime),
      translate("uptime: hours that have a frame"),
      translate("{hours} of {expected}, from {sensors} on average", {
        hours: formatInteger(totals.hourCount),
        expected: formatInteger(totals.expectedHourCount),
        sensors: formatSensorCount(Math.round(totals.meanSensorCount)),
      }),
    ),
  );
}

function renderMonthTable(days, limits) {
  const months = [...Map.groupBy(days, ({ day }) => getMonth(day)).values()];
  const rows = months.map((month) => ({
    name: formatDayRange(month[0].day, month.at(-1).day),
    ...sumDays(month),
  }));
  return (
    rows.length > 1 &&
    createSection(
      translate("By month"),
      createTable(rows, [
        [translate("Period"), (row) => row.name],
        defineNumberColumn(translate("Mean, µg/m³"), (row) => formatDecimal(row.mean)),
        ...selectDistinct(limits).map((limit) =>
          defineNumberColumn(translate("Days over {value}", limit), (row) =>
            formatInteger(limit.countExceedances(row)),
          ),
        ),
        defineNumberColumn(translate("Days with enough data"), ({ validDays, dayCount }) =>
          translate("{count} of {total}", { count: validDays.length, total: dayCount }),
        ),
        defineNumberColumn(translate("Uptime"), (row) => formatPercent(row.uptime)),
      ]),
    )
  );
}

function renderTypeTable({ typing, getEpisodeType }, episodes, start, end) {
  const sumSeconds = (group) =>
    sumBy(group, (episode) => Math.min(end, episode.end) - Math.max(start, episode.start));
  const byType = Map.groupBy(episodes, (episode) => getEpisodeType(episode)?.number);
  const groups = [...byType.values()].sort(
    (first, second) => sumSeconds(second) - sumSeconds(first),
  );
  return (
    typing?.types.length > 0 &&
    createSection(
      translate("Time in each type"),
      createTable(groups, [
        [translate("Type"), (group) => renderTypeName(getEpisodeType(group[0]))],
        defineNumberColumn(translate("Episodes"), (group) => formatInteger(group.length)),
        defineNumberColumn(translate("Hours"), (group) => formatInteger(sumSeconds(group) / HOUR)),
        defineNumberColumn(translate("Share"), (group) =>
          formatPercent(sumSeconds(group) / sumSeconds(episodes)),
        ),
      ]),
    )
  );
}

function renderDailySection(days, limits, minHours) {
  const title =
    POLLUTANT.guideline_hours < 24
      ? translate("Highest {count}-hour mean of each day, µg/m³", {
          count: POLLUTANT.guideline_hours,
        })
      : translate("Daily means, µg/m³");
  return createSection(
    title,
    renderDailyChart(days, limits, title),
    createNote(
      translate(
        "The dashed line is the WHO guideline, and the solid one {limit}. Hatched days have under {hours} hours of data, and count as neither over nor under. Values are means over the whole map, not a reference station's, so they show no legal compliance or breach.",
        { limit: limits[1].name, hours: minHours },
      ),
    ),
  );
}

/** Returns a note if the history begins or ends within the selected days. */
function renderCoverageNote({ status }, firstDay, lastDay) {
  const first = Math.max(firstDay, getLocalDay(status.first));
  const last = Math.min(lastDay, getLocalDay(status.end - HOUR));
  if (first === firstDay && last === lastDay) return null;
  const text = translate("The record covers only {days}.", { days: formatDayRange(first, last) });
  return createHtml("p", { class: "coverage" }, text);
}

async function renderSheet(state, { error, firstDay, lastDay, limit }) {
  if (error) return createHtml("p", { class: "problem", role: "alert" }, error);
  const [start, end] = [getDayStart(firstDay), getDayStart(lastDay + 1)];
  const [period, daily] = await Promise.all([loadPeriod(start, end), loadDailyTotals(start, end)]);
  // A hub's hours are expected once they have passed. A report expects every selected hour.
  const days = selectDays(daily, firstDay, lastDay, isLive ? state.status.due : Infinity);
  const totals = sumDays(days);
  const title = formatDayRange(firstDay, days.at(-1)?.day ?? lastDay);
  const heading = createHtml(
    "h2",
    { class: "title" },
    translate("Air quality, {title}", { title }),
  );
  if (totals.hourCount === 0)
    return [heading, createHtml("p", {}, translate("There is no data for this period."))];

  const guideline = { name: translate("the WHO guideline"), value: state.site.daily_guideline };
  const limits = [guideline, limit].map((entry) => ({
    ...entry,
    countExceedances: createExceedanceCounter(daily, entry.value),
  }));
  const episodes = period.episodes.filter((episode) => episode.end > start && episode.start < end);
  const worstEpisodes = episodes
    .toSorted((first, second) => second.mean_pm25 - first.mean_pm25)
    .slice(0, WORST_EPISODE_COUNT);
  return [
    heading,
    renderCoverageNote(state, firstDay, days.at(-1).day),
    renderTiles(totals, limits),
    renderDailySection(days, limits, daily.min_hours),
    createSection(
      translate("Worst episodes"),
      renderEpisodeTable(worstEpisodes, [defineTypeColumn(state.getEpisodeType)]),
    ),
    renderTypeTable(state, episodes, start, end),
    renderMonthTable(days, limits),
  ];
}

export async function renderSummaryView(state) {
  const sheet = createHtml("div", { class: "sheet" });
  let latestSelection;
  async function updateSheet() {
    const selection = (latestSelection = picker.getSelection());
    const content = await renderSheet(state, selection);
    if (selection === latestSelection) replaceChildren(sheet, content);
  }
  const picker = createPicker(state, updateSheet);
  await updateSheet();
  return [picker.element, sheet];
}
