// The timeline: episodes by type, the town mean, boundaries and the detector score.

import {
  MIN_CHART_WIDTH,
  computeAxisMaximum,
  renderDateAxis,
  renderValueAxis,
} from "hazecut/chart.js";
import { getGroupColor, getTextColor } from "hazecut/colors.js";
import { createSvg, replaceChildren } from "hazecut/dom.js";
import { translate } from "hazecut/i18n.js";
import { POLLUTANT } from "hazecut/pollutant.js";
import {
  HOUR,
  computeDayTicks,
  formatWeekdayTime,
  getDayStart,
  getLocalDay,
} from "hazecut/time.js";

const LEFT = 42;
const STRIP_HEIGHT = 18;
const [TOP, BASE] = [38, 126];
const [SCORE_TOP, SCORE_BASE] = [136, 166];
const MAX_SCORE = 3;
const CURSOR = { class: "cursor", height: SCORE_BASE };
const GLYPHS = { rise: "m-4 7h8l-4-7z", fall: "m-4 0h8l-4 7z", shift: "m0 0l4 3.5-4 3.5-4-3.5z" };

/** Bins hours into steps of at least 1 px, each with its mean (NaN in a gap) and maximum score. */
function downsamplePeriod(period, start, end, pixels) {
  const length = Math.ceil((end - start) / HOUR / pixels) * HOUR;
  const steps = [];
  for (let from = start; from < end; from += length) {
    const to = Math.min(from + length, end);
    let [sum, hourCount, score] = [0, 0, 0];
    for (let time = from; time < to; time += HOUR) {
      if (Number.isNaN(period.mean(time))) continue;
      sum += period.mean(time);
      hourCount += 1;
      score = Math.max(score, period.score(time));
    }
    steps.push({ from, to, mean: sum / hourCount, score });
  }
  return steps;
}

function renderEpisodeStrip(episodes, toX, getEpisodeType) {
  return episodes.map((episode) => {
    const [left, width] = [toX(episode.start), toX(episode.end) - toX(episode.start)];
    const number = getEpisodeType(episode)?.number;
    const fill = getGroupColor(number);
    const label = { x: left + width / 2, y: 13, fill: getTextColor(fill), class: "type" };
    return [
      createSvg("rect", {
        x: left,
        width: width > 4 ? width - 1 : width,
        height: STRIP_HEIGHT,
        fill,
      }),
      width > 14 && number && createSvg("text", label, number),
    ];
  });
}

function renderChart({ period, start, end, getEpisodeType }, toX, width) {
  const steps = downsamplePeriod(period, start, end, width - LEFT);
  const dataSteps = steps.filter((step) => !Number.isNaN(step.mean));
  const gaps = steps.filter((step) => Number.isNaN(step.mean));
  const axisMaximum = computeAxisMaximum(Math.max(0, ...dataSteps.map((step) => step.mean)));
  const toY = (value) => BASE - (value / axisMaximum) * (BASE - TOP);
  const toScoreY = (score) =>
    SCORE_BASE - Math.min(1, score / MAX_SCORE) * (SCORE_BASE - SCORE_TOP);
  const buildBarPath = (bins, base, getTop) =>
    bins
      .map((step) => `M${toX(step.from)} ${base}V${getTop(step)}H${toX(step.to)}V${base}z`)
      .join("");

  const boundaries = period.boundaries.filter(({ time }) => time >= start && time < end);
  const hasSpace = boundaries.length < width / 12;
  const ticks = computeDayTicks(
    getLocalDay(start - HOUR) + 1,
    getLocalDay(end - HOUR),
    Math.floor(width / 80),
  );
  const rampMaximum = POLLUTANT.ramp.at(-1)[0];
  return [
    createSvg(
      "linearGradient",
      { id: "ramp", gradientUnits: "userSpaceOnUse", x2: 0, y1: BASE, y2: toY(rampMaximum) },
      POLLUTANT.ramp.slice(1).map(([value, color]) =>
        createSvg("stop", { offset: value / rampMaximum, "stop-color": color }),
      ),
    ),
    renderValueAxis(axisMaximum, toY, LEFT, width),
    createSvg("path", {
      class: "gaps",
      fill: "url(#gap)",
      d: buildBarPath(gaps, SCORE_BASE, () => 0),
    }),
    renderEpisodeStrip(
      period.episodes.filter((episode) => episode.end > start && episode.start < end),
      toX,
      getEpisodeType,
    ),
    createSvg("path", {
      class: "means",
      fill: "url(#ramp)",
      d: buildBarPath(dataSteps, BASE, (step) => toY(step.mean)),
    }),
    createSvg("path", {
      class: "score",
      d: buildBarPath(dataSteps, SCORE_BASE, (step) => toScoreY(step.score)),
    }),
    createSvg("path", { class: "limit", d: `M${LEFT} ${toScoreY(1)}H${width}` }),
    hasSpace &&
      boundaries.map(({ time, kind }) =>
        createSvg("path", {
          class: "boundary",
          d: `M${toX(time)} ${BASE}V${STRIP_HEIGHT + 3}${GLYPHS[kind]}`,
        }),
      ),
    createSvg("text", { y: 13 }, translate("Type")),
    createSvg("text", { y: SCORE_BASE - 6 }, translate("Score")),
    renderDateAxis(
      ticks.map(([day, label]) => [toX(getDayStart(day)), label]),
      SCORE_BASE + 2,
      width,
    ),
  ];
}

export function createTimeline(onSeek) {
  const [chart, marksPath, cursor] = [
    createSvg("g"),
    createSvg("path", { class: "mark" }),
    createSvg("rect", CURSOR),
  ];
  const element = createSvg(
    "svg",
    { class: "timeline chart", role: "slider", tabindex: 0, "aria-label": translate("Timeline") },
    chart,
    marksPath,
    cursor,
  );
  let renderedView = {};

  function handlePointer(event) {
    if (event.buttons !== 1) return;
    element.setPointerCapture(event.pointerId);
    const { start, end, width } = renderedView;
    const fraction = (event.clientX - element.getBoundingClientRect().left - LEFT) / (width - LEFT);
    const time = start + Math.floor((fraction * (end - start)) / HOUR) * HOUR;
    onSeek(Math.max(start, Math.min(end - HOUR, time)));
  }
  element.addEventListener("pointerdown", handlePointer);
  element.addEventListener("pointermove", handlePointer);

  /** `view` is {period, start, end, getEpisodeType}. The chart is re-rendered only on a change. */
  function renderView(view, time, marks) {
    const { start, end } = view;
    const width = Math.max(MIN_CHART_WIDTH, element.clientWidth);
    const toX = (seconds) =>
      LEFT + Math.max(0, Math.min(1, (seconds - start) / (end - start))) * (width - LEFT);
    const requestedView = { ...view, width };
    if (Object.keys(requestedView).some((key) => requestedView[key] !== renderedView[key])) {
      replaceChildren(chart, renderChart(view, toX, width));
      renderedView = requestedView;
    }
    const visible = marks.filter((mark) => mark >= start && mark < end);
    marksPath.setAttribute(
      "d",
      visible.map((mark) => `M${toX(mark)} ${BASE}V${TOP}l9 4-9 4`).join(""),
    );
    cursor.setAttribute("x", toX(time));
    cursor.setAttribute("width", Math.max(1, toX(time + HOUR) - toX(time)));
    element.setAttribute("aria-valuenow", Math.round((100 * (time - start)) / (end - start)));
    element.setAttribute("aria-valuetext", formatWeekdayTime(time));
  }

  return { element, renderView };
}
