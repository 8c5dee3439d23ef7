// The interactive map: tiles, one frame's cells, sensor markers, the saved location and the controls.

import { createHtml, createIconButton, createSvg, replaceChildren } from "hazecut/dom.js";
import { formatConcentration, formatDistance } from "hazecut/formatting.js";
import { translate } from "hazecut/i18n.js";
import { computeScaleKm, drawGrid } from "hazecut/map.js";
import { renderMarkers } from "hazecut/markers.js";
import { readSavedLocation, writeSavedLocation } from "hazecut/savedlocation.js";
import { computeWorldKm } from "hazecut/projection.js";
import { createTileLayer } from "hazecut/tiles.js";
import { createViewport } from "hazecut/viewport.js";

const TAP_RADIUS_PIXELS = 18;
const MAX_SCALE_PIXELS = 100;
const GEOLOCATION_OPTIONS = { timeout: 20_000, maximumAge: 60_000 };
const PIN = "M0 0c-4-8-9-11-9-17a9 9 0 0 1 18 0c0 6-5 9-9 17zm0-20a3 3 0 0 0 0 6a3 3 0 0 0 0-6";
const ICONS = {
  zoomIn: "M7 2h2v5h5v2H9v5H7V9H2V7h5z",
  zoomOut: "M2 7h12v2H2z",
  reset: "M1 1h5v2H3v3H1zm9 0h5v5h-2V3h-3zM1 10h2v3h3v2H1zm12 0h2v5h-5v-2h3z",
  locate: "M15 1L9 15 7.5 8.5 1 7z",
};

function buildUnsupportedPath(frame, { x, y, width, height }) {
  const sideLength = Math.sqrt(frame.cells.length);
  const [dx, dy] = [width / sideLength, height / sideLength];
  let path = "";
  frame.cells.forEach((_, cell) => {
    if (frame.isUnsupported(cell))
      path += `M${x + (cell % sideLength) * dx} ${y + Math.floor(cell / sideLength) * dy}h${dx}v${dy}h${-dx}z`;
  });
  return path;
}

function renderAttribution({ tile_url, tile_attribution }) {
  if (!tile_url || !tile_attribution) return null;
  const href = "https://www.openstreetmap.org/copyright";
  return tile_attribution.includes("OpenStreetMap")
    ? createHtml("a", { href }, tile_attribution)
    : tile_attribution;
}

/** Calls `onSelectSensor(name)` on a tap on a marker, and `onLocationSaved()` after `writeSavedLocation`. */
export function createStreetMap(onSelectSensor, onLocationSaved) {
  const [canvas, tileLayer] = [createHtml("canvas"), createTileLayer()];
  const overlay = createSvg("svg", { "aria-hidden": "true" });
  const surface = createHtml(
    "div",
    {
      class: "surface",
      role: "application",
      tabindex: 0,
      "aria-label": translate(
        "Map of PM2.5. Arrow keys pan, + and - zoom, and Enter selects the centre.",
      ),
    },
    tileLayer.element,
    canvas,
    overlay,
  );
  const [caption, scale, attribution] = ["caption", "scale-bar", "attribution"].map((name) =>
    createHtml("p", { class: name }),
  );
  const [readoutText, saveButton] = [
    createHtml("output"),
    createHtml(
      "button",
      { click: () => saveLocation(tappedLocation) },
      translate("Remember this place"),
    ),
  ];
  const readout = createHtml("div", { class: "readout", hidden: true }, readoutText, saveButton);
  const viewport = createViewport(surface, requestDraw, handleTap);
  let scene;
  let visibleMarkers = [];
  let tappedLocation = null;
  let message = null;
  let animationFrame = null;

  function getAreaBox() {
    const { north, south, west, east } = scene.site.bounds;
    const [from, to] = [
      { lat: north, lon: west },
      { lat: south, lon: east },
    ].map(viewport.toPixels);
    return { ...from, width: to.x - from.x, height: to.y - from.y };
  }

  /** Returns the cell's value, null in a gap, or undefined outside the area. */
  function getCellValue(location) {
    const [{ x, y }, box, cells] = [viewport.toPixels(location), getAreaBox(), scene.frame?.cells];
    const fractions = [(x - box.x) / box.width, (y - box.y) / box.height];
    if (fractions.some((fraction) => fraction < 0 || fraction >= 1)) return undefined;
    if (!cells) return null;
    const sideLength = Math.sqrt(cells.length);
    const [column, row] = fractions.map((fraction) => Math.floor(fraction * sideLength));
    return cells[row * sideLength + column];
  }

  function describeLocation(location) {
    const value = getCellValue(location);
    if (value === undefined) return translate("Outside the mapped area");
    if (value === null) return translate("No data");
    const values = { value: formatConcentration(value) };
    return scene.isPresent
      ? translate("About {value} here in the last full hour", values)
      : translate("About {value} here", values);
  }

  function handleTap({ x, y }) {
    const measureDistance = (marker) => Math.hypot(marker.x - x, marker.y - y);
    const [nearest] = visibleMarkers
      .filter((marker) => measureDistance(marker) < TAP_RADIUS_PIXELS)
      .sort((first, second) => measureDistance(first) - measureDistance(second));
    [tappedLocation, message] = [nearest ? null : viewport.toLocation({ x, y }), null];
    if (nearest) onSelectSensor(nearest.sensor);
    drawScene();
  }

  function saveLocation(location) {
    writeSavedLocation(scene.site, location);
    [tappedLocation, message] = [null, null];
    onLocationSaved();
  }

  function showMessage(text) {
    [tappedLocation, message] = [null, text];
    drawScene();
  }

  // The view is not centered on the position: its tile requests would reveal it to the tile server.
  function locateUser() {
    navigator.geolocation.getCurrentPosition(
      ({ coords }) => {
        const location = { lat: coords.latitude, lon: coords.longitude };
        viewport.resetView();
        if (getCellValue(location) !== undefined) saveLocation(location);
        else showMessage(translate("You are outside the mapped area."));
      },
      () => showMessage(translate("The browser gave no location. Tap your place on the map.")),
      GEOLOCATION_OPTIONS,
    );
  }

  function renderPin(location, className) {
    if (!location) return null;
    const { x, y } = viewport.toPixels(location);
    return createSvg("path", { class: className, d: PIN, transform: `translate(${x} ${y})` });
  }

  function drawScale() {
    const { width, height } = viewport.size;
    const { lat } = viewport.toLocation({ x: width / 2, y: height / 2 });
    const kmPerPixel = computeWorldKm(lat) / viewport.getWorldPixels();
    const scaleKm = computeScaleKm(MAX_SCALE_PIXELS * kmPerPixel);
    const bar = createHtml(
      "span",
      { style: `width:${scaleKm / kmPerPixel}px` },
      formatDistance(scaleKm),
    );
    replaceChildren(scale, bar, translate("N"), "↑");
  }

  function drawScene() {
    cancelAnimationFrame(animationFrame);
    animationFrame = null;
    const { site, frame, markers, selectedSensor } = scene;
    viewport.updateLayout(site.bounds);
    const [box, { width, height }] = [getAreaBox(), viewport.size];
    if (site.tile_url) tileLayer.renderTiles(site.tile_url, viewport);
    canvas.style.cssText = `left:${box.x}px;top:${box.y}px;width:${box.width}px;height:${box.height}px`;
    visibleMarkers = markers
      .map((marker) => ({ ...marker, ...viewport.toPixels(marker) }))
      .filter(({ x, y }) => x >= 0 && x <= width && y >= 0 && y <= height);
    replaceChildren(
      overlay,
      createSvg("rect", { ...box, class: frame && !frame.cells ? "area no-data" : "area" }),
      frame?.cells &&
        createSvg("path", { d: buildUnsupportedPath(frame, box), fill: "url(#unsupported)" }),
      renderMarkers(visibleMarkers, selectedSensor),
      renderPin(readSavedLocation(site), "pin saved-pin"),
      renderPin(tappedLocation, "pin"),
    );
    drawScale();
    const text = message ?? (tappedLocation ? describeLocation(tappedLocation) : "");
    if (readoutText.value !== text) readoutText.value = text;
    [readout.hidden, saveButton.hidden] = [!text, !tappedLocation];
  }

  function requestDraw() {
    animationFrame ??= requestAnimationFrame(drawScene);
  }

  /** `newScene` is {site, frame, markers, selectedSensor, caption, isPresent}; `frame` may be null. */
  function renderScene(newScene) {
    if (newScene.site !== scene?.site)
      replaceChildren(attribution, renderAttribution(newScene.site));
    scene = newScene;
    element.inert = false;
    element.classList.toggle("tiled", Boolean(scene.site.tile_url));
    caption.textContent = scene.caption;
    canvas.hidden = !scene.frame?.cells;
    if (!canvas.hidden) drawGrid(canvas, scene.frame.cells);
    drawScene();
  }

  const element = createHtml(
    "div",
    { class: "street-map", keydown: ({ key }) => key === "Escape" && showMessage(null) },
    surface,
    createHtml("div", { class: "map-notes" }, caption, readout),
    createHtml(
      "div",
      { class: "map-buttons" },
      createIconButton(translate("Zoom in"), ICONS.zoomIn, () => viewport.zoomBy(2)),
      createIconButton(translate("Zoom out"), ICONS.zoomOut, () => viewport.zoomBy(0.5)),
      createIconButton(translate("Whole area"), ICONS.reset, viewport.resetView),
      createIconButton(translate("My location"), ICONS.locate, locateUser),
    ),
    scale,
    attribution,
  );
  element.inert = true; // Its controls need the first scene.
  return { element, renderScene };
}
