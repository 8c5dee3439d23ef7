// Episodes: their phase, transport and local share, and tables that link to the player.

import { getGroupColor } from "hazecut/colors.js";
import { createHtml, createSwatch, createTable, defineNumberColumn } from "hazecut/dom.js";
import { formatDuration, formatInteger, formatPercent } from "hazecut/formatting.js";
import { translateGenerated } from "hazecut/generated.js";
import { translate } from "hazecut/i18n.js";
import { buildLink } from "hazecut/route.js";
import { formatDateTime } from "hazecut/time.js";

// Okabe and Ito's color-blind safe palette.
const PHASE_COLORS = {
  clean: "#56b4e9",
  accumulation: "#e69f00",
  transport: "#cc79a7",
  stagnation: "#d55e00",
  dispersion: "#009e73",
  diminishing: "#f0e442",
};

export const getPhaseColor = (phase) => PHASE_COLORS[phase] ?? getGroupColor();

const describePhase = (phase) =>
  ({
    clean: translate("The air is clean."),
    accumulation: translate("It rose, with no direction of arrival."),
    transport: translate("It rose, and the rise travelled across the area."),
    stagnation: translate("It changed little."),
    dispersion: translate("Unhealthy air cleared quickly."),
    diminishing: translate("It fell."),
  })[phase];

export function formatPhase({ phase, provisional }) {
  if (!phase) return "–";
  const name = translateGenerated(phase);
  return provisional ? translate("{phase} (provisional)", { phase: name }) : name;
}

export const renderPhase = (episode) => [
  createSwatch(getPhaseColor(episode.phase)),
  formatPhase(episode),
];

const getTransportValues = ({ from_region, speed_kmh }) => ({
  region: translate(from_region),
  speed: formatInteger(speed_kmh),
});

export const formatTransport = (row) =>
  row.from_region ? translate("{region}, {speed} km/h", getTransportValues(row)) : "–";

/** An event is addressed by a time in it, since a nightly run can renumber events. */
export const buildEventLink = (time, hour = null) =>
  buildLink({ view: "events", hour, parameters: { event: time } });

/** Returns null for an episode that no nightly run has explained yet. */
export function describeEpisodeExplanation(episode) {
  if (!episode.phase) return null;
  const sentences = [
    describePhase(episode.phase),
    episode.from_region &&
      translate(
        "The change arrived from the {region} at about {speed} km/h.",
        getTransportValues(episode),
      ),
    episode.local_share != null &&
      translate("About {share} is local, above the regional background.", {
        share: formatPercent(episode.local_share),
      }),
    episode.coarse_dust && translate("PM10 shows coarse dust."),
    episode.event &&
      createHtml("a", { href: buildEventLink(episode.start) }, translate("Part of an event")),
  ];
  return createHtml(
    "p",
    { class: "phase" },
    createHtml("strong", {}, translate("Phase: {phase}.", { phase: formatPhase(episode) })),
    sentences.filter(Boolean).map((sentence) => [" ", sentence]),
  );
}

export const renderTypeName = (type) => [
  createSwatch(getGroupColor(type?.number)),
  type ? translateGenerated(type.name) : translate("Not typed"),
];

export const defineTypeColumn = (getEpisodeType) => [
  translate("Type"),
  (episode) => renderTypeName(getEpisodeType(episode)),
];

export const definePhaseColumn = () => [translate("Phase"), renderPhase];

export const defineOriginColumns = () => [
  [translate("Came from"), formatTransport],
  defineNumberColumn(translate("Local share"), (row) => formatPercent(row.local_share)),
];

export function renderEpisodeTable(episodes, extraColumns = []) {
  return createTable(episodes, [
    [
      translate("Began"),
      ({ start }) => createHtml("a", { href: buildLink({ hour: start }) }, formatDateTime(start)),
    ],
    defineNumberColumn(translate("Lasted"), ({ start, end }) => formatDuration(end - start)),
    defineNumberColumn(translate("Mean, µg/m³"), (episode) => formatInteger(episode.mean_pm25)),
    defineNumberColumn(translate("Peak cell"), (episode) => formatInteger(episode.peak_pm25)),
    ...extraColumns,
  ]);
}
