// The form that selects a summary's period and daily limit. The selection is in the route.

import { createHtml } from "hazecut/dom.js";
import { UNIT } from "hazecut/formatting.js";
import { translate } from "hazecut/i18n.js";
import { getRoute, updateRoute } from "hazecut/route.js";
import { isLive } from "hazecut/source.js";
import {
  DAY,
  HOUR,
  formatIsoDay,
  formatMonth,
  getDayStart,
  getLocalDay,
  getMonth,
  getMonthRange,
  parseDay,
} from "hazecut/time.js";

const CUSTOM = "custom";

const createField = (label, control) => createHtml("label", {}, label, control);
const formatSentenceCase = (text) => text[0].toUpperCase() + text.slice(1);
export const getEnclosingMonth = (day) => getMonthRange(getMonth(day));

/** Lists the whole history, then each month, newest first, of which it covers a day or more. */
function listPeriods(status) {
  const [first, last] = [getLocalDay(status.first), getLocalDay(status.end - HOUR)];
  const periods = [{ label: translate("Everything"), days: [first, last] }];
  for (let day = last; day >= first; day = getEnclosingMonth(day)[0] - 1) {
    const days = getEnclosingMonth(day);
    const [start, end] = [getDayStart(days[0]), getDayStart(days[1] + 1)];
    if (Math.min(end, status.end) - Math.max(start, status.first) < DAY) continue;
    const isComplete = start > status.first - DAY && end <= status.end;
    periods.push({ label: formatMonth(day), days, isComplete });
  }
  return periods;
}

/** Calls `onChange` whenever the form changes. */
export function createPicker({ site, status }, onChange) {
  const periods = listPeriods(status);
  const [minDay, maxDay] = periods[0].days.map((day, edge) => getEnclosingMonth(day)[edge]);
  const [min, max] = [minDay, maxDay].map(formatIsoDay);

  const periodSelect = createHtml(
    "select",
    { change: () => fillDays(periods[periodSelect.selectedIndex]) },
    periods.map(({ label }) => createHtml("option", {}, label)),
    createHtml("option", { hidden: true, value: CUSTOM }, translate("Chosen days")),
  );
  const createDayInput = () =>
    createHtml("input", { type: "date", required: true, min, max, change: () => selectPeriod() });
  const [fromInput, toInput] = [createDayInput(), createDayInput()];
  const fillDays = ({ days }) => ([fromInput.value, toInput.value] = days.map(formatIsoDay));
  const getDays = () => [fromInput.value, toInput.value].map(parseDay);
  const selectPeriod = () =>
    (periodSelect.value =
      periods.find(({ days }) => String(days) === String(getDays()))?.label ?? CUSTOM);

  const limitSelect = createHtml(
    "select",
    { change: () => fillLimit() },
    Object.keys(site.daily_limits).map((name) =>
      createHtml("option", { value: name }, formatSentenceCase(translate(name))),
    ),
    createHtml("option", { value: CUSTOM }, translate("Another limit")),
  );
  const limitInput = createHtml("input", {
    ...{ type: "number", required: true, min: 1, max: site.max_daily_limit, step: "any" },
    change: () => (limitSelect.value = CUSTOM),
  });
  const fillLimit = () =>
    (limitInput.value = site.daily_limits[limitSelect.value] ?? limitInput.value);

  function restoreSelection({ period, from, to, limit = site.default_daily_limit }) {
    const defaultPeriod = (isLive && periods.find(({ isComplete }) => isComplete)) || periods[0];
    const namedPeriod = period === "all" ? periods[0] : defaultPeriod;
    fillDays(namedPeriod);
    periodSelect.value = namedPeriod.label;
    if (from !== undefined || to !== undefined) {
      [fromInput.value, toInput.value] = [from, to];
      selectPeriod();
    }
    limitSelect.value = Object.hasOwn(site.daily_limits, limit) ? limit : CUSTOM;
    limitInput.value = site.daily_limits[limitSelect.value] ?? limit;
  }

  function handleChange() {
    const isEverything = periodSelect.selectedIndex === 0;
    const parameters = {
      period: isEverything ? "all" : null,
      from: isEverything ? null : fromInput.value,
      to: isEverything ? null : toInput.value,
      limit: limitSelect.value === CUSTOM ? limitInput.value : limitSelect.value,
    };
    updateRoute({ parameters }, { notify: false });
    onChange();
  }

  function describeInvalidField() {
    if (!fromInput.validity.valid || !toInput.validity.valid)
      return translate("Choose days from {first} to {last}.", { first: min, last: max });
    if (fromInput.value > toInput.value) return translate("The first day is after the last.");
    if (!limitInput.validity.valid)
      return translate("Enter a limit from 1 to {max} µg/m³.", { max: site.max_daily_limit });
    return null;
  }

  /** `error` describes an invalid field, and is otherwise null. */
  function getSelection() {
    const [firstDay, lastDay] = getDays();
    const name =
      limitSelect.value === CUSTOM ? translate("the limit") : translate(limitSelect.value);
    return {
      error: describeInvalidField(),
      firstDay,
      lastDay,
      limit: { name, value: limitInput.valueAsNumber },
    };
  }

  restoreSelection(getRoute().parameters);
  const element = createHtml(
    "form",
    { class: "picker", change: handleChange },
    createField(translate("Period"), periodSelect),
    createField(translate("From"), fromInput),
    createField(translate("To"), toInput),
    createField(translate("Daily limit"), limitSelect),
    createField(UNIT, limitInput),
    createHtml("button", { type: "button", click: () => print() }, translate("Print")),
  );
  return { element, getSelection };
}
