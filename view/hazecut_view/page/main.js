// The page's entry point. It shows the current conditions first, and then loads the tabs.

import { renderCurrentConditions, renderEmbeddedView } from "hazecut/current.js";
import { createHtml, replaceChildren } from "hazecut/dom.js";
import { translate } from "hazecut/i18n.js";
import { buildPageUrl, getRoute } from "hazecut/route.js";
import { hub, isLive, readSiteResource, siteSettings } from "hazecut/source.js";
import { applySiteSettings, state } from "hazecut/state.js";

const POLL_MILLISECONDS = hub?.simulated ? 1000 : 2000;
const SLOW_POLL_MILLISECONDS = hub?.simulated ? 1000 : 60_000; // For what changes hourly at most.
// Conditions older than this are withdrawn, even while a request is pending.
const CONDITIONS_TTL_MILLISECONDS = 8000;

const isEmbedded = isLive && new URLSearchParams(location.search).has("embed");
const [currentPanel, notices] = ["current", "notices"].map((id) => document.getElementById(id));
let shell; // The module shell.js, which an embedded page never loads.
let expiryTimer;
let slowPollTime = -Infinity;
let hasFailed = false;

function showCurrentConditions() {
  const render = isEmbedded ? renderEmbeddedView : renderCurrentConditions;
  const site = state.site ?? siteSettings;
  const content = createHtml("div", {}, state.conditions && render(site, state));
  // Unchanged blocks stay in the DOM, which preserves focus and selection.
  const [blocks, shownBlocks] = [[...content.children], [...currentPanel.children]];
  if (blocks.length !== shownBlocks.length) return replaceChildren(currentPanel, blocks);
  blocks.forEach((block, index) => {
    const shown = shownBlocks[index];
    if (block.textContent !== shown.textContent) shown.replaceWith(block);
  });
}

function showNotices(error) {
  const text = [error?.message, shell?.describeStaleMap(!error)].filter(Boolean).join(" ");
  if (notices.textContent !== text) notices.textContent = text;
}

function handleError(error) {
  hasFailed = true;
  state.conditions = null;
  showCurrentConditions();
  showNotices(error);
  // This render may itself need the hub, whose failure is already shown.
  if (state.status) shell.showChanges({ conditions: true }).catch(() => {});
}

function expireConditions() {
  handleError(document.hidden ? null : new Error(translate("The hub does not answer.")));
}

// A failed forecast must not hide the air now, and is shown as a missing one.
const readForecast = () => readSiteResource("forecast").catch(() => ({ hours: [], note: "" }));

async function refreshConditions() {
  const isSlowPollDue = hasFailed || performance.now() - slowPollTime >= SLOW_POLL_MILLISECONDS;
  const [conditions, forecast, site] = await Promise.all([
    readSiteResource("now"),
    isSlowPollDue && !isEmbedded ? readForecast() : state.forecast,
    isSlowPollDue && isEmbedded && readSiteResource(),
  ]);
  Object.assign(state, { conditions, forecast });
  if (site) applySiteSettings((state.site = { ...site, name: site.site }));
  if (isSlowPollDue) slowPollTime = performance.now();
  clearTimeout(expiryTimer);
  expiryTimer = setTimeout(expireConditions, CONDITIONS_TTL_MILLISECONDS);
  showCurrentConditions();
}

/** Yields first, so that the browser can paint the current conditions. */
async function loadShell() {
  await new Promise((resolve) => setTimeout(resolve));
  return import("hazecut/shell.js");
}

async function updatePage() {
  if (isLive) await refreshConditions();
  if (!isEmbedded) {
    shell ??= await loadShell();
    // The hub may have restarted with other settings during a failure.
    await shell.refreshShell(hasFailed);
    showCurrentConditions();
  }
  hasFailed = false;
  showNotices();
}

async function pollHub(isFirstPoll) {
  if (!document.hidden || isFirstPoll) await updatePage().catch(handleError);
  if (isLive) setTimeout(() => pollHub(false), POLL_MILLISECONDS);
}

function showSiteList() {
  const renderLink = ({ name }) =>
    createHtml("li", {}, createHtml("a", { href: buildPageUrl({ site: name }) }, name));
  replaceChildren(document.querySelector("h1"), "hazecut");
  replaceChildren(
    document.getElementById("view"),
    createHtml("p", {}, translate("This hub has no site of that name. It has:")),
    createHtml("ul", {}, hub.sites.map(renderLink)),
  );
}

addEventListener("unhandledrejection", ({ reason }) => handleError(reason));
document.body.dataset.view = isEmbedded ? "embed" : getRoute().view;
document.body.classList.toggle("live", Boolean(siteSettings));
applySiteSettings(siteSettings ?? {});
if (siteSettings) {
  // The name is pinned, so that a reload shows this site whatever the hub's default becomes.
  history.replaceState(null, "", buildPageUrl({ site: siteSettings.name }));
  document.querySelector("h1").textContent = siteSettings.name;
}
if (isLive && !siteSettings) showSiteList();
else pollHub(true);
