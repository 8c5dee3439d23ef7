// The names and explanations of a reading's flags.

import { translate } from "hazecut/i18n.js";
import { VALID_FLAGS } from "hazecut/constants.js";

const listFlags = () => ({
  "no position": [translate("no position"), translate("The sensor's position is not known.")],
  "outside area": [
    translate("outside area"),
    translate("The sensor is far outside the mapped area."),
  ],
  "cannot correct": [
    translate("cannot correct"),
    translate("A measurement that its calibration needs is missing."),
  ],
  "too few readings": [
    translate("too few readings"),
    translate("The sensor reported for too little of the hour."),
  ],
  "out of range": [
    translate("out of range"),
    translate("The value is beyond what a sensor can measure."),
  ],
  zero: [translate("zero"), translate("It read exactly zero, which points to a fault.")],
  stuck: [translate("stuck"), translate("It repeated one value for too long.")],
  disagrees: [
    translate("disagrees"),
    translate("It has differed from its neighbours for too long to be trusted."),
  ],
  spike: [translate("spike"), translate("It jumped briefly, and nothing confirmed the jump.")],
  dip: [translate("dip"), translate("It fell far below its neighbours.")],
  local: [
    translate("local"),
    translate(
      "It is far above its neighbours. That may be smoke close to it; no other sensor confirms it.",
    ),
  ],
  unconfirmed: [
    translate("unconfirmed"),
    translate("This is a single reading that nothing confirms yet."),
  ],
  "too few sensors": [
    translate("too few sensors"),
    translate("Too few sensors reported to make a map."),
  ],
});

/** A flag of a later version is shown by its label. */
export function describeFlag(flag) {
  const [name, explanation] = listFlags()[flag] ?? [flag, ""];
  return { name, explanation };
}

/** Whether a value with `flag` is a measurement of the site's air. */
export const isValueValid = (flag) => !flag || VALID_FLAGS.includes(flag);
