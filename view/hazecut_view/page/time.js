// Dates and times in the site's time zone. A time is Unix seconds; a day is a local date, as days
// since 1970-01-01.

import { getLocale, translate } from "hazecut/i18n.js";

export const HOUR = 3600;
export const DAY = 24 * HOUR;

let timezone;
const formatters = new Map();
const midnightOffsets = new Map();

export function setTimezone(name) {
  timezone = name;
  formatters.clear();
  midnightOffsets.clear();
}

function formatTime(time, options, locale = getLocale()) {
  const key = JSON.stringify([locale, options]);
  if (!formatters.has(key)) {
    formatters.set(key, new Intl.DateTimeFormat(locale, { timeZone: timezone, ...options }));
  }
  return formatters.get(key).format(time * 1000);
}

function computeUtcOffset(time) {
  const match = /GMT([+-])(\d\d):(\d\d)/.exec(
    formatTime(time, { timeZoneName: "longOffset" }, "en-GB"),
  );
  return match ? Number(`${match[1]}1`) * (match[2] * HOUR + match[3] * 60) : 0;
}

// Intl is too slow to call for every hour of ten years, so offsets are cached per UTC day.
function getUtcOffset(time) {
  const [before, after] = [0, 1].map((dayOffset) => {
    const midnight = (Math.floor(time / DAY) + dayOffset) * DAY;
    if (!midnightOffsets.has(midnight)) midnightOffsets.set(midnight, computeUtcOffset(midnight));
    return midnightOffsets.get(midnight);
  });
  return before === after ? before : computeUtcOffset(time);
}

export const getLocalDay = (time) => Math.floor((time + getUtcOffset(time)) / DAY);

/** Returns the time of the first whole UTC hour that starts on the local `day`. */
export function getDayStart(day) {
  let time = day * DAY - 14 * HOUR;
  while (getLocalDay(time) < day) time += HOUR;
  return time;
}

export const formatIsoDay = (day) => new Date(day * DAY * 1000).toISOString().slice(0, 10);
export const parseTime = (text) => Date.parse(text) / 1000;
export const parseDay = (text) => parseTime(text) / DAY;
export const getMonth = (day) => formatIsoDay(day).slice(0, 7);

/** Returns the first and last day of `month`, such as "2026-01". */
export function getMonthRange(month) {
  const first = parseDay(`${month}-01`);
  return [first, parseDay(`${getMonth(first + 31)}-01`) - 1];
}

const createDayFormatter = (options) => (day) =>
  formatTime(day * DAY, { timeZone: "UTC", ...options });
export const formatDay = createDayFormatter({ day: "numeric", month: "short", year: "numeric" });
const formatShortDay = createDayFormatter({ day: "numeric", month: "short" });
export const formatMonth = createDayFormatter({ month: "long", year: "numeric" });
const formatShortMonth = createDayFormatter({ month: "short", year: "numeric" });
const formatWeekday = createDayFormatter({ weekday: "short" });

export const formatClockTime = (time) => formatTime(time, { timeStyle: "short" }, "en-GB");
export const formatDateTime = (time) =>
  translate("{day}, {time}", { day: formatDay(getLocalDay(time)), time: formatClockTime(time) });
export const formatWeekdayTime = (time) =>
  `${formatWeekday(getLocalDay(time))} ${formatDateTime(time)}`;

/** Returns at most `maxCount` evenly spaced axis ticks, as [day, label]. */
export function computeDayTicks(first, last, maxCount) {
  const days = Array.from({ length: last - first + 1 }, (_, index) => first + index);
  let [ticks, formatLabel] = [days, formatShortDay];
  if (days.length > 14 * maxCount) {
    [ticks, formatLabel] = [
      days.filter((day) => formatIsoDay(day).endsWith("-01")),
      formatShortMonth,
    ];
  }
  const stride = Math.ceil(ticks.length / maxCount);
  return ticks.filter((_, index) => index % stride === 0).map((day) => [day, formatLabel(day)]);
}
