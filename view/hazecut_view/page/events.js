// The Events tab: events ranked by excess, one event's view, hot spots and associations.

import {
  createDetails,
  createHtml,
  createNote,
  createSection,
  createTable,
  defineNumberColumn,
  defineTextColumn,
} from "hazecut/dom.js";
import {
  buildEventLink,
  defineOriginColumns,
  definePhaseColumn,
  defineTypeColumn,
  renderEpisodeTable,
  renderPhase,
  renderTypeName,
} from "hazecut/episodes.js";
import { createEventPlayer } from "hazecut/eventplayer.js";
import {
  formatConcentration,
  formatDecimal,
  formatDuration,
  formatInteger,
  formatPercent,
} from "hazecut/formatting.js";
import { translateGenerated } from "hazecut/generated.js";
import { translate } from "hazecut/i18n.js";
import { buildLink, getRoute } from "hazecut/route.js";
import { isLive, loadEvents, loadPeriod } from "hazecut/source.js";
import { formatDateTime } from "hazecut/time.js";

const LISTED_EVENT_COUNT = 15;

const renderEventTable = (events) =>
  createTable(events, [
    [translate("Rank"), (event) => event.rank],
    [
      translate("Began"),
      ({ start }) => createHtml("a", { href: buildEventLink(start) }, formatDateTime(start)),
    ],
    defineNumberColumn(translate("Excess, µg/m³·h"), (event) => formatInteger(event.excess)),
    defineNumberColumn(translate("Lasted"), ({ start, end }) => formatDuration(end - start)),
    defineNumberColumn(translate("Mean, µg/m³"), (event) => formatInteger(event.mean_pm25)),
    defineNumberColumn(translate("Peak town mean"), (event) => formatInteger(event.peak_pm25)),
    ...defineOriginColumns(),
  ]);

function renderEventList(events, unhealthy) {
  const remaining = events.slice(LISTED_EVENT_COUNT);
  return createSection(
    translate("Events, worst first"),
    createNote(
      translate(
        "An event runs from build-up to clearing. Its excess sums the town mean above {level} over its hours.",
        { level: formatConcentration(unhealthy) },
      ),
      isLive && [" ", translate("A hub updates this tab each night.")],
    ),
    events.length
      ? renderEventTable(events.slice(0, LISTED_EVENT_COUNT))
      : createHtml("p", {}, translate("There are no events in this record.")),
    remaining.length > 0 &&
      createDetails(translate("{count} more", { count: remaining.length }), () =>
        renderEventTable(remaining),
      ),
  );
}

function renderHotSpots({ locations }, hotSpots) {
  const renderLink = ({ sensor }) =>
    createHtml(
      "a",
      { class: "name-cell", href: buildLink({ view: "patterns", parameters: { sensor } }) },
      locations.find((location) => location.sensor === sensor)?.name || sensor,
    );
  return createSection(
    translate("Hot spots"),
    createNote(translate("Sensors that read well above the median sensor, on most days.")),
    hotSpots.length
      ? createTable(hotSpots, [
          [translate("Sensor"), renderLink],
          defineNumberColumn(translate("Ratio"), (row) => `${formatDecimal(row.ratio, 2)}×`),
          defineNumberColumn(translate("Days above"), (row) => formatPercent(row.day_share)),
          defineNumberColumn(translate("Days"), (row) => formatInteger(row.days)),
        ])
      : createHtml("p", {}, translate("None was found.")),
  );
}

function renderAssociationGroup(typing, [group, rows]) {
  const [kind, value] = group.split("=");
  const type = typing?.types.find(({ number }) => String(number) === value);
  const title =
    kind === "phase"
      ? renderPhase({ phase: value })
      : renderTypeName(type).with(
          1,
          translate("Type {number}: {name}", {
            number: value,
            name: translateGenerated(type?.name ?? ""),
          }),
        );
  const formatInterval = ({ lift_low, lift_high }) =>
    `${formatDecimal(lift_low, 2)}–${formatDecimal(lift_high, 2)}`;
  return createDetails([title, ` (${rows.length})`], () =>
    createTable(rows, [
      defineTextColumn(translate("Association"), (row) => translateGenerated(row.description)),
      defineNumberColumn(translate("Lift"), (row) => `${formatDecimal(row.lift, 2)}×`),
      defineNumberColumn(translate("Interval"), formatInterval),
    ]),
  );
}

function renderAssociations(typing, { associations, tested_count }) {
  const { compare } = new Intl.Collator("en", { numeric: true });
  const groups = [...Map.groupBy(associations, (row) => row.group)].sort(([first], [second]) =>
    compare(first, second),
  );
  return createSection(
    translate("What each phase and type goes with"),
    createNote(
      translate(
        "Significant associations with weather and calendar: {count} of {total} tested. A lift of 2 is twice as common as usual. They show what coincided, not a cause.",
        { count: associations.length, total: tested_count },
      ),
    ),
    createHtml(
      "div",
      { class: "associations" },
      groups.map((group) => renderAssociationGroup(typing, group)),
    ),
  );
}

async function renderEvent(state, event, unhealthy) {
  const period = await loadPeriod(event.start, event.end);
  const episodes = period.episodes.filter(
    ({ start, end }) => end > event.start && start < event.end,
  );
  const player = await createEventPlayer(state, { event, episodes, period, unhealthy });
  const values = {
    rank: event.rank,
    time: formatDateTime(event.start),
    excess: formatInteger(event.excess),
  };
  const content = [
    createSection(
      translate("The event of {time}", values),
      createHtml(
        "p",
        {},
        translate("Rank {rank}, with an excess of {excess} µg/m³·h.", values),
        " ",
        createHtml("a", { href: buildLink({ view: "events" }) }, translate("All events")),
      ),
      createHtml("p", { class: "narrative" }, translateGenerated(event.description)),
      player,
    ),
    createSection(
      translate("Its episodes"),
      renderEpisodeTable(episodes, [
        definePhaseColumn(),
        ...defineOriginColumns(),
        defineTypeColumn(state.getEpisodeType),
      ]),
    ),
  ];
  // The link that opened this view is gone, and may have been far down the list.
  const heading = Object.assign(content[0].firstChild, { tabIndex: -1 });
  return Object.assign(content, { onShown: () => heading.focus() });
}

export async function renderEventsView(state) {
  const explanation = await loadEvents();
  const { site, status, typing } = state;
  const events = explanation.events.filter(
    ({ start, end }) => end > status.first && start < status.end,
  );
  const time = getRoute().parameters.event;
  const selected = time && events.find(({ start, end }) => start <= time && time < end);
  if (selected) return renderEvent(state, selected, explanation.unhealthy);
  if (isLive && !typing)
    return createHtml("p", {}, translate("There are no events yet. A hub finds them each night."));
  return [
    time && createHtml("p", { class: "coverage" }, translate("There is no event at that time.")),
    renderEventList(events, explanation.unhealthy),
    renderHotSpots(site, explanation.hot_spots),
    renderAssociations(typing, explanation),
  ];
}
