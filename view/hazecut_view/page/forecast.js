// The forecast of the town mean: its 80% band over the coming hours, and its recent skill.

import { computeAxisMaximum, renderValueAxis } from "hazecut/chart.js";
import { getPm25Color } from "hazecut/colors.js";
import { createHtml, createNote, createSvg, createTable, defineNumberColumn } from "hazecut/dom.js";
import {
  formatConcentration,
  formatDecimal,
  formatDuration,
  formatInteger,
  formatPercent,
} from "hazecut/formatting.js";
import { translate } from "hazecut/i18n.js";
import { HOUR, formatClockTime, parseTime } from "hazecut/time.js";

const [WIDTH, HEIGHT] = [360, 92];
const [LEFT, RIGHT, TOP, BASE] = [30, 352, 8, 72];
const TICK_INTERVAL_HOURS = 4;

function renderBand(hours, unhealthy) {
  const maximum = computeAxisMaximum(Math.max(...hours.map(({ upper }) => upper)));
  const toX = (index) => LEFT + ((index + 0.5) / hours.length) * (RIGHT - LEFT);
  const toY = (value) => BASE - (value / maximum) * (BASE - TOP);
  const listPoints = (field) => hours.map((hour, index) => `${toX(index)},${toY(hour[field])}`);
  const renderHour = ({ time, pm25, lower, upper, p_unhealthy }, index) => {
    const description = translate(
      "{time}: {value}, from {lower} to {upper}; chance of unhealthy air {chance}",
      {
        time: formatClockTime(time),
        value: formatConcentration(pm25),
        lower: formatInteger(lower),
        upper: formatInteger(upper),
        chance: formatPercent(p_unhealthy),
      },
    );
    const point = { class: "point", cx: toX(index), cy: toY(pm25), r: 4, fill: getPm25Color(pm25) };
    return [
      createSvg("circle", point, createSvg("title", {}, description)),
      index % TICK_INTERVAL_HOURS === 1 &&
        createSvg(
          "text",
          { x: toX(index), y: HEIGHT - 4, "text-anchor": "middle" },
          formatClockTime(time),
        ),
    ];
  };
  return createSvg(
    "svg",
    {
      class: "chart",
      viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
      role: "img",
      "aria-label": translate("Forecast of the town mean, with its 80% band"),
    },
    renderValueAxis(maximum, toY, LEFT, RIGHT),
    createSvg("polygon", {
      class: "band",
      points: [...listPoints("upper"), ...listPoints("lower").reverse()].join(" "),
    }),
    unhealthy <= maximum &&
      createSvg("path", { class: "limit", d: `M${LEFT} ${toY(unhealthy)}H${RIGHT}` }),
    hours.map(renderHour),
  );
}

function describeOutlook(hours, { likely_unhealthy_from }) {
  const peak = hours.reduce((highest, hour) => (hour.pm25 > highest.pm25 ? hour : highest));
  if (likely_unhealthy_from) {
    const time = formatClockTime(Math.max(hours[0].time, parseTime(likely_unhealthy_from)));
    return createHtml(
      "strong",
      { class: "problem" },
      translate("Unhealthy air is likely from {time}.", { time }),
    );
  }
  return translate("Town mean up to about {value}, at {time}.", {
    value: formatConcentration(peak.pm25),
    time: formatClockTime(peak.time),
  });
}

const renderSkill = ({ skill }) =>
  createHtml(
    "details",
    {},
    createHtml("summary", {}, translate("How good is this forecast?")),
    createNote(
      translate("The band should hold 80% of hours. The dashed line is the unhealthy level."),
    ),
    skill.length === 0
      ? createNote(translate("No forecast has been scored yet."))
      : [
          createNote(translate("Recent mean errors in µg/m³, beside those of assuming no change:")),
          createTable(skill, [
            [translate("Ahead"), (row) => formatDuration(row.horizon_hours * HOUR)],
            defineNumberColumn(translate("Error"), (row) => formatDecimal(row.mae)),
            defineNumberColumn(translate("No change"), (row) => formatDecimal(row.persistence_mae)),
            defineNumberColumn(translate("In the band"), (row) => formatPercent(row.coverage)),
          ]),
        ],
  );

/** Hours that have ended by `now` (Unix seconds) are omitted. */
export function renderForecast(forecast, now) {
  const hours = forecast.hours
    .map((hour) => ({ ...hour, time: parseTime(hour.time) }))
    .filter(({ time }) => time + HOUR > now);
  const note = translate(forecast.note);
  return createHtml(
    "div",
    { class: "forecast" },
    createHtml("h3", {}, translate("Coming hours")),
    hours.length === 0
      ? createNote(note || translate("There is no recent forecast."))
      : [
          createHtml("p", {}, describeOutlook(hours, forecast)),
          renderBand(hours, forecast.unhealthy),
          Boolean(note) && createNote(note),
          renderSkill(forecast),
        ],
  );
}
