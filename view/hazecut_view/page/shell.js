// The header, the footer and the selected tab.

import { createHtml, replaceChildren } from "hazecut/dom.js";
import { formatDuration } from "hazecut/formatting.js";
import { LANGUAGE_NAMES, getLanguage, translate } from "hazecut/i18n.js";
import { renderAttributions } from "hazecut/reading.js";
import { addRouteListener, buildLink, buildPageUrl, getRoute } from "hazecut/route.js";
import { isLive } from "hazecut/source.js";
import { refreshState, state } from "hazecut/state.js";
import { formatDateTime } from "hazecut/time.js";
import { VIEWS } from "hazecut/views.js";

const [header, container, footer] = ["header", "#view", "footer"].map((selector) =>
  document.querySelector(selector),
);
let renderCount = 0;

const getViewName = () => (Object.hasOwn(VIEWS, getRoute().view) ? getRoute().view : "watch");
const getText = (content) => createHtml("div", {}, content).textContent;

/** `options` are [value, label]. A change loads `buildUrl(value)`. */
const createLinkSelect = (label, options, selected, buildUrl) =>
  createHtml(
    "select",
    { "aria-label": label, change: ({ target }) => location.assign(buildUrl(target.value)) },
    options.map(([value, text]) =>
      createHtml("option", { value, selected: value === selected }, text),
    ),
  );

function showHeader() {
  const { name, sites = [], simulated } = state.site;
  const renderTab = ([view, { getTitle }]) =>
    createHtml("a", { href: buildLink({ view }), "data-view": view }, getTitle());
  document.title = `${name} · hazecut`;
  replaceChildren(
    header,
    createHtml("h1", {}, name),
    simulated && createHtml("span", { class: "badge" }, translate("Simulated data")),
    createHtml("nav", {}, Object.entries(VIEWS).map(renderTab)),
    sites.length > 1 &&
      createLinkSelect(
        translate("Site"),
        sites.map((site) => [site, site]),
        name,
        (site) => buildPageUrl({ site }, buildLink({ view: getViewName() })),
      ),
    createLinkSelect(translate("Language"), Object.entries(LANGUAGE_NAMES), getLanguage(), (lang) =>
      buildPageUrl({ lang }),
    ),
  );
}

function showFooter() {
  const { timezone } = state.site;
  replaceChildren(
    footer,
    translate("Times are in {timezone}. Made with hazecut.", { timezone }),
    getLanguage() !== "en" && [" ", translate("This translation was written by a language model.")],
    renderAttributions(state.site),
  );
}

async function showView() {
  const [name, renderId] = [getViewName(), ++renderCount];
  const content = await VIEWS[name].render(state);
  if (renderId !== renderCount) return;
  const isNewView = name !== container.dataset.view;
  container.dataset.view = document.body.dataset.view = name;
  for (const link of header.querySelectorAll("nav a")) {
    link.ariaCurrent = link.dataset.view === name ? "page" : null;
  }
  // Unchanged content is not replaced, which preserves focus and selection.
  const isShown = content === container.firstChild;
  if (!isShown && (isNewView || getText(content) !== container.textContent)) {
    const table = container.querySelector(".table");
    const [scrollLeft, hasFocus] = [table?.scrollLeft, table?.contains(document.activeElement)];
    const newTable = replaceChildren(container, content).querySelector(".table");
    if (!isNewView) newTable?.scrollTo(scrollLeft ?? 0, 0);
    if (hasFocus) newTable?.focus({ preventScroll: true });
  }
  await content.onShown?.();
}

async function handleNavigation() {
  const previousView = container.dataset.view;
  await showView();
  if (container.dataset.view !== previousView) scrollTo(0, 0);
}

/** `changed` maps the names of `dependsOn` to booleans. */
export async function showChanges(changed) {
  if (changed.site || VIEWS[getViewName()].dependsOn.some((name) => changed[name]))
    await showView();
}

export async function refreshShell(reloadAll) {
  const isFirstRefresh = state.status === null;
  const changed = await refreshState(reloadAll || isFirstRefresh);
  if (isFirstRefresh) addRouteListener(handleNavigation);
  if (changed.site) {
    showHeader();
    showFooter();
  }
  await showChanges({ ...changed, conditions: true });
}

/** Returns null unless the newest frame is stale. Its age is known only while `isConnected`. */
export function describeStaleMap(isConnected) {
  const { status } = state;
  if (!isLive || !status?.end || status.is_fresh) return null;
  const values = { time: formatDateTime(status.end), age: formatDuration(status.now - status.end) };
  return isConnected
    ? translate("The map is out of date: the newest frame ended on {time}, {age} ago.", values)
    : translate("The map is out of date: the newest frame ended on {time}.", values);
}
