// The page's state in its URL: `?site=NAME&lang=CODE#view/hour?parameter=value`.

const listeners = [];

/** `hour` is Unix seconds, or null for the present. */
export function getRoute() {
  const [path, query] = location.hash.slice(1).split("?");
  const [view, hour] = path.split("/");
  return {
    view: view || "watch",
    hour: /^-?\d{1,11}$/.test(hour) ? Number(hour) : null,
    parameters: Object.fromEntries(new URLSearchParams(query)),
  };
}

/** Parameters whose value is null are omitted. */
export function buildLink({ view = "watch", hour = null, parameters = {} }) {
  const query = new URLSearchParams(
    Object.entries(parameters).filter(([, value]) => value != null),
  );
  return `#${view}${hour === null ? "" : `/${hour}`}${query.size ? `?${query}` : ""}`;
}

/** Returns this page's URL with the query parameters `changes` set, or removed where null. */
export function buildPageUrl(changes, hash = location.hash) {
  const url = new URL(location);
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) url.searchParams.delete(name);
    else url.searchParams.set(name, value);
  }
  url.hash = hash;
  return url.href;
}

/** Merges `changes` into the route. `replace` adds no history entry. */
export function updateRoute(changes, { replace = false, notify = true } = {}) {
  const route = getRoute();
  const parameters = { ...route.parameters, ...changes.parameters };
  const link = buildLink({ ...route, ...changes, parameters });
  if (link === buildLink(route)) return;
  history[replace ? "replaceState" : "pushState"](null, "", link);
  if (notify) listeners.forEach((listener) => listener());
}

export function addRouteListener(listener) {
  listeners.push(listener);
  addEventListener("hashchange", listener);
}
