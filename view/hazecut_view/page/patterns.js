// The Patterns tab: time variation, a calendar and a polar plot, for the site or one sensor.

import { renderCalendar } from "hazecut/calendar.js";
import { createHtml, createNote, createSection, replaceChildren } from "hazecut/dom.js";
import { translate } from "hazecut/i18n.js";
import { renderRampLegend } from "hazecut/map.js";
import { renderPolarPlot } from "hazecut/polar.js";
import { getRoute, updateRoute } from "hazecut/route.js";
import { loadPatterns } from "hazecut/source.js";
import { formatIsoDay } from "hazecut/time.js";
import { renderTimeVariation } from "hazecut/variation.js";

const getYear = (day) => formatIsoDay(day).slice(0, 4);

/** Converts the columns of `sensor` in `table` to rows. */
function selectRows(table, sensor) {
  const columns = Object.hasOwn(table, sensor) ? Object.entries(table[sensor]) : [];
  return (columns[0]?.[1] ?? []).map((_, index) =>
    Object.fromEntries(columns.map(([name, values]) => [name, values[index]])),
  );
}

/** `options` are [value, label]. A change writes the route's `parameter`, then calls `onChange`. */
function createRouteSelect(label, parameter, options, selected, onChange) {
  const select = createHtml(
    "select",
    {
      change() {
        updateRoute({ parameters: { [parameter]: select.value || null } }, { notify: false });
        onChange(select.value);
      },
    },
    options.map(([value, text]) =>
      createHtml("option", { value, selected: value === selected }, text),
    ),
  );
  return createHtml("label", { class: "selector" }, label, select);
}

function renderCalendarSection(days, minHours) {
  const byYear = Map.groupBy(days, ({ day }) => getYear(day));
  const years = [...byYear.keys()].reverse();
  const { year } = getRoute().parameters;
  const selected = byYear.has(year) ? year : years[0];
  const container = createHtml("div");
  const showYear = (value) => replaceChildren(container, renderCalendar(byYear.get(value)));
  if (selected) showYear(selected);
  const options = years.map((value) => [value, value]);
  return createSection(
    translate("Calendar of daily means, µg/m³"),
    createNote(translate("A day with under {hours} hours of data is blank.", { hours: minHours })),
    years.length > 1 &&
      createRouteSelect(translate("Calendar year"), "year", options, selected, showYear),
    container,
    renderRampLegend(),
  );
}

async function renderPatterns(sensor, label) {
  const patterns = await loadPatterns(sensor);
  const [variation, days, bins] = ["variation", "calendar", "polar"].map((name) =>
    selectRows(patterns[name], sensor),
  );
  const heading = createHtml("h2", { class: "title" }, translate("PM2.5: {name}", { name: label }));
  if (!variation.length)
    return [heading, createHtml("p", {}, translate("There are no usable hours to plot."))];
  return [
    heading,
    createSection(
      translate("Time variation, µg/m³"),
      createNote(
        translate(
          "Over the whole record. The line is the mean, and the band holds the middle half of hours.",
        ),
      ),
      renderTimeVariation(variation),
    ),
    renderCalendarSection(days, patterns.min_day_hours),
    createSection(
      translate("By wind"),
      bins.length
        ? renderPolarPlot(bins, patterns)
        : createHtml(
            "p",
            {},
            translate("This needs the wind's speed and direction, which too few hours have."),
          ),
    ),
  ];
}

export async function renderPatternsView({ site }) {
  const { compare } = new Intl.Collator(undefined, { numeric: true });
  const sensors = site.locations
    .map(({ sensor, name }) => [sensor, name || sensor])
    .sort((first, second) => compare(first[1], second[1]));
  const labels = new Map([["", translate("Town mean")], ...sensors]);
  const container = createHtml("div", { class: "pattern-plots" });
  let latestSensor;
  async function showSensor(sensor) {
    latestSensor = sensor;
    const content = await renderPatterns(sensor, labels.get(sensor) ?? sensor);
    if (sensor === latestSensor) replaceChildren(container, content);
  }
  const { sensor = "" } = getRoute().parameters;
  await showSensor(sensor);
  return [
    createRouteSelect(translate("Series"), "sensor", [...labels], sensor, showSensor),
    container,
  ];
}
