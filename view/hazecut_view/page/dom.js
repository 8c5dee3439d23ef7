// DOM builders. Strings become text nodes, so user-supplied names are never parsed as markup.

function fillElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false && value != null) element.setAttribute(name, value);
  }
  return replaceChildren(element, children);
}

export const createHtml = (tag, attributes = {}, ...children) =>
  fillElement(document.createElement(tag), attributes, children);

export const createSvg = (tag, attributes = {}, ...children) =>
  fillElement(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Children may be nested in arrays. `false` and `null` are skipped. */
export function replaceChildren(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat(Infinity)) {
    if (child !== false && child != null) element.append(child);
  }
  return element;
}

/** `name` is the accessible name, and `iconPath` is SVG path data in a 16 × 16 box. */
export function setButtonIcon(button, name, iconPath) {
  button.title = button.ariaLabel = name;
  const icon = createSvg("svg", { viewBox: "0 0 16 16" }, createSvg("path", { d: iconPath }));
  return replaceChildren(button, icon);
}

export const createIconButton = (name, iconPath, click) =>
  setButtonIcon(createHtml("button", { click }), name, iconPath);

export const createNote = (...text) => createHtml("p", { class: "note" }, text);

export const createSection = (title, ...children) =>
  createHtml("section", {}, createHtml("h2", {}, title), children);

export const createSwatch = (color) =>
  createHtml("span", { class: "swatch", style: `background:${color}` });

/** `columns` are [heading, row => cell], or results of the `define*Column` functions. */
export function createTable(rows, columns) {
  const createRow = (tag, getContent) =>
    createHtml(
      "tr",
      {},
      columns.map((column) => createHtml(tag, { class: column[2] }, getContent(column))),
    );
  return createHtml(
    "div",
    { class: "table", tabindex: 0 },
    createHtml(
      "table",
      {},
      createHtml(
        "thead",
        {},
        createRow("th", ([heading]) => heading),
      ),
      createHtml(
        "tbody",
        {},
        rows.map((row) => createRow("td", ([, renderCell]) => renderCell(row))),
      ),
    ),
  );
}

export const defineNumberColumn = (heading, renderCell) => [heading, renderCell, "number"];
export const defineTextColumn = (heading, renderCell) => [heading, renderCell, "text"];

/** Creates a <details> element that calls `buildContent` when first opened. */
export function createDetails(title, buildContent) {
  const details = createHtml("details", {}, createHtml("summary", {}, title));
  details.addEventListener("toggle", () => details.append(buildContent()), { once: true });
  return details;
}
