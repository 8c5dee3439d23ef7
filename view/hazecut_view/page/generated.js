// Translation of the English text that the analysis generates and stores: names of types, their
// descriptions, events' narratives and associations. The text is parsed against the templates of
// generated.po, whose ids begin with `PREFIX`. A sentence that fits none stays as it is.

import { CATALOGS } from "hazecut/catalogs.js";
import { getLanguage } from "hazecut/i18n.js";

const PREFIX = "generated|";
const NUMBER = /^-?[\d.:]+%?$/;
const VERBATIM_PLACEHOLDERS = ["label", "unit", "name"]; // These accept untranslatable text.
const MAX_SENTENCE_LENGTH = 400;

let templates; // Each is {parts, translation}. Literals and placeholder names alternate in `parts`.
const parsedTexts = new Map();

const listTemplates = () =>
  Object.entries(CATALOGS[getLanguage()] ?? {})
    .filter(([id]) => id.startsWith(PREFIX))
    .map(([id, translation]) => ({
      parts: id.slice(PREFIX.length).split(/\{(\w+)\}/),
      translation,
    }));

/** Returns the translated value of each placeholder, or null unless `text` matches `parts`. */
function matchParts(text, [literal, placeholder, ...remainingParts]) {
  if (!text.startsWith(literal)) return null;
  const tail = text.slice(literal.length);
  if (!placeholder) return tail ? null : {};
  for (let length = tail.length; length > 0; length--) {
    const values = matchParts(tail.slice(length), remainingParts);
    const source = tail.slice(0, length);
    const fallback = VERBATIM_PLACEHOLDERS.includes(placeholder) ? source : null;
    const value = values && (parseText(source) ?? fallback);
    if (value) return { ...values, [placeholder]: value };
  }
  return null;
}

function findTranslation(text) {
  for (const { parts, translation } of templates) {
    const values = text.endsWith(parts.at(-1)) && matchParts(text, parts);
    if (values) return translation.replace(/\{(\w+)\}/g, (_, name) => values[name]);
  }
  return null;
}

function parseText(text) {
  if (NUMBER.test(text)) return text;
  if (text.length > MAX_SENTENCE_LENGTH) return null;
  if (!parsedTexts.has(text)) parsedTexts.set(text, findTranslation(text));
  return parsedTexts.get(text);
}

export function translateGenerated(text) {
  if (getLanguage() === "en") return text;
  templates ??= listTemplates();
  const sentences = text.split(/(?<=\.) (?=[A-Z\d])/);
  return sentences
    .map((sentence) => parseText(sentence) ?? `${sentence} `)
    .join("")
    .trim();
}
