// The headline of one closed hour: its level, category, peak region and episode.

import { getGroupColor } from "hazecut/colors.js";
import { createHtml, createNote, createSwatch } from "hazecut/dom.js";
import { describeEpisodeExplanation } from "hazecut/episodes.js";
import { describeFlag } from "hazecut/flags.js";
import {
  describeBoundary,
  formatConcentration,
  formatDuration,
  formatInteger,
  formatSensorCount,
} from "hazecut/formatting.js";
import { translateGenerated } from "hazecut/generated.js";
import { translate } from "hazecut/i18n.js";
import { createReadingTile, describeLevel } from "hazecut/reading.js";
import { HOUR, formatClockTime, formatDateTime, formatWeekdayTime } from "hazecut/time.js";

function describeFrame({ time, peakRegion }, period) {
  const mean = {
    mean: formatConcentration(period.mean(time)),
    sensors: formatSensorCount(period.sensors(time)),
  };
  const peak = { region: translate(peakRegion), value: formatInteger(period.peak(time)) };
  return [
    translate("Town mean {mean}, from {sensors}.", mean),
    " ",
    peakRegion
      ? translate("Highest in the {region}, at {value}.", peak)
      : translate("About even across the area."),
  ];
}

function describeLocalSensors({ locations }, { sensors }) {
  const renderSensor = ([sensor, { value }]) => {
    const name = locations.find((location) => location.sensor === sensor)?.name || sensor;
    const text = translate("{name} read {value}.", { name, value: formatConcentration(value) });
    return createHtml(
      "p",
      { class: "outlier" },
      createHtml("strong", {}, text),
      " ",
      describeFlag("local").explanation,
    );
  };
  return [...sensors].filter(([, { flag }]) => flag === "local").map(renderSensor);
}

function describeEpisode({ status, getEpisodeType }, time, period) {
  const episode = period.episodes.find(({ start, end }) => start <= time && time < end);
  if (!episode) return null;
  const boundary = period.boundaries.find((candidate) => candidate.time === episode.start);
  const type = getEpisodeType(episode);
  const values = {
    time: formatDateTime(episode.start),
    change: boundary && describeBoundary(boundary),
    length: formatDuration(episode.end - episode.start),
    mean: formatConcentration(episode.mean_pm25),
  };
  return createHtml(
    "div",
    { class: "description" },
    createHtml(
      "h3",
      {},
      createSwatch(getGroupColor(type?.number)),
      type?.number
        ? translate("Type {number}: {name}", { ...type, name: translateGenerated(type.name) })
        : (type?.name ?? translate("This episode")),
    ),
    createHtml(
      "p",
      {},
      boundary
        ? translate("Began on {time} with {change}.", values)
        : translate("Began on {time}.", values),
      " ",
      status.is_fresh && episode.end === status.end
        ? translate("Has lasted {length} so far, with a mean of {mean}.", values)
        : translate("Lasted {length}, with a mean of {mean}.", values),
    ),
    describeEpisodeExplanation(episode),
    type?.description &&
      createNote(
        translate("About this type: {description}", {
          description: translateGenerated(type.description),
        }),
      ),
  );
}

export function renderHourHeadline(state, frame, period) {
  const { time } = frame;
  const isGap = !frame.cells || Number.isNaN(period.mean(time));
  const isLastHour = state.status.is_fresh && time === state.status.end - HOUR;
  const label = !isGap && translate(state.site.category_labels[frame.category]);
  return [
    createHtml(
      "div",
      { class: "level" },
      createHtml(
        "h2",
        {},
        isLastHour && createHtml("span", { class: "badge" }, translate("Last hour")),
        `${formatWeekdayTime(time)}–${formatClockTime(time + HOUR)}`,
      ),
      createReadingTile(isGap ? null : frame.level, label, describeLevel(frame.isAboveMean)),
      createHtml(
        "p",
        {},
        isGap
          ? translate("Too few sensors reported in this hour, so how the air was is not known.")
          : describeFrame(frame, period),
      ),
      describeLocalSensors(state.site, frame),
    ),
    describeEpisode(state, time, period),
  ];
}
