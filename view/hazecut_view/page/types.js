// The types view: the type gallery, the paper's clusterings, validity indices and station clusters.

import { listCycleLabels } from "hazecut/chart.js";
import { buildFillStyle, getGrayColor, getGroupColor } from "hazecut/colors.js";
import { createDetails, createHtml, createNote, createSection } from "hazecut/dom.js";
import { renderEpisodeTable } from "hazecut/episodes.js";
import { formatConcentration } from "hazecut/formatting.js";
import { translateGenerated } from "hazecut/generated.js";
import { translate, translatePlural } from "hazecut/i18n.js";
import { drawGrid, renderRampLegend } from "hazecut/map.js";
import { renderPaperSections } from "hazecut/paperclusters.js";
import { renderStationSection } from "hazecut/stations.js";
import { renderIndexSection } from "hazecut/typeindices.js";

const LEVEL_COUNT = 10;

const createFigure = (caption, content) =>
  createHtml("figure", {}, content, createHtml("figcaption", {}, caption));

function renderHistogram(hours, labels) {
  const maxHours = Math.max(...hours);
  const renderBar = (value, index) =>
    createHtml("i", {
      style: `height:${(100 * value) / maxHours}%`,
      title: `${labels[index]}: ${translatePlural("{count} hour", "{count} hours", value)}`,
    });
  return createHtml(
    "div",
    {
      class: "histogram",
      role: "img",
      "aria-label": translate("Most often {time}", { time: labels[hours.indexOf(maxHours)] }),
    },
    createHtml("div", {}, hours.map(renderBar)),
    createHtml(
      "div",
      {},
      [0, 1, 2, 3].map((index) => createHtml("span", {}, labels[(index * labels.length) / 4])),
    ),
  );
}

function renderTypeCard(type, episodes) {
  const getLevelColor = (level) => getGrayColor((level - 1) / (LEVEL_COUNT - 1));
  const badge = createHtml(
    "span",
    { class: "badge", style: buildFillStyle(getGroupColor(type.number)) },
    type.number,
  );
  return createHtml(
    "article",
    { class: "card" },
    createHtml("h3", {}, badge, translateGenerated(type.name)),
    createHtml("p", {}, translateGenerated(type.description)),
    createHtml(
      "div",
      { class: "pair" },
      createFigure(
        translate("Typical map, {mean}", { mean: formatConcentration(type.mean_pm25) }),
        drawGrid(createHtml("canvas"), type.field.flat()),
      ),
      createFigure("GEI", drawGrid(createHtml("canvas"), type.gei.flat(), getLevelColor)),
      createFigure(
        translate("Hours of the day"),
        renderHistogram(type.by_hour, listCycleLabels("hour")),
      ),
      createFigure(translate("Months"), renderHistogram(type.by_month, listCycleLabels("month"))),
    ),
    createDetails(translatePlural("{count} episode", "{count} episodes", episodes.length), () =>
      renderEpisodeTable(episodes.toReversed()),
    ),
  );
}

function renderGallery({ types, episodes, indices, paper }, status) {
  const filterEpisodes = ({ number }) =>
    episodes.filter(
      ({ type, start, end }) => type === number && end > status.first && start < status.end,
    );
  return createSection(
    paper && indices.some((row) => row.features === "hv")
      ? translate("Episodes that look alike, by HV")
      : translate("Episodes that look alike"),
    createNote(
      translate(
        "North is up. A GEI is the mean of the hourly maps of levels, from black at the lowest level to white at the highest.",
      ),
    ),
    createHtml(
      "div",
      { class: "gallery" },
      types.map((type) => renderTypeCard(type, filterEpisodes(type))),
    ),
    renderRampLegend(),
  );
}

export async function renderTypesView({ site, status, typing }) {
  if (!typing)
    return createHtml("p", {}, translate("There are no types yet. A hub finds them each night."));
  const hasTypes = typing.types.length > 0;
  return [
    hasTypes && renderGallery(typing, status),
    hasTypes && typing.paper && (await renderPaperSections(typing.episodes)),
    typing.indices.length > 0 && renderIndexSection(typing),
    typing.stations && renderStationSection(site, typing.stations),
    typing.notes.map((text) => createNote(translateGenerated(text))),
  ];
}
