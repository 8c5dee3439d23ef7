// Ground-truth boundary marks, kept in localStorage and downloaded for `hazecut evaluate`.

import { createHtml, replaceChildren } from "hazecut/dom.js";
import { translate, translatePlural } from "hazecut/i18n.js";
import { buildLink } from "hazecut/route.js";
import { readStored, writeStored } from "hazecut/storage.js";
import { formatDateTime } from "hazecut/time.js";

/**
 * Reports of different towns can share a name and an origin, so a key holds one entry per area.
 * An entry belongs to `site` if its center is in the middle half of the site's area, which
 * tolerates a new analysis with other sensors. Every call reads storage, which other tabs write.
 */
function openMarkStore({ name, bounds: { north, south, west, east } }) {
  const key = `hazecut marks 2 ${name}`;
  const center = { lat: (north + south) / 2, lon: (west + east) / 2 };
  const isOwnEntry = ({ lat, lon }) =>
    Math.abs(lat - center.lat) <= (north - south) / 4 &&
    Math.abs(lon - center.lon) <= (east - west) / 4;
  const readEntries = () => readStored(key) ?? [];
  const sortDistinct = (times) => [...new Set(times)].sort((first, second) => first - second);
  return {
    readTimes: () =>
      sortDistinct(readEntries().flatMap((entry) => (isOwnEntry(entry) ? entry.times : []))),
    writeTimes(times) {
      const otherEntries = readEntries().filter((entry) => !isOwnEntry(entry));
      writeStored(key, [...otherEntries, { ...center, times }]);
    },
  };
}

function downloadLabels(times) {
  const lines = times.map((time) => new Date(time * 1000).toISOString().replace(".000", ""));
  const text = ["time", ...lines, ""].join("\n");
  createHtml("a", {
    href: `data:text/csv,${encodeURIComponent(text)}`,
    download: "labels.csv",
  }).click();
}

/** `onToggle` marks the displayed hour. `onChange` is called after any other change. */
export function createMarks(site, onToggle, onChange) {
  const { readTimes, writeTimes } = openMarkStore(site);
  // Version 1 has no area, so its marks may be another town's: only the user can assign them.
  const unassignedKey = `hazecut marks 1 ${site.name}`;
  const readUnassignedTimes = () => readStored(unassignedKey) ?? [];
  let clearedTimes = [];
  let listedTimes;

  function toggleTime(time) {
    const times = readTimes();
    writeTimes(times.includes(time) ? times.filter((other) => other !== time) : [...times, time]);
  }

  /** A clicked button gives up focus, so that Space then plays instead of repeating `action`. */
  const createButton = (action, ...children) =>
    createHtml(
      "button",
      {
        click(event) {
          action();
          if (event.detail > 0) event.currentTarget.blur();
          onChange();
        },
      },
      children,
    );

  function clearOrRestoreMarks() {
    const times = readTimes();
    writeTimes(times.length ? [] : clearedTimes);
    clearedTimes = times;
  }

  function importUnassignedMarks() {
    writeTimes([...readTimes(), ...readUnassignedTimes()]);
    writeStored(unassignedKey, []);
  }

  function renderListItem(time) {
    const removeMark = () => {
      toggleTime(time);
      (readTimes().length ? summary : markButton).focus();
    };
    const label = formatDateTime(time);
    const button = createButton(removeMark, translate("Remove"));
    button.ariaLabel = translate("Remove the mark at {time}", { time: label });
    const link = createHtml("a", { href: buildLink({ hour: time }) }, label);
    return createHtml("li", {}, link, button);
  }

  const markButton = createButton(onToggle);
  markButton.ariaKeyShortcuts = "M";
  const saveButton = createButton(() => downloadLabels(readTimes()));
  const clearButton = createButton(clearOrRestoreMarks);
  const importButton = createButton(importUnassignedMarks);
  const [summary, list] = [createHtml("summary", {}, translate("List marks")), createHtml("ul")];
  const details = createHtml("details", {}, summary, list);

  function renderButtons(time) {
    const [times, unassignedCount] = [readTimes(), readUnassignedTimes().length];
    markButton.textContent = times.includes(time)
      ? translate("Remove this mark")
      : translate("Mark a true boundary");
    saveButton.textContent = translatePlural(
      "Save {count} mark",
      "Save {count} marks",
      times.length,
    );
    clearButton.textContent = times.length ? translate("Clear marks") : translate("Undo clearing");
    importButton.textContent = translatePlural(
      "Import {count} older mark saved under this name",
      "Import {count} older marks saved under this name",
      unassignedCount,
    );
    saveButton.hidden = details.hidden = times.length === 0;
    clearButton.hidden = times.length + clearedTimes.length === 0;
    importButton.hidden = unassignedCount === 0;
    if (String(times) !== listedTimes) replaceChildren(list, times.map(renderListItem));
    listedTimes = String(times);
  }

  const buttons = [markButton, saveButton, clearButton, importButton];
  const element = createHtml("div", { class: "marks" }, buttons, details);
  addEventListener("storage", () => element.isConnected && onChange());
  return { element, listTimes: readTimes, toggleTime, renderButtons };
}
