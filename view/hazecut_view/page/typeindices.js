// The table of cluster validity indices, and the rule that selected each number of types.

import {
  createHtml,
  createNote,
  createSection,
  createTable,
  defineNumberColumn,
} from "hazecut/dom.js";
import { formatDecimal } from "hazecut/formatting.js";
import { translate } from "hazecut/i18n.js";

export const getFeatureLabel = (features) =>
  ({ hv: "HV", bow: "BoW", cnn: "CNN" })[features] ?? translate("Default");

function describeSelection({ type_count, paper }) {
  if (type_count)
    return [translate("The number was set to {count}, not chosen.", { count: type_count })];
  return [
    !paper &&
      translate(
        "The default number is not chosen from this table, so it can lose on all three indices. It has the best silhouette, weighted by hours, of the numbers at which every type keeps to a narrow band of concentrations; if none does, it is the largest. A hub keeps the previous night's types unless new ones are clearly better.",
      ),
    translate("For HV, BoW and CNN, the number with the highest SC is chosen."),
  ].filter(Boolean);
}

export function renderIndexSection(typing) {
  // With `paper` the types are HV's, so the default clustering is not used.
  const paper = typing.paper && typing.indices.some((row) => row.features === "hv");
  const indices = typing.indices.filter((row) => !paper || row.features !== "default");
  const typeCounts = [...new Set(indices.map((row) => row.k))].sort(
    (first, second) => first - second,
  );
  const rows = [...Map.groupBy(indices, (row) => row.features)].flatMap(([features, scores]) =>
    ["sc", "chi", "dbi"].map((index) => ({ features, scores, index })),
  );
  const createCellRenderer =
    (k) =>
    ({ scores, index }) => {
      const score = scores.find((row) => row.k === k);
      const text = formatDecimal(score?.[index], index === "chi" ? 0 : 2);
      return score?.chosen ? createHtml("mark", {}, text) : text;
    };
  return createSection(
    translate("How well each number of types fits"),
    createNote(
      translate(
        "A higher silhouette (SC) and Calinski–Harabasz index (CHI) and a lower Davies–Bouldin index (DBI) mean tighter types. The number in use is marked. HV, BoW and CNN are the published features of a GEI.",
      ),
    ),
    createHtml("p", { class: "selection" }, describeSelection({ ...typing, paper }).join(" ")),
    createTable(rows, [
      [translate("Features"), ({ features, index }) => index === "sc" && getFeatureLabel(features)],
      [translate("Index"), ({ index }) => index.toUpperCase()],
      ...typeCounts.map((k) => defineNumberColumn(`k = ${k}`, createCellRenderer(k))),
    ]),
  );
}
