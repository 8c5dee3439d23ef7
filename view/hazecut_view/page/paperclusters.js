// The paper's clusterings of GEIs by HV, BoW and CNN, each cluster with its members.

import { getGrayColor } from "hazecut/colors.js";
import { createDetails, createHtml, createNote, createSection } from "hazecut/dom.js";
import { translate, translatePlural } from "hazecut/i18n.js";
import { drawGrid } from "hazecut/map.js";
import { buildLink } from "hazecut/route.js";
import { loadPaperClusters } from "hazecut/source.js";
import { formatDateTime } from "hazecut/time.js";
import { getFeatureLabel } from "hazecut/typeindices.js";

const PREVIEW_COUNT = 24;

const describeFeatures = (features) =>
  ({
    hv: translate("Histogram vector: the number of cells at each level."),
    bow: translate("Bag of words: the responses of four edge filters in each quadrant."),
    cnn: translate("The class scores of a convolutional network."),
  })[features];

function renderMember({ start, gei }) {
  const label = formatDateTime(start);
  return createHtml(
    "a",
    { href: buildLink({ hour: start }), title: label, "aria-label": label },
    drawGrid(createHtml("canvas"), gei, (value) => getGrayColor(value / 255)),
  );
}

function renderCluster([number, members]) {
  const renderMembers = (subset) =>
    createHtml("div", { class: "members" }, subset.map(renderMember));
  const remaining = members.slice(PREVIEW_COUNT);
  const title = translatePlural(
    "Cluster {number}: {count} GEI",
    "Cluster {number}: {count} GEIs",
    members.length,
    { number },
  );
  return createHtml(
    "div",
    { class: "cluster" },
    createHtml("h3", {}, title),
    renderMembers(members.slice(0, PREVIEW_COUNT)),
    remaining.length > 0 &&
      createDetails(translate("{count} more", { count: remaining.length }), () =>
        renderMembers(remaining),
      ),
  );
}

export async function renderPaperSections(episodes) {
  const { geis, labels } = await loadPaperClusters();
  const cellCount = geis.length / episodes.length;
  const members = episodes.map(({ start }, index) => ({
    start,
    gei: geis.subarray(index * cellCount, (index + 1) * cellCount),
  }));
  const listClusters = (numbers) =>
    [...Map.groupBy(members, (_, index) => numbers[index])].sort(
      ([first], [second]) => first - second,
    );
  return Object.entries(labels).map(([features, numbers]) =>
    createSection(
      translate("Clusters by {features}", { features: getFeatureLabel(features) }),
      createNote(describeFeatures(features)),
      numbers
        ? listClusters(numbers).map(renderCluster)
        : createHtml("p", {}, translate("Not computed: the note at the end says why.")),
    ),
  );
}
