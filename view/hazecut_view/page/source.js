// The page's data. A report embeds its documents; the live page fetches them from the hub.

import { translate } from "hazecut/i18n.js";
import { DAY, HOUR } from "hazecut/time.js";

const REQUEST_TIMEOUT_MILLISECONDS = 60_000;
const MAX_CACHE_ENTRIES = 200;
const MISSING = -1;
const cache = new Map();

const readEmbedded = (name) => JSON.parse(document.getElementById(name)?.textContent ?? "null");

/** The hub's sites, as they were when the page loaded. Null in a report. */
export const hub = readEmbedded("hub");
export const isLive = hub !== null;

/** An exact match of the `site` parameter takes precedence over one that ignores case. */
function findRequestedSite() {
  const requested = new URLSearchParams(location.search).get("site")?.trim();
  if (!requested) return hub.sites[0];
  return (
    hub.sites.find(({ name }) => name === requested) ??
    hub.sites.find(({ name }) => name.toLowerCase() === requested.toLowerCase())
  );
}

/** The {name, timezone, language} of this page's site. Every request names it. */
export const siteSettings = isLive ? findRequestedSite() : undefined;

/** Returns null for a reply that is not the hub's, such as a reverse proxy's HTML error page. */
async function readErrorMessage(response) {
  const mediaType = response?.headers.get("Content-Type")?.split(";")[0];
  if (mediaType === "application/json") return (await response.json()).detail;
  return mediaType === "text/plain" ? response.text() : null;
}

async function fetchJson(path, parameters) {
  const signal = AbortSignal.timeout(REQUEST_TIMEOUT_MILLISECONDS);
  const query = new URLSearchParams(parameters);
  const response = await fetch(query.size ? `${path}?${query}` : path, { signal }).catch(
    () => null,
  );
  if (response?.ok) return response.json();
  throw new Error((await readErrorMessage(response)) ?? translate("The hub does not answer."));
}

/** Returns the named document, or null if there is none. */
export async function readDocument(name, parameters = {}) {
  if (!isLive) return readEmbedded(name);
  return fetchJson(`api/${name}`, { site: siteSettings.name, ...parameters });
}

/** Reads `/api/v1/sites/{site}/{path}`, or the site itself if `path` is omitted. */
export const readSiteResource = (path, parameters = {}) =>
  fetchJson(
    `api/v1/sites/${encodeURIComponent(siteSettings.name)}${path ? `/${path}` : ""}`,
    parameters,
  );

function getOrLoad(key, load) {
  if (!cache.has(key)) {
    if (cache.size >= MAX_CACHE_ENTRIES) cache.delete(cache.keys().next().value);
    cache.set(key, load());
    cache.get(key).catch(() => cache.delete(key));
  }
  return cache.get(key);
}

/** Late readings can change any hour, so a new revision invalidates every entry. */
export const clearCache = () => cache.clear();

function decodeArray(base64, ArrayType) {
  const characters = atob(base64);
  const bytes = new Uint8Array(characters.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = characters.charCodeAt(index);
  return new ArrayType(bytes.buffer);
}

/** Loads the town's hourly series, boundaries and episodes, for at least `start` to `end`. */
export function loadPeriod(start, end) {
  return getOrLoad(isLive ? `period ${start} ${end}` : "period", async () => {
    const { hours, series, boundaries, episodes } = await readDocument("period", { start, end });
    const indices = new Map();
    decodeArray(hours, Int32Array).forEach((hour, index) => indices.set(hour, index));
    const getters = Object.entries(series).map(([name, base64]) => {
      const values = decodeArray(base64, Float32Array);
      return [name, (time) => values[indices.get(time / HOUR)] ?? NaN];
    });
    return { ...Object.fromEntries(getters), boundaries, episodes };
  });
}

/** Loads the daily totals and the exceedance table, for at least `start` to `end`. */
export function loadDailyTotals(start, end) {
  return getOrLoad(isLive ? `daily ${start} ${end}` : "daily", async () => {
    const daily = await readDocument("daily", { start, end });
    return { ...daily, exceedance_counts: decodeArray(daily.exceedance_counts, Int32Array) };
  });
}

/** Loads the events, significant associations and hot spots. */
export const loadEvents = () => getOrLoad("events", () => readDocument("events"));

/** Loads the patterns of at least `sensor`, which is "" for the site's mean. */
export const loadPatterns = (sensor) =>
  getOrLoad(isLive ? `patterns ${sensor}` : "patterns", () => readDocument("patterns", { sensor }));

/** Loads the paper's clusterings, which only a report made with `--paper` has. */
export const loadPaperClusters = () =>
  getOrLoad("paper", async () => {
    const { geis, labels } = await readDocument("paper");
    return { geis: decodeArray(geis, Uint8Array), labels };
  });

/** Loads one hour's cells (null in a gap), its headline values, and each sensor's value and flag. */
export async function loadFrame(time) {
  const dayNumber = Math.floor(time / DAY);
  const day = await getOrLoad(`day ${dayNumber}`, async () => {
    const encoded = await readDocument(`day-${dayNumber}`);
    return (
      encoded && {
        ...encoded,
        cells: decodeArray(encoded.cells, Int16Array),
        unsupported: decodeArray(encoded.unsupported, Uint8Array),
        values: decodeArray(encoded.values, Int16Array),
        headlines: decodeArray(encoded.headlines, Int16Array),
      }
    );
  });
  const frame = { time, cells: null, sensors: new Map() };
  if (!day) return frame;

  const hour = (time - dayNumber * DAY) / HOUR;
  const sliceHour = (array) =>
    array.subarray((hour * array.length) / 24, ((hour + 1) * array.length) / 24);
  const [cells, unsupported] = [sliceHour(day.cells), sliceHour(day.unsupported)];
  if (cells[0] !== MISSING) frame.cells = cells;
  if (frame.cells) {
    const [level, isAboveMean, categoryCode, regionCode] = sliceHour(day.headlines);
    const [category, peakRegion] = [day.categories[categoryCode], day.regions[regionCode]];
    Object.assign(frame, { level, isAboveMean, category, peakRegion });
  }
  frame.isUnsupported = (cell) => Boolean(unsupported[cell >> 3] & (128 >> (cell & 7)));
  frame.getReading = (sensor) => {
    const reading = frame.sensors.get(sensor);
    const raw = day.raw?.[sensor] && decodeArray(day.raw[sensor], Int16Array)[hour];
    if (!reading) return null;
    const pm25 = raw === MISSING ? null : (raw ?? reading.value);
    return { ...reading, pm25, calibrated: pm25 !== (reading.value ?? pm25) };
  };
  sliceHour(day.values).forEach((value, index) => {
    if (value === MISSING) return;
    const flag = day.flags[MISSING - 1 - value];
    const localValue = day.local[hour * day.sensors.length + index];
    frame.sensors.set(day.sensors[index], flag ? { value: localValue, flag } : { value });
  });
  return frame;
}
