// The player: the selected hour and timeline length (both in the route), playback and shortcuts.

import { createHtml, createIconButton, createNote, setButtonIcon } from "hazecut/dom.js";
import { translate } from "hazecut/i18n.js";
import { createMarks } from "hazecut/marks.js";
import { getRoute, updateRoute } from "hazecut/route.js";
import { isLive, loadPeriod } from "hazecut/source.js";
import { DAY, HOUR, formatWeekdayTime } from "hazecut/time.js";
import { createTimeline } from "hazecut/timeline.js";

const WEEK = 7 * DAY;
const FRAME_MILLISECONDS = 140;
// Browsers throttle history updates (Safari to 100 in 10 s), so a run of seeks writes only its last.
const ROUTE_DEBOUNCE_MILLISECONDS = 250;
const WINDOW_LENGTHS = {
  days: 3 * DAY,
  week: WEEK,
  month: 31 * DAY,
  year: 366 * DAY,
  all: Infinity,
};
const DEFAULT_WINDOW = innerWidth < 700 ? "days" : "week";
const ICONS = {
  play: "M4 2l10 6-10 6z",
  pause: "M3 2h4v12H3zm6 0h4v12H9z",
  previous: "M3 3h2v10H3zm10 0v10L5 8z",
  next: "M11 3h2v10h-2zM3 3v10l8-5z",
};

const listWindowLabels = () => ({
  days: translate("3 days"),
  week: translate("Week"),
  month: translate("Month"),
  year: translate("Year"),
  all: translate("All"),
});

function getWindowName() {
  const { timeline } = getRoute().parameters;
  return Object.hasOwn(WINDOW_LENGTHS, timeline) ? timeline : DEFAULT_WINDOW;
}

/** Calls `requestRender()` when the selection changes. Playback waits while `isRendering()`. */
export function createPlayer(state, requestRender, isRendering) {
  let pendingSeek = null; // {hour, hash}: a seek that the route does not hold yet.
  let routeTimer;
  let playbackTimer = null;
  let [windowStart, windowEnd] = [null, null];

  const getLatestHour = () => state.status.end - HOUR;
  const getSelectedHour = () =>
    (pendingSeek?.hash === location.hash ? pendingSeek : getRoute()).hour;
  const isAtPresent = () =>
    state.status.end === null || (getSelectedHour() ?? Infinity) >= state.status.end;

  function getDisplayedHour() {
    const { first } = state.status;
    const time = getSelectedHour() ?? (isLive ? Infinity : first);
    return Math.max(first, Math.min(Math.floor(time / HOUR) * HOUR, getLatestHour()));
  }

  function commitSeek() {
    if (pendingSeek?.hash === location.hash)
      updateRoute({ hour: pendingSeek.hour }, { notify: false });
    pendingSeek = null;
  }

  /** On a hub, a `time` after the latest frame selects the present. */
  function seekHour(time) {
    const hour = Math.max(state.status.first, Math.min(time, getLatestHour()));
    pendingSeek = { hour: isLive && time > hour ? null : hour, hash: location.hash };
    clearTimeout(routeTimer);
    routeTimer = setTimeout(commitSeek, ROUTE_DEBOUNCE_MILLISECONDS);
    requestRender();
  }

  /** Loads the timeline's window, which moves only when `time` falls outside it. */
  function loadWindow(time) {
    const { first, end } = state.status;
    const length = Math.min(WINDOW_LENGTHS[getWindowName()], end - first);
    if (windowEnd === null || time >= windowEnd || time < windowEnd - length) {
      windowEnd = time + Math.ceil(length / 2 / HOUR) * HOUR;
    }
    windowEnd = Math.max(first + length, Math.min(end, windowEnd));
    windowStart = windowEnd - length;
    return loadPeriod(Math.floor(windowStart / WEEK) * WEEK, Math.ceil(windowEnd / WEEK) * WEEK);
  }

  /** `period` is the result of `loadWindow(time)`. */
  function renderControls(time, period) {
    timeline.renderView(
      { period, start: windowStart, end: windowEnd, getEpisodeType: state.getEpisodeType },
      time,
      marks.listTimes(),
    );
    marks.renderButtons(time);
    Object.assign(slider, {
      min: state.status.first,
      max: getLatestHour(),
      value: getDisplayedHour(),
    });
    slider.ariaValueText = formatWeekdayTime(time);
    if (windowSelect.value !== getWindowName()) windowSelect.value = getWindowName();
    latestButton.disabled = isLive ? isAtPresent() : time === getLatestHour();
  }

  function pausePlayback() {
    clearInterval(playbackTimer);
    playbackTimer = null;
    setButtonIcon(playButton, translate("Play"), ICONS.play);
  }

  function togglePlayback() {
    if (playbackTimer) return pausePlayback();
    if (getDisplayedHour() === getLatestHour()) seekHour(windowStart);
    setButtonIcon(playButton, translate("Pause"), ICONS.pause);
    playbackTimer = setInterval(() => {
      if (!element.isConnected) return pausePlayback();
      if (isRendering()) return;
      if (getDisplayedHour() === getLatestHour()) pausePlayback();
      seekHour(getDisplayedHour() + HOUR);
    }, FRAME_MILLISECONDS);
  }

  /** Widens the search exponentially, since years of boundaries are slow to fetch. */
  async function seekBoundary(direction) {
    const { first, end } = state.status;
    const time = getDisplayedHour();
    for (let searchRadius = WEEK; ; searchRadius *= 8) {
      const { boundaries } = await loadPeriod(
        Math.max(first, time - searchRadius),
        Math.min(end, time + searchRadius),
      );
      const boundary =
        direction > 0
          ? boundaries.find((candidate) => candidate.time > time)
          : boundaries.findLast((candidate) => candidate.time < time);
      if (boundary) return seekHour(boundary.time);
      if (direction > 0 ? time + searchRadius >= end : time - searchRadius <= first)
        return seekHour(time + direction * searchRadius);
    }
  }

  function toggleMark() {
    marks.toggleTime(getDisplayedHour());
    requestRender();
  }

  const getCursorTime = () => (isLive && isAtPresent() ? state.status.end : getDisplayedHour());
  const keyActions = {
    " ": togglePlayback,
    ArrowLeft: ({ shiftKey }) => seekHour(getCursorTime() - (shiftKey ? DAY : HOUR)),
    ArrowRight: ({ shiftKey }) => seekHour(getCursorTime() + (shiftKey ? DAY : HOUR)),
    p: () => seekBoundary(-1),
    n: () => seekBoundary(1),
    Home: () => seekHour(state.status.first),
    End: () => seekHour(Infinity),
    m: toggleMark,
  };

  function handleKeyDown(event) {
    const { key, target } = event;
    const action = keyActions[key.length === 1 ? key.toLowerCase() : key];
    const isUsedByControl = target.matches(key === " " ? "select, button, summary" : "select");
    const isBrowserShortcut = event.ctrlKey || event.metaKey || event.altKey;
    const isShown = element.isConnected && !element.hidden;
    if (!action || !isShown || isUsedByControl || isBrowserShortcut) return;
    event.preventDefault();
    action(event);
  }

  function changeWindow() {
    commitSeek();
    updateRoute({ parameters: { timeline: windowSelect.value } });
  }

  const timeline = createTimeline(seekHour);
  const marks = createMarks(state.site, toggleMark, requestRender);
  const playButton = createIconButton(translate("Play"), ICONS.play, togglePlayback);
  playButton.className = "play";
  const latestButton = createHtml(
    "button",
    { click: () => seekHour(Infinity) },
    isLive ? translate("Now") : translate("Latest"),
  );
  const slider = createHtml("input", {
    type: "range",
    step: HOUR,
    "aria-label": translate("Hour, in the whole history"),
    input: () => seekHour(slider.valueAsNumber),
  });
  const windowSelect = createHtml(
    "select",
    { "aria-label": translate("Length of the timeline"), change: changeWindow },
    Object.entries(listWindowLabels()).map(([value, label]) =>
      createHtml("option", { value }, label),
    ),
  );
  const element = createHtml(
    "div",
    { class: "player", hidden: true },
    createHtml(
      "div",
      { class: "controls" },
      createIconButton(translate("Previous boundary"), ICONS.previous, () => seekBoundary(-1)),
      playButton,
      createIconButton(translate("Next boundary"), ICONS.next, () => seekBoundary(1)),
      slider,
      latestButton,
      windowSelect,
    ),
    timeline.element,
    createHtml(
      "div",
      { class: "help" },
      createNote(
        translate(
          "Bars are the town mean. A boundary (▲ rise, ▼ fall, ◆ shift) is found when the score passes the dashed line.",
        ),
        createHtml(
          "span",
          { class: "keys" },
          translate("Keys: space plays, ← → step, P and N jump, M marks."),
        ),
      ),
      marks.element,
    ),
  );
  addEventListener("keydown", handleKeyDown);
  // Any other navigation starts from a route that holds the displayed hour.
  addEventListener("pointerdown", commitSeek, { capture: true });
  return { element, getDisplayedHour, isAtPresent, loadWindow, renderControls };
}
