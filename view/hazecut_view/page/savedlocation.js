// The user's saved location. It is kept in this browser only, and never in the URL or a request.

import { createHtml, replaceChildren } from "hazecut/dom.js";
import { isValueValid } from "hazecut/flags.js";
import { formatConcentration, formatDistance } from "hazecut/formatting.js";
import { translate } from "hazecut/i18n.js";
import { computeDistanceKm } from "hazecut/projection.js";
import { readStored, writeStored } from "hazecut/storage.js";

const buildKey = ({ name, bounds }) => `hazecut location ${JSON.stringify([name, bounds])}`;

/** Returns {lat, lon}, or null. */
export const readSavedLocation = (site) => readStored(buildKey(site));
export const writeSavedLocation = (site, location) => writeStored(buildKey(site), location);

function describeNearestSensor(location, markers) {
  const [nearest] = markers
    .filter(({ value, flag }) => value != null && isValueValid(flag))
    .map((marker) => ({ ...marker, distanceKm: computeDistanceKm(location, marker) }))
    .sort((first, second) => first.distanceKm - second.distanceKm);
  if (!nearest) return translate("No data");
  return translate("{value} at {name}, {distance} away", {
    value: formatConcentration(nearest.value),
    name: nearest.label,
    distance: formatDistance(nearest.distanceKm),
  });
}

/** Shows the value of the sensor nearest to the location. Calls `onChange()` when it is removed. */
export function createLocationCard(onChange) {
  let shownSite;
  const text = createHtml("span");
  const clearLocation = () => {
    writeSavedLocation(shownSite, null);
    onChange();
  };
  const element = createHtml(
    "p",
    { class: "saved-location", hidden: true },
    text,
    createHtml("button", { click: clearLocation }, translate("Forget")),
  );

  function renderLocation(site, markers) {
    const location = readSavedLocation((shownSite = site));
    element.hidden = !location;
    if (!location) return;
    const title = createHtml("strong", {}, translate("Your place:"));
    replaceChildren(text, title, " ", describeNearestSensor(location, markers));
  }

  return { element, renderLocation };
}
