// The pollutant on display: PM2.5, unless a report's site document has a `pollutant` entry.

import { PM25_RAMP } from "hazecut/palette.js";

const site = JSON.parse(document.getElementById("site")?.textContent ?? "{}");

export const POLLUTANT = site.pollutant ?? { label: "PM2.5", ramp: PM25_RAMP, guideline_hours: 24 };
