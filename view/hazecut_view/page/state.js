// The site state that all views share, and its refresh.

import { selectLanguage, translate } from "hazecut/i18n.js";
import { clearCache, readDocument } from "hazecut/source.js";
import { setTimezone } from "hazecut/time.js";

export const state = {
  site: null,
  status: null,
  conditions: null, // Null in a report, and while the hub does not answer.
  forecast: null,
  typing: null,
  getEpisodeType: null,
};

let typeNumbers = new Map();

function createTypeLookup({ typing, status }) {
  const types = new Map(typing?.types.map((type) => [type.number, type]));
  const match = [...types.values()].find((type) => type.name === status.episode_type);
  const unusual = status.episode_type ? { name: translate("An unusual episode") } : undefined;
  return ({ start, end }) =>
    types.get(typeNumbers.get(start)) ?? (end === status.end ? (match ?? unusual) : undefined);
}

export function applySiteSettings({ timezone, language }) {
  setTimezone(timezone);
  selectLanguage(language);
}

/** Updates `state`, and returns what has changed. `reloadAll` treats everything as changed. */
export async function refreshState(reloadAll) {
  const status = await readDocument("status");
  const hasChanged = (...keys) =>
    reloadAll || keys.some((key) => status[key] !== state.status[key]);
  const changed = {
    site: hasChanged("settings"),
    frames: hasChanged("settings", "revision", "first", "end", "episode_type", "is_fresh"),
    types: hasChanged("run"),
  };
  const [site, typing] = await Promise.all([
    changed.site ? readDocument("site") : state.site,
    changed.types ? readDocument("types") : state.typing,
  ]);
  Object.assign(state, { site, status, typing });
  if (changed.site) applySiteSettings(site);
  if (changed.frames || changed.types) clearCache();
  if (changed.types)
    typeNumbers = new Map(typing?.episodes.map(({ start, type }) => [start, type]));
  if (changed.frames || changed.types) state.getEpisodeType = createTypeLookup(state);
  return changed;
}
