// Static maps of the site's grid: cells, scale bar, north arrow and color legend.

import { getPm25Color } from "hazecut/colors.js";
import { createHtml, createSvg } from "hazecut/dom.js";
import { formatDistance } from "hazecut/formatting.js";
import { translate } from "hazecut/i18n.js";
import { POLLUTANT } from "hazecut/pollutant.js";

/** Draws the square grid `values`, row-major from the north-west, at one pixel per cell. */
export function drawGrid(canvas, values, getColor = getPm25Color) {
  const sideLength = Math.sqrt(values.length);
  canvas.width = canvas.height = sideLength;
  const context = canvas.getContext("2d");
  values.forEach((value, cell) => {
    context.fillStyle = getColor(value);
    context.fillRect(cell % sideLength, Math.floor(cell / sideLength), 1, 1);
  });
  return canvas;
}

/** Selects the locations whose interval [since, until) contains `time`; null is unbounded. */
export const listLocations = (site, time) =>
  site.locations.filter(
    ({ since, until }) => (since === null || since <= time) && (until === null || time < until),
  );

/** Selects those of `listLocations` that are on the grid. */
export const filterLocations = (site, time) =>
  listLocations(site, time).filter(({ x, y }) => Math.min(x, y) >= 0 && Math.max(x, y) <= 100);

export const computeMarkerRadius = (markerCount) => Math.min(1.5, 14 / Math.sqrt(markerCount));

/** Returns the largest round length that is at most `maxKm`. */
export function computeScaleKm(maxKm) {
  const decade = 10 ** Math.floor(Math.log10(maxKm));
  return [5, 2].map((factor) => factor * decade).find((length) => length <= maxKm) ?? decade;
}

/** Renders `layers` in a 100 × 100 SVG over the area, above a scale bar and a north arrow. */
export function renderOverlay(site, label, ...layers) {
  const scaleKm = computeScaleKm(site.size_km / 4);
  const length = (100 * scaleKm) / site.size_km;
  return createSvg(
    "svg",
    { viewBox: "0 0 100 100", role: "img", "aria-label": label },
    layers,
    createSvg(
      "g",
      { class: "scale", transform: "translate(0 104.5)" },
      createSvg("path", { d: `M0-1.5V0h${length}v-1.5M98.5 0v-3m-1 1.3l1-1.3 1 1.3` }),
      createSvg("text", { x: length + 1.5 }, formatDistance(scaleKm)),
      createSvg("text", { x: 94.5 }, translate("N")),
    ),
  );
}

export function renderRampLegend() {
  const colors = POLLUTANT.ramp.map(([, color]) => color);
  return createHtml(
    "div",
    {
      class: "ramp",
      role: "img",
      "aria-label": translate("Darker colours are more PM2.5, in µg/m³"),
    },
    createHtml("div", { style: `background:linear-gradient(to right,${colors})` }),
    POLLUTANT.ramp.map(([value]) =>
      createHtml("span", {}, value < 1000 ? value : `${value / 1000}k`),
    ),
  );
}
