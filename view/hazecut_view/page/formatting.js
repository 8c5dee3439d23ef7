// Formatting of numbers, concentrations, durations and boundaries.

import { translate, translatePlural } from "hazecut/i18n.js";
import { DAY, HOUR } from "hazecut/time.js";

export const UNIT = "µg/m³";

const NO_VALUE = "–";
const integerFormat = new Intl.NumberFormat("en-GB", { maximumFractionDigits: 0 });

export const formatInteger = (value) =>
  Number.isFinite(value) ? integerFormat.format(value) : NO_VALUE;
export const formatDecimal = (value, digits = 1) =>
  Number.isFinite(value) ? value.toFixed(digits) : NO_VALUE;
export const formatConcentration = (value) => `${formatInteger(value)}\u00a0${UNIT}`;

/** A `fraction` strictly between 0 and 1 never rounds to 0% or 100%. */
export function formatPercent(fraction) {
  if (!Number.isFinite(fraction)) return NO_VALUE;
  if (fraction > 0 && fraction < 0.01) return "<1%";
  return `${fraction < 1 ? Math.min(99, Math.round(fraction * 100)) : 100}%`;
}

export const formatSensorCount = (count) =>
  translatePlural("{count} sensor", "{count} sensors", count);

export function formatDistance(km) {
  if (km < 0.995)
    return translate("{distance} m", {
      distance: Math.round(km * 100) * 10 || Math.round(km * 1000),
    });
  return translate("{distance} km", { distance: Number(km.toFixed(1)) });
}

export function formatDuration(seconds) {
  const countUnits = (unitSeconds) => Math.max(0, Math.round(seconds / unitSeconds));
  if (seconds < HOUR) return translatePlural("{count} minute", "{count} minutes", countUnits(60));
  if (seconds < 3 * DAY) return translatePlural("{count} hour", "{count} hours", countUnits(HOUR));
  return translatePlural("{count} day", "{count} days", countUnits(DAY));
}

export function describeBoundary({ kind, before, after }) {
  const values = { before: formatInteger(before), after: formatConcentration(after) };
  if (kind === "rise") return translate("a rise from {before} to {after}", values);
  if (kind === "fall") return translate("a fall from {before} to {after}", values);
  return translate("a shift in where the pollution lies");
}
