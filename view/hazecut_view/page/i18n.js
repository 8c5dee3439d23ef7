// Message lookup in the gettext catalogues. The `lang` query parameter selects the language; without
// it, a browser set to Chinese gets Traditional Chinese, and any other gets the site's language.

import { CATALOGS } from "hazecut/catalogs.js";
import { POLLUTANT } from "hazecut/pollutant.js";

export const LANGUAGE_NAMES = { en: "English", "zh-TW": "繁體中文" };

let language = "en";

export const getLanguage = () => language;
export const getLocale = () => (language === "en" ? "en-GB" : language);

export function selectLanguage(siteLanguage = "en") {
  const requested = new URLSearchParams(location.search).get("lang");
  const browserLanguage = navigator.language.startsWith("zh") ? "zh-TW" : siteLanguage;
  language = Object.hasOwn(LANGUAGE_NAMES, requested) ? requested : browserLanguage;
  document.documentElement.lang = language;
}

function findTranslation(message) {
  const catalog = CATALOGS[language] ?? {};
  return Object.hasOwn(catalog, message) ? catalog[message] : null;
}

// Messages are written for PM2.5, and a report of another pollutant substitutes its label.
const fillPlaceholders = (template, values) =>
  template
    ?.replaceAll("PM2.5", POLLUTANT.label)
    .replace(/\{(\w+)\}/g, (placeholder, name) => values[name] ?? placeholder);

/** Replaces each `{name}` in the translation of `message` by `values[name]`. */
export const translate = (message, values = {}) =>
  fillPlaceholders(findTranslation(message) ?? message, values);

/** `count` fills `{count}`. Chinese has a single plural form, keyed by `singular`. */
export function translatePlural(singular, plural, count, values = {}) {
  const template = findTranslation(singular) ?? (count === 1 ? singular : plural);
  return fillPlaceholders(template, { count: count.toLocaleString(getLocale()), ...values });
}
