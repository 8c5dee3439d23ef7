// Colors for PM2.5 values, GEI levels and group numbers.

import { POLLUTANT } from "hazecut/pollutant.js";

// Paul Tol's "muted" scheme, which is color-blind safe. Group 1 is the cleanest, so cool hues lead.
const GROUP_COLORS =
  "#88ccee #44aa99 #ddcc77 #cc6677 #aa4499 #882255 #332288 #999933 #117733".split(" ");

const parseChannels = (color) =>
  [1, 3, 5].map((offset) => parseInt(color.slice(offset, offset + 2), 16));
const formatHexColor = (rgb) =>
  `#${rgb.map((channel) => channel.toString(16).padStart(2, "0")).join("")}`;

const PM25_COLORS = POLLUTANT.ramp.flatMap(([from, color], stop) => {
  const [to, nextColor] = POLLUTANT.ramp[stop + 1] ?? [from + 1, color];
  const [low, high] = [parseChannels(color), parseChannels(nextColor)];
  return Array.from({ length: to - from }, (_, step) =>
    formatHexColor(
      low.map((channel, index) =>
        Math.round(channel + ((high[index] - channel) * step) / (to - from)),
      ),
    ),
  );
});

export const getPm25Color = (pm25) =>
  PM25_COLORS[Math.max(0, Math.min(Math.round(pm25), PM25_COLORS.length - 1))];

/** Maps `fraction` 0..1 to black..white, the paper's scale for GEI levels. */
export const getGrayColor = (fraction) => formatHexColor(Array(3).fill(Math.round(fraction * 255)));

export const getGroupColor = (number) =>
  number ? GROUP_COLORS[(number - 1) % GROUP_COLORS.length] : "#cfd5db";

/** Returns black or white, whichever has the higher WCAG contrast ratio against `color`. */
export function getTextColor(color) {
  const [red, green, blue] = parseChannels(color).map(
    (channel) => ((channel / 255 + 0.055) / 1.055) ** 2.4,
  );
  return 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.179 ? "#000000" : "#ffffff";
}

export const buildFillStyle = (color) => `background:${color};color:${getTextColor(color)}`;
