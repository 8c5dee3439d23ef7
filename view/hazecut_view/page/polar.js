// A polar plot of the mean concentration by the wind's direction and speed.

import { getPm25Color } from "hazecut/colors.js";
import {
  createDetails,
  createHtml,
  createNote,
  createSvg,
  createTable,
  defineNumberColumn,
} from "hazecut/dom.js";
import { formatConcentration, formatDecimal, formatInteger } from "hazecut/formatting.js";
import { translate } from "hazecut/i18n.js";
import { renderRampLegend } from "hazecut/map.js";

const RADIUS = 150;

export function renderPolarPlot(bins, { ring_edges: edges, sector_count, min_polar_hours }) {
  const ringCount = Math.max(...bins.map(({ ring }) => ring)) + 1;
  const ringWidth = RADIUS / ringCount;
  const formatPoint = (ring, sector) => {
    const [radius, angle] = [ring * ringWidth, (2 * Math.PI * sector) / sector_count];
    return `${radius * Math.sin(angle)} ${-radius * Math.cos(angle)}`;
  };
  const buildWedgePath = ({ ring, sector }) => {
    const [inner, outer] = [ring * ringWidth, (ring + 1) * ringWidth];
    return (
      `M${formatPoint(ring + 1, sector - 0.5)}A${outer} ${outer} 0 0 1 ` +
      `${formatPoint(ring + 1, sector + 0.5)}L${formatPoint(ring, sector + 0.5)}` +
      `A${inner} ${inner} 0 0 0 ${formatPoint(ring, sector - 0.5)}z`
    );
  };
  const formatDirection = ({ ring, sector }) =>
    ring ? `${(sector * 360) / sector_count}°` : translate("calm");
  const formatSpeed = ({ ring }) =>
    ring === edges.length - 1
      ? `≥${edges[ring - 1]} m/s`
      : `${edges[ring - 1] ?? 0}–${edges[ring]} m/s`;
  const renderBin = (bin) =>
    createSvg(
      bin.ring ? "path" : "circle",
      {
        class: "wind-bin",
        fill: getPm25Color(bin.mean),
        ...(bin.ring ? { d: buildWedgePath(bin) } : { r: ringWidth }),
      },
      createSvg(
        "title",
        {},
        `${formatDirection(bin)}, ${formatSpeed(bin)}: ${formatConcentration(bin.mean)}`,
      ),
    );
  const renderRing = (edge, ring) => {
    const radius = (ring + 1) * ringWidth;
    const position = { class: "ring-label", x: radius * Math.SQRT1_2, y: radius * Math.SQRT1_2 };
    return [
      createSvg("circle", { class: "ring", r: radius }),
      ring < edges.length - 1 && createSvg("text", position, edge),
    ];
  };
  const compassLabels = [translate("N"), translate("E"), translate("S"), translate("W")];
  const renderCompassLabel = (label, quarter) => {
    const point = formatPoint(ringCount + 12 / ringWidth, (quarter * sector_count) / 4);
    return createSvg("text", { transform: `translate(${point})` }, label);
  };
  const renderTable = () =>
    createTable(
      bins.toSorted((first, second) => second.mean - first.mean),
      [
        [translate("Wind from"), formatDirection],
        [translate("Speed"), formatSpeed],
        defineNumberColumn(translate("Mean, µg/m³"), (bin) => formatDecimal(bin.mean)),
        defineNumberColumn(translate("Hours"), (bin) => formatInteger(bin.hours)),
      ],
    );
  return createHtml(
    "div",
    { class: "polar" },
    createSvg(
      "svg",
      {
        ...{ class: "chart", viewBox: "-175 -175 350 350", role: "img" },
        "aria-label": translate("Mean PM2.5 by the wind's direction and speed"),
      },
      bins.map(renderBin),
      edges.slice(0, ringCount).map(renderRing),
      compassLabels.map(renderCompassLabel),
    ),
    createHtml(
      "div",
      {},
      createNote(
        translate(
          "The angle is where the wind came from, and the rings are its speed in m/s. The centre is calm air. A cell with under {hours} hours is blank.",
          { hours: min_polar_hours },
        ),
      ),
      renderRampLegend(),
      createDetails(translate("Values"), renderTable),
    ),
  );
}
