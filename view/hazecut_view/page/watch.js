// The Watch tab: the map, the selected hour's headline, the player and the selected sensor.

import { createHtml, createNote, replaceChildren } from "hazecut/dom.js";
import { renderHourHeadline } from "hazecut/headline.js";
import { translate } from "hazecut/i18n.js";
import { listLocations, renderRampLegend } from "hazecut/map.js";
import { renderMarkerLegend } from "hazecut/markers.js";
import { createLocationCard } from "hazecut/savedlocation.js";
import { createPlayer } from "hazecut/player.js";
import { getRoute, updateRoute } from "hazecut/route.js";
import { createSensorPanel } from "hazecut/sensor.js";
import { isLive, loadFrame } from "hazecut/source.js";
import { createStreetMap } from "hazecut/streetmap.js";
import { HOUR, formatClockTime, formatWeekdayTime } from "hazecut/time.js";

const selectSensor = (sensor) => updateRoute({ parameters: { sensor: sensor || null } });

/** `readings` maps sensors to {value, flag}. */
const buildMarkers = (site, time, readings) =>
  listLocations(site, time).map(({ sensor, name, lat, lon }) => ({
    ...{ sensor, label: name || sensor, lat, lon, value: null },
    ...readings.get(sensor),
  }));

/** The present has each sensor's current reading, over the last frame while that is fresh. */
function buildPresentScene({ site, status, conditions }, frame) {
  const readings = new Map(
    conditions?.sensors.map(({ sensor, pm25, flag }) => [sensor, { value: pm25, flag }]),
  );
  const markers = buildMarkers(site, status.now, readings);
  if (!conditions) return { frame: null, markers, caption: translate("No data") };
  if (!status.is_fresh) return { frame: null, markers, caption: translate("Sensors now") };
  const hours = `${formatClockTime(frame.time)}–${formatClockTime(frame.time + HOUR)}`;
  return {
    frame,
    markers,
    caption: translate("Sensors now; shading {hours}", { hours }),
  };
}

function buildHourScene({ site }, frame) {
  const time = formatWeekdayTime(frame.time);
  const caption = frame.cells ? time : `${time} · ${translate("No data")}`;
  return { frame, markers: buildMarkers(site, frame.time, frame.sensors), caption };
}

function renderSensorOptions(site) {
  const labels = new Map(site.locations.map(({ sensor, name }) => [sensor, name || sensor]));
  const { compare } = new Intl.Collator(undefined, { numeric: true });
  return [["", translate("Find a sensor")], ...[...labels].sort((a, b) => compare(a[1], b[1]))].map(
    ([value, label]) => createHtml("option", { value }, label),
  );
}

function createWatchView(state) {
  let isRendering = false;
  let needsRender = false;
  let isFirstRender = true;
  let listedSite;

  async function renderSelection() {
    const hasFrames = state.status.end !== null;
    const { sensor = null } = getRoute().parameters;
    const [time, isPresent] = [player.getDisplayedHour(), isLive && player.isAtPresent()];
    const [frame, period] = hasFrames
      ? await Promise.all([loadFrame(time), player.loadWindow(time)])
      : [];
    if (!element.isConnected) return;
    const { site } = state;
    const scene = (isPresent ? buildPresentScene : buildHourScene)(state, frame);
    if (site !== listedSite)
      replaceChildren(sensorSelect, renderSensorOptions((listedSite = site)));
    if (sensorSelect.value !== (sensor ?? "")) sensorSelect.value = sensor ?? "";
    player.element.hidden = !hasFrames;
    element.classList.toggle("past", isLive && !isPresent);
    const content = hasFrames
      ? renderHourHeadline(state, frame, period)
      : createNote(
          translate(
            "There are no frames yet. One is made for each hour in which enough sensors report.",
          ),
        );
    const block = createHtml("div", {}, content);
    if (block.textContent !== headline.textContent) replaceChildren(headline, [...block.children]);
    locationCard.renderLocation(site, scene.markers);
    map.renderScene({ ...scene, site, isPresent, selectedSensor: sensor });
    if (hasFrames) player.renderControls(time, period);
    sensorPanel.renderSelection(time);
    // On a phone, a link to an hour would otherwise open on the current conditions.
    if (isFirstRender && isLive && !isPresent) map.element.scrollIntoView({ block: "nearest" });
    isFirstRender = false;
  }

  /** Coalesces requests: one render runs at a time, for the most recently selected hour. */
  async function requestRender() {
    needsRender = true;
    if (isRendering) return;
    isRendering = true;
    try {
      while (needsRender) {
        needsRender = false;
        await renderSelection();
      }
    } finally {
      isRendering = false;
    }
  }

  const map = createStreetMap(selectSensor, requestRender);
  const locationCard = createLocationCard(requestRender);
  const player = createPlayer(state, requestRender, () => isRendering);
  const sensorSelect = createHtml("select", {
    "aria-label": translate("Find a sensor"),
    change: () => selectSensor(sensorSelect.value),
  });
  const sensorPanel = createSensorPanel(state, () => {
    selectSensor(null);
    sensorSelect.focus({ preventScroll: true });
  });
  const headline = createHtml("div", { class: "headline" });
  const element = createHtml(
    "div",
    { class: "watch" },
    locationCard.element,
    map.element,
    createHtml("div", { class: "legend" }, renderRampLegend(), sensorSelect, renderMarkerLegend()),
    sensorPanel.element,
    player.element,
    headline,
  );
  addEventListener("resize", () => element.isConnected && requestRender());
  return Object.assign(element, { onShown: requestRender });
}

let view;

export const renderWatchView = (state) => (view ??= createWatchView(state));
