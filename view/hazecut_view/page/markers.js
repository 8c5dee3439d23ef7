// Sensor markers. A marker is {sensor, label, lat, lon, value, flag}; `value` is null if silent.

import { getPm25Color, getTextColor } from "hazecut/colors.js";
import { createHtml, createSvg } from "hazecut/dom.js";
import { describeFlag, isValueValid } from "hazecut/flags.js";
import { formatConcentration, formatInteger } from "hazecut/formatting.js";
import { translate } from "hazecut/i18n.js";

const RADIUS = 14;
const SMALL_RADIUS = 4;
const MAX_LABEL_LENGTH = 16;
const CROSS = "M-4-4l8 8m0-8l-8 8";
const DIAMOND = "M0-20L20 0 0 20-20 0z";

const hasValue = ({ value, flag }) => value != null && isValueValid(flag);

function describeMarker(marker) {
  const { label, value, flag } = marker;
  if (hasValue(marker))
    return `${label}: ${formatConcentration(value)}${flag ? ` (${describeFlag(flag).name})` : ""}`;
  if (!flag) return translate("{name}: no reading", { name: label });
  return translate("{name}: left out ({flag})", { name: label, flag: describeFlag(flag).name });
}

function shortenLabel(label) {
  const characters = [...label];
  return characters.length > MAX_LABEL_LENGTH
    ? `${characters.slice(0, MAX_LABEL_LENGTH - 1).join("")}…`
    : label;
}

// CJK characters are about twice as wide as Latin ones.
const estimateWidth = (text) =>
  [...text].reduce((width, character) => width + (character > "\u2e7f" ? 12 : 6.5), 0);

/** Returns a function that reserves a box, and returns false if the box overlaps a reserved one. */
function createCollisionIndex() {
  const boxes = [];
  return (x, y, halfWidth, halfHeight) =>
    !boxes.some(
      (box) =>
        Math.abs(box.x - x) < box.halfWidth + halfWidth &&
        Math.abs(box.y - y) < box.halfHeight + halfHeight,
    ) && boxes.push({ x, y, halfWidth, halfHeight }) > 0;
}

function renderShape(marker, isFullSize) {
  if (!hasValue(marker)) {
    return marker.flag
      ? createSvg("path", { class: "flagged", d: CROSS })
      : createSvg("circle", { class: "silent", r: SMALL_RADIUS });
  }
  const fill = getPm25Color(marker.value);
  const textAttributes = { class: "value", y: 4, fill: getTextColor(fill) };
  return [
    marker.flag === "local" && isFullSize
      ? createSvg("path", { class: "local", d: DIAMOND, fill })
      : createSvg("circle", { class: "sensor", r: isFullSize ? RADIUS : SMALL_RADIUS, fill }),
    isFullSize && createSvg("text", textAttributes, formatInteger(marker.value)),
  ];
}

/**
 * Renders `markers`, which also have pixel coordinates `x` and `y`. Where they overlap, the selected
 * one and then the highest values keep their numbers, so that crowding never hides bad air.
 */
export function renderMarkers(markers, selectedSensor) {
  const getPriority = (marker) =>
    marker.sensor === selectedSensor ? Infinity : hasValue(marker) ? marker.value : -1;
  const reserveBox = createCollisionIndex();
  const layouts = markers
    .toSorted((first, second) => getPriority(second) - getPriority(first))
    .map((marker) => [marker, reserveBox(marker.x, marker.y, RADIUS - 1, RADIUS - 1)])
    .map(([marker, isFullSize]) => {
      const label = shortenLabel(marker.label);
      const hasLabel =
        isFullSize && reserveBox(marker.x, marker.y + 21, estimateWidth(label) / 2, 7);
      return { marker, isFullSize, label: hasLabel && label };
    });
  return layouts
    .reverse()
    .sort((first, second) => first.isFullSize - second.isFullSize)
    .map(({ marker, isFullSize, label }) =>
      createSvg(
        "g",
        { class: "marker", transform: `translate(${marker.x} ${marker.y})` },
        createSvg("title", {}, describeMarker(marker)),
        marker.sensor === selectedSensor &&
          createSvg("circle", { class: "selection", r: RADIUS + 4 }),
        renderShape(marker, isFullSize),
        label && createSvg("text", { class: "name", y: hasValue(marker) ? 26 : 18 }, label),
      ),
    );
}

export function renderMarkerLegend() {
  const renderEntry = (text, viewBox, shape, attributes) =>
    createHtml(
      "span",
      {},
      createSvg("svg", { viewBox, "aria-hidden": "true" }, createSvg(shape, attributes)),
      text,
    );
  const [small, large] = ["-6 -6 12 12", "-21 -21 42 42"];
  return createHtml(
    "p",
    { class: "marker-legend" },
    renderEntry(translate("sensor"), large, "circle", {
      r: 18,
      class: "sensor",
      fill: getPm25Color(20),
    }),
    renderEntry(translate("local"), large, "path", {
      d: DIAMOND,
      class: "local",
      fill: getPm25Color(150),
    }),
    renderEntry(translate("left out"), small, "path", { d: CROSS, class: "flagged" }),
    renderEntry(translate("silent"), small, "circle", { r: SMALL_RADIUS, class: "silent" }),
    createHtml(
      "span",
      {},
      createHtml("i", { class: "unsupported" }),
      translate("far from any sensor"),
    ),
  );
}
