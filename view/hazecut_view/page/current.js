// The live page's first screen: the current conditions, as the hub computes them, and the forecast.

import { createHtml, createNote } from "hazecut/dom.js";
import { describeFlag } from "hazecut/flags.js";
import { renderForecast } from "hazecut/forecast.js";
import { formatConcentration, formatInteger, formatSensorCount } from "hazecut/formatting.js";
import { getLanguage, translate } from "hazecut/i18n.js";
import { createReadingTile, describeLevel, renderAttributions } from "hazecut/reading.js";
import { buildLink, buildPageUrl } from "hazecut/route.js";
import { formatClockTime, formatDateTime, parseTime } from "hazecut/time.js";

const MAX_LISTED_SENSORS = 3;
const OUTLIER_FLAGS = ["local", "unconfirmed"];

const describeTrend = (trend) =>
  ({
    rising: `↗ ${translate("Rising")}`,
    falling: `↘ ${translate("Falling")}`,
    steady: `→ ${translate("Steady")}`,
  })[trend];

function describeIndex({ label, display, category, value }) {
  const values = { index: translate(label), value: display, category: translate(category) };
  return value === null
    ? translate("{index}: too few hours so far", values)
    : translate("{index}: {value}, {category}", values);
}

function renderHeadline({ level_pm25, level_location, headline, aqi, trend, time }) {
  const hasData = level_pm25 !== null;
  return createHtml(
    "div",
    { class: "level" },
    createHtml(
      "h2",
      {},
      createHtml("span", { class: "badge now" }, translate("Now")),
      formatClockTime(parseTime(time)),
      trend && createHtml("span", { class: "trend" }, describeTrend(trend)),
    ),
    createReadingTile(
      level_pm25,
      translate(headline.label),
      describeLevel(level_location),
      headline.color,
    ),
    createHtml(
      "p",
      { class: "advice" },
      hasData
        ? translate(headline.advice)
        : translate("No sensor has a fresh, usable reading, so the air now is not known."),
    ),
    aqi && createHtml("p", { class: "note aqi" }, describeIndex(aqi)),
  );
}

function describeCalibration({ calibrated, sensors }) {
  if (calibrated) return translate("Values are calibrated.");
  return sensors.some((sensor) => sensor.calibrated)
    ? translate("Some values are calibrated.")
    : translate("Values are not calibrated.");
}

function describeMean(conditions) {
  const { mean_pm25, sensors } = conditions;
  const usedSensors = sensors.filter(({ flag }) => flag === null || flag === "unconfirmed");
  const values = {
    mean: formatConcentration(mean_pm25),
    sensors: formatSensorCount(usedSensors.length),
  };
  return [
    translate("Town mean {mean}, from {sensors}.", values),
    " ",
    describeCalibration(conditions),
  ];
}

function describeOutliers({ sensors }) {
  const outliers = sensors
    .filter(({ flag }) => OUTLIER_FLAGS.includes(flag))
    .sort((first, second) => second.pm25 - first.pm25);
  const omittedCount = outliers.length - MAX_LISTED_SENSORS;
  const renderOutlier = ({ sensor, name, pm25, flag }) =>
    createHtml(
      "p",
      { class: "outlier" },
      createHtml(
        "a",
        { href: buildLink({ parameters: { sensor } }) },
        translate("{name} reads {value}.", {
          name: name || sensor,
          value: formatConcentration(pm25),
        }),
      ),
      " ",
      describeFlag(flag).explanation,
    );
  return [
    outliers.slice(0, MAX_LISTED_SENSORS).map(renderOutlier),
    omittedCount > 0 &&
      createNote(translate("The map shows {count} more.", { count: formatInteger(omittedCount) })),
  ];
}

function renderAlert({ title, titles, time }, siteName) {
  const fullTitle = titles?.[getLanguage()] ?? title;
  const prefix =
    [`${siteName}: `, `${siteName}：`].find((text) => fullTitle.startsWith(text)) ?? "";
  const since = translate("Alert since {time}", { time: formatDateTime(parseTime(time)) });
  return createHtml(
    "p",
    { class: "open-alert" },
    createHtml("strong", {}, since),
    createHtml("span", {}, fullTitle.slice(prefix.length)),
  );
}

const renderAlerts = (site, { alerts }) => alerts.map((alert) => renderAlert(alert, site.name));

/** `conditions` and `forecast` are the objects of `/api/v1/sites/{site}/now` and `…/forecast`. */
export function renderCurrentConditions(site, { conditions, forecast }) {
  return [
    renderHeadline(conditions),
    createHtml(
      "div",
      { class: "details" },
      renderAlerts(site, conditions),
      describeOutliers(conditions),
    ),
    renderForecast(forecast, parseTime(conditions.time)),
    createNote(conditions.level_pm25 !== null && describeMean(conditions)),
  ];
}

export function renderEmbeddedView(site, { conditions }) {
  const link = { href: buildPageUrl({ embed: null }), target: "_blank", rel: "noopener" };
  return [
    renderHeadline(conditions),
    createHtml("div", { class: "details" }, renderAlerts(site, conditions)),
    createNote(
      createHtml("a", link, translate("Map and forecast")),
      conditions.level_pm25 !== null && [" · ", describeCalibration(conditions)],
      site.simulated && [" · ", translate("Simulated data")],
      renderAttributions(site),
    ),
  ];
}
