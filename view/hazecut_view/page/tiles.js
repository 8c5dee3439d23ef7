// The street map's raster tiles. As OpenStreetMap's tile policy requires, only visible tiles are
// requested, with a Referer and through the browser's cache.

import { createHtml } from "hazecut/dom.js";

const TILE_PIXELS = 256;
const MAX_ZOOM = 19;

export function createTileLayer() {
  const element = createHtml("div", { class: "tiles-layer" });
  let images = new Map();

  function createImage(urlTemplate, zoom, column, row) {
    const tileCount = 2 ** zoom;
    const values = { z: zoom, x: ((column % tileCount) + tileCount) % tileCount, y: row };
    const src = urlTemplate.replace(/\{([zxy])\}/g, (_, name) => values[name]);
    const error = ({ target }) => (target.hidden = true);
    return element.appendChild(
      createHtml("img", { alt: "", referrerpolicy: "origin", error, src }),
    );
  }

  function renderTiles(urlTemplate, { size, getWorldPixels, toWorld }) {
    const zoom = Math.max(
      0,
      Math.min(MAX_ZOOM, Math.round(Math.log2(getWorldPixels() / TILE_PIXELS))),
    );
    const tileCount = 2 ** zoom;
    const [from, to] = [toWorld({ x: 0, y: 0 }), toWorld({ x: size.width, y: size.height })];
    // Edges are rounded to whole pixels, so that no seam shows between tiles.
    const toEdge = (index, origin) => Math.round((index / tileCount - origin) * getWorldPixels());
    const visibleImages = new Map();
    const rowEnd = Math.min(1, to.y) * tileCount;
    for (let row = Math.floor(Math.max(0, from.y) * tileCount); row < rowEnd; row++) {
      for (let column = Math.floor(from.x * tileCount); column < to.x * tileCount; column++) {
        const key = `${zoom}/${column}/${row}`;
        const image = images.get(key) ?? createImage(urlTemplate, zoom, column, row);
        const [left, top] = [toEdge(column, from.x), toEdge(row, from.y)];
        const [width, height] = [toEdge(column + 1, from.x) - left, toEdge(row + 1, from.y) - top];
        image.style.cssText = `left:${left}px;top:${top}px;width:${width}px;height:${height}px`;
        visibleImages.set(key, image);
      }
    }
    for (const [key, image] of images) if (!visibleImages.has(key)) image.remove();
    images = visibleImages;
  }

  return { element, renderTiles };
}
