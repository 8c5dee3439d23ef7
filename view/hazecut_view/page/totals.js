// Totals over a range of days, from the rows of the `daily` document.

import { HOUR, getDayStart } from "hazecut/time.js";

const EMPTY_DAY = {
  hours: 0,
  sensor_hours: 0,
  pm25_sum: 0,
  mean: null,
  rank: null,
};

export const sumBy = (items, getValue) => items.reduce((sum, item) => sum + getValue(item), 0);

/**
 * Lists the rows of `daily` from `firstDay` to `lastDay`, omitting days that start after `due`.
 * Every hour before `due` is expected, also outside the site's history.
 */
export function selectDays(daily, firstDay, lastDay, due) {
  const rows = new Map(daily.days.map((row) => [row.day, row]));
  const days = [];
  for (let day = firstDay; day <= lastDay && getDayStart(day) < due; day++) {
    const expectedHours = (Math.min(due, getDayStart(day + 1)) - getDayStart(day)) / HOUR;
    days.push({ ...EMPTY_DAY, day, ...rows.get(day), expectedHours });
  }
  return days;
}

/** `rank` orders the valid days from the highest mean, and is null for the others. */
export function sumDays(days) {
  const hourCount = sumBy(days, (day) => day.hours);
  const expectedHourCount = sumBy(days, (day) => day.expectedHours);
  const validDays = days.filter((day) => day.rank !== null);
  return {
    hourCount,
    expectedHourCount,
    dayCount: days.length,
    validDays: validDays.sort((first, second) => first.rank - second.rank),
    mean: sumBy(days, (day) => day.pm25_sum) / hourCount,
    uptime: hourCount / expectedHourCount,
    meanSensorCount: sumBy(days, (day) => day.sensor_hours) / hourCount,
  };
}

/**
 * Returns a counter of the `validDays` that `daily` lists as exceeding `limit`.
 * The table's entry for `limit` is the number of leading ranks that exceed it.
 */
export function createExceedanceCounter(daily, limit) {
  const rankCount = daily.exceedance_counts[Math.floor(limit * daily.limit_steps_per_unit)] ?? 0;
  return ({ validDays }) =>
    validDays.length ? validDays.filter(({ rank }) => rank < rankCount).length : NaN;
}
