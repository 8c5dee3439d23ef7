// JSON values in localStorage. Where the browser denies it, they last until the page is closed.

const fallback = new Map();

export function readStored(key) {
  try {
    return JSON.parse(localStorage.getItem(key));
  } catch {
    return fallback.get(key) ?? null;
  }
}

export function writeStored(key, value) {
  try {
    localStorage.setItem(key, JSON.stringify(value));
  } catch {
    fallback.set(key, value);
  }
}
