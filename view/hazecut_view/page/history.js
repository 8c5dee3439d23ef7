// One sensor's history, as rows of {time, pm25 (raw), value (calibrated), flag}, oldest first.

import { isLive, loadFrame, readSiteResource } from "hazecut/source.js";
import { HOUR, parseTime } from "hazecut/time.js";

const PAGE_SIZE = 10_000; // The API's maximum, which covers a year of hours.

async function readEmbeddedHours(sensor, start, end) {
  const rows = [];
  for (let time = start; time < end; time += HOUR) {
    const reading = (await loadFrame(time)).getReading?.(sensor);
    if (reading) rows.push({ time, ...reading });
  }
  return rows;
}

/** Reads [`start`, `end`) of the `resource` "readings" or "hours". A report has only hours. */
export async function readSensorHistory(sensor, resource, start, end) {
  if (!isLive) return readEmbeddedHours(sensor, start, end);
  const path = `sensors/${encodeURIComponent(sensor)}/${resource}`;
  const { items } = await readSiteResource(path, { start, end, limit: PAGE_SIZE });
  return items.map((item) => ({ ...item, time: parseTime(item.time) }));
}
