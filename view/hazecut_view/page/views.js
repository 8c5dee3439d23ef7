// The tabs. `render(state)` runs on navigation, and after a poll that changed one of `dependsOn`.

import { createHtml } from "hazecut/dom.js";
import { renderNodesView, renderSensorsView } from "hazecut/health.js";
import { translate } from "hazecut/i18n.js";
import { isLive } from "hazecut/source.js";
import { renderWatchView } from "hazecut/watch.js";

// A hub sends these tabs' modules only when they are opened, which keeps the first screen small.
const renderEventsView = async (state) =>
  (await import("hazecut/events.js")).renderEventsView(state);
const renderPatternsView = async (state) =>
  (await import("hazecut/patterns.js")).renderPatternsView(state);
const renderSummaryView = async (state) =>
  (await import("hazecut/summary.js")).renderSummaryView(state);
const renderTypesView = async (state) => (await import("hazecut/types.js")).renderTypesView(state);

const requireFrames = (render) => (state) =>
  state.status.end === null
    ? createHtml(
        "p",
        {},
        translate(
          "There are no frames yet. One is made for each hour in which enough sensors report.",
        ),
      )
    : render(state);

export const VIEWS = {
  watch: {
    getTitle: () => translate("Watch"),
    render: isLive ? renderWatchView : requireFrames(renderWatchView),
    dependsOn: ["frames", "types", "conditions"],
  },
  events: {
    getTitle: () => translate("Events"),
    render: requireFrames(renderEventsView),
    dependsOn: ["types"],
  },
  patterns: {
    getTitle: () => translate("Patterns"),
    render: requireFrames(renderPatternsView),
    dependsOn: [],
  },
  types: { getTitle: () => translate("Types"), render: renderTypesView, dependsOn: ["types"] },
  // No dependencies: the user may be reading or printing the sheet.
  summary: {
    getTitle: () => translate("Summary"),
    render: requireFrames(renderSummaryView),
    dependsOn: [],
  },
  health: {
    getTitle: () => (isLive ? translate("Nodes") : translate("Sensors")),
    render: isLive ? renderNodesView : requireFrames(renderSensorsView),
    dependsOn: ["conditions"],
  },
};
