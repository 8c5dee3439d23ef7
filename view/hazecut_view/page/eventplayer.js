// The player of one event: its frames, and the town mean under a strip of phases.

import {
  computeAxisMaximum,
  getChartWidth,
  renderDateAxis,
  renderValueAxis,
} from "hazecut/chart.js";
import { createHtml, createNote, createSvg, replaceChildren } from "hazecut/dom.js";
import { getPhaseColor, renderPhase } from "hazecut/episodes.js";
import { formatConcentration } from "hazecut/formatting.js";
import { translate } from "hazecut/i18n.js";
import { drawGrid, filterLocations, renderOverlay, renderRampLegend } from "hazecut/map.js";
import { buildLink, getRoute, updateRoute } from "hazecut/route.js";
import { loadFrame } from "hazecut/source.js";
import {
  HOUR,
  computeDayTicks,
  formatWeekdayTime,
  getDayStart,
  getLocalDay,
} from "hazecut/time.js";

const FRAME_MILLISECONDS = 160;
const ROUTE_DEBOUNCE_MILLISECONDS = 250; // Browsers throttle history updates.
const [LEFT, STRIP_HEIGHT, TOP, BASE] = [40, 12, 24, 170];

const renderMarker = ({ x, y }) =>
  createSvg("circle", { class: "event-sensor", cx: x, cy: y, r: 0.7 });

function createEventChart({ event, episodes, period, unhealthy }, start, end) {
  const width = getChartWidth(720);
  const maximum = computeAxisMaximum(event.peak_pm25);
  const toX = (time) => LEFT + ((Math.max(start, time) - start) / (end - start)) * (width - LEFT);
  const toY = (value) => BASE - (value / maximum) * (BASE - TOP);
  const bars = [];
  for (let time = start; time < end; time += HOUR) {
    if (Number.isNaN(period.mean(time))) continue;
    bars.push(`M${toX(time)} ${BASE}V${toY(period.mean(time))}H${toX(time + HOUR)}V${BASE}z`);
  }
  const renderPhaseBar = (episode) =>
    createSvg("rect", {
      x: toX(episode.start),
      width: Math.max(0.5, toX(episode.end) - toX(episode.start) - 1),
      height: STRIP_HEIGHT,
      fill: getPhaseColor(episode.phase),
    });
  const [firstDay, lastDay] = [getLocalDay(start - HOUR) + 1, getLocalDay(end - HOUR)];
  const ticks = computeDayTicks(firstDay, lastDay, Math.floor(width / 80));
  const cursor = createSvg("path", { class: "cursor" });
  const element = createSvg(
    "svg",
    {
      ...{ class: "chart event-chart", viewBox: `0 0 ${width} 190`, role: "img" },
      "aria-label": translate("Town mean and phases during the event"),
    },
    renderValueAxis(maximum, toY, LEFT, width),
    episodes.map(renderPhaseBar),
    createSvg("path", { class: "hour-means", d: bars.join("") }),
    createSvg("path", { class: "limit", d: `M${LEFT} ${toY(unhealthy)}H${width}` }),
    renderDateAxis(
      ticks.map(([day, label]) => [toX(getDayStart(day)), label]),
      BASE + 2,
      width,
    ),
    cursor,
  );
  const moveCursor = (time) => cursor.setAttribute("d", `M${toX(time + HOUR / 2)} 0V${BASE}`);
  return { element, moveCursor };
}

/** `view` is {event, episodes, period, unhealthy}. The player opens at the route's hour. */
export async function createEventPlayer({ site, status }, view) {
  const { event, episodes, period } = view;
  // A report's period can cut an event.
  const [start, end] = [Math.max(event.start, status.first), Math.min(event.end, status.end)];
  let isPlaying = false;
  let playbackId = 0;
  let routeTimer;

  async function showSelectedHour() {
    const time = slider.valueAsNumber;
    const { cells, sensors } = await loadFrame(time);
    if (time !== slider.valueAsNumber) return;
    canvas.hidden = !cells;
    if (cells) drawGrid(canvas, cells);
    const locations = filterLocations(site, time).filter(({ sensor }) => sensors.has(sensor));
    replaceChildren(markers, locations.map(renderMarker));
    const episode = episodes.find((each) => each.start <= time && time < each.end);
    const mean = cells ? formatConcentration(period.mean(time)) : translate("No data");
    slider.ariaValueText = `${formatWeekdayTime(time)} · ${mean}`;
    replaceChildren(
      caption,
      slider.ariaValueText,
      cells && episode && [" · ", renderPhase(episode)],
    );
    mapLink.href = buildLink({ hour: time });
    chart.moveCursor(time);
  }

  function seekHour(time) {
    slider.value = time;
    const { hash } = location;
    const commitHour = () =>
      hash === location.hash && updateRoute({ hour: time }, { replace: true, notify: false });
    clearTimeout(routeTimer);
    routeTimer = setTimeout(commitHour, ROUTE_DEBOUNCE_MILLISECONDS);
    return showSelectedHour();
  }

  function setPlaying(value) {
    isPlaying = value;
    playButton.textContent = isPlaying ? translate("Pause") : translate("Play");
  }

  async function togglePlayback() {
    setPlaying(!isPlaying);
    const id = ++playbackId;
    if (!isPlaying) return;
    const isAtRest = [end - HOUR, event.peak_time].includes(slider.valueAsNumber);
    let time = isAtRest ? start : slider.valueAsNumber + HOUR;
    while (id === playbackId && time < end && slider.isConnected) {
      await seekHour(time);
      await new Promise((resolve) => setTimeout(resolve, FRAME_MILLISECONDS));
      time = slider.valueAsNumber + HOUR;
    }
    if (id === playbackId) setPlaying(false);
  }

  const chart = createEventChart(view, start, end);
  const [canvas, caption] = [createHtml("canvas"), createHtml("p", { class: "event-hour" })];
  const mapLink = createHtml("a", {}, translate("Open this hour on the map"));
  const playButton = createHtml("button", { class: "play", click: togglePlayback });
  const slider = createHtml("input", {
    ...{ type: "range", min: start, max: end - HOUR, step: HOUR },
    "aria-label": translate("Hour of the event"),
    input: () => seekHour(slider.valueAsNumber),
  });
  const markers = createSvg("g");
  const phases = [...new Set(episodes.map(({ phase }) => phase))].filter(Boolean);
  slider.value = getRoute().hour ?? event.peak_time;
  setPlaying(false);
  await showSelectedHour();
  return createHtml(
    "div",
    { class: "event-player" },
    createHtml(
      "div",
      {},
      createHtml(
        "div",
        { class: "map gap" },
        canvas,
        renderOverlay(site, translate("Map of PM2.5 in this hour"), markers),
      ),
      renderRampLegend(),
    ),
    createHtml(
      "div",
      {},
      createHtml("div", { class: "event-controls" }, playButton, slider),
      caption,
      chart.element,
      createNote(
        phases.map((phase) => createHtml("span", { class: "key" }, renderPhase({ phase }))),
      ),
      createNote(translate("Bars are the town mean, and the dashed line is the unhealthy level.")),
      mapLink,
    ),
  );
}
