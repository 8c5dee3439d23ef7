// The map's center and zoom, and the pointer, wheel and key input that changes them.

import { computeOffsetX, projectLocation, unprojectPoint } from "hazecut/projection.js";

const MAX_WORLD_PIXELS = 256 * 2 ** 19;
const MIN_MAGNIFICATION = 0.25;
const AREA_MARGIN = 1.06;
const TAP_TOLERANCE_PIXELS = 6;
const PAN_STEP_PIXELS = 60;
const PAN_KEYS = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
const ZOOM_KEYS = { "+": 2, "=": 2, "-": 0.5 };

const clamp = (value, minimum, maximum) => Math.max(minimum, Math.min(maximum, value));

/** Calls `onChange()` after a pan or zoom, and `onTap({x, y})` with pixels in `element`. */
export function createViewport(element, onChange, onTap) {
  const pointers = new Map();
  let [northWest, southEast, center] = [];
  let magnification = 1; // Relative to the view of the whole area.
  let draggedPixels = 0;
  const size = { width: 1, height: 1 };

  const getFittedPixels = () =>
    Math.min(size.width, size.height) / (AREA_MARGIN * (southEast.x - northWest.x));
  const getWorldPixels = () => getFittedPixels() * magnification;
  const getMiddle = () => ({ x: size.width / 2, y: size.height / 2 });
  const getAreaCenter = () => ({
    x: (northWest.x + southEast.x) / 2,
    y: (northWest.y + southEast.y) / 2,
  });

  const toWorld = ({ x, y }) => ({
    x: center.x + (x - size.width / 2) / getWorldPixels(),
    y: center.y + (y - size.height / 2) / getWorldPixels(),
  });

  function toPixels(location) {
    const { x, y } = projectLocation(location);
    return {
      x: size.width / 2 + computeOffsetX(x, center.x) * getWorldPixels(),
      y: size.height / 2 + (y - center.y) * getWorldPixels(),
    };
  }

  function panBy(dx, dy) {
    const [{ x, y }, origin] = [
      toWorld({ x: size.width / 2 - dx, y: size.height / 2 - dy }),
      getAreaCenter(),
    ];
    const side = southEast.x - northWest.x;
    center = {
      x: clamp(x, origin.x - side, origin.x + side),
      y: clamp(y, origin.y - side, origin.y + side),
    };
    // Until the user zooms in, a vertical swipe scrolls the page.
    element.style.touchAction = magnification > 1 ? "none" : "pan-y";
    onChange();
  }

  function zoomBy(factor, anchor = getMiddle()) {
    const previous = magnification;
    magnification = clamp(
      previous * factor,
      MIN_MAGNIFICATION,
      MAX_WORLD_PIXELS / getFittedPixels(),
    );
    const shift = 1 - magnification / previous;
    panBy((anchor.x - size.width / 2) * shift, (anchor.y - size.height / 2) * shift);
  }

  function resetView() {
    [center, magnification] = [getAreaCenter(), 1];
    panBy(0, 0);
  }

  /** Measures the element, and resets the view if `bounds` differ from the previous ones. */
  function updateLayout({ north, south, west, east }) {
    Object.assign(size, { width: element.clientWidth || 1, height: element.clientHeight || 1 });
    const corners = [
      projectLocation({ lat: north, lon: west }),
      projectLocation({ lat: south, lon: east }),
    ];
    if (JSON.stringify(corners) === JSON.stringify([northWest, southEast])) return;
    [northWest, southEast] = corners;
    [center, magnification] = [getAreaCenter(), 1];
  }

  function getEventPoint({ clientX, clientY }) {
    const box = element.getBoundingClientRect();
    return { x: clientX - box.left, y: clientY - box.top };
  }

  function handlePointerDown(event) {
    if (event.button !== 0) return;
    element.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, getEventPoint(event));
    draggedPixels = pointers.size > 1 ? Infinity : 0;
  }

  function handlePointerMove(event) {
    const [from, to] = [pointers.get(event.pointerId), getEventPoint(event)];
    if (!from) return;
    const other = [...pointers.values()].find((point) => point !== from);
    const measureSpan = ({ x, y }) => Math.max(1, Math.hypot(x - other.x, y - other.y));
    pointers.set(event.pointerId, to);
    draggedPixels += Math.hypot(to.x - from.x, to.y - from.y);
    if (other) zoomBy(measureSpan(to) / measureSpan(from), other);
    else panBy(to.x - from.x, to.y - from.y);
  }

  function handleKeyDown(event) {
    const { key } = event;
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (key in PAN_KEYS) panBy(...PAN_KEYS[key].map((sign) => sign * PAN_STEP_PIXELS));
    else if (key in ZOOM_KEYS) zoomBy(ZOOM_KEYS[key]);
    else if (key === "Enter") onTap(getMiddle());
    else return;
    event.preventDefault();
    event.stopPropagation();
  }

  function handleWheel(event) {
    // Without focus, the wheel scrolls the page past the map.
    if (!event.ctrlKey && document.activeElement !== element) return;
    event.preventDefault();
    zoomBy(2 ** clamp(-event.deltaY / 200, -1, 1), getEventPoint(event));
  }

  element.addEventListener("pointerdown", handlePointerDown);
  element.addEventListener("pointermove", handlePointerMove);
  element.addEventListener("pointercancel", ({ pointerId }) => pointers.delete(pointerId));
  element.addEventListener("pointerup", (event) => {
    if (pointers.delete(event.pointerId) && draggedPixels < TAP_TOLERANCE_PIXELS)
      onTap(getEventPoint(event));
  });
  element.addEventListener("dblclick", (event) => zoomBy(2, getEventPoint(event)));
  element.addEventListener("keydown", handleKeyDown);
  element.addEventListener("wheel", handleWheel, { passive: false });

  const toLocation = (point) => unprojectPoint(toWorld(point));
  return { size, getWorldPixels, toWorld, toPixels, toLocation, zoomBy, resetView, updateLayout };
}
