// Elements that the current conditions share with the rest of the page.

import { buildFillStyle, getPm25Color } from "hazecut/colors.js";
import { createHtml } from "hazecut/dom.js";
import { formatInteger } from "hazecut/formatting.js";
import { translate } from "hazecut/i18n.js";

export const describeLevel = (isAboveMean) =>
  isAboveMean
    ? translate("µg/m³ of PM2.5, worst district")
    : translate("µg/m³ of PM2.5, town mean");

/** A null `level` renders as "No data". `color` defaults to the level's on the map. */
export function createReadingTile(level, categoryLabel, caption, color) {
  if (level === null)
    return createHtml(
      "div",
      { class: "reading gap" },
      createHtml("strong", {}, translate("No data")),
    );
  return createHtml(
    "div",
    { class: "reading", style: buildFillStyle(color ?? getPm25Color(level)) },
    createHtml("b", {}, formatInteger(level)),
    createHtml("span", {}, createHtml("strong", {}, categoryLabel), caption),
  );
}

/** Credits the feeds that the site's data comes from. */
export const renderAttributions = ({ attribution = [] }) =>
  attribution.map(({ text, url }) => [
    " · ",
    url ? createHtml("a", { href: url, target: "_blank", rel: "noopener" }, text) : text,
  ]);
