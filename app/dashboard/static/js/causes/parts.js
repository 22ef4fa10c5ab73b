// What the three cards about causes share.

import { h } from "../dom.js";
import { percent } from "../format.js";
import { select } from "../ui/forms.js";

/** blank: what it means to give no value. Without it, one is needed. */
export const valueControl = ({ states }, blank, value) =>
  states
    ? select(blank ? [["", blank], ...states] : states, { value })
    : h("input", { type: "number", step: "any", placeholder: blank, required: !blank, value });

export const shareRange = (ends) => ends && ends.map(percent).join(" to ");

export const listed = (names) => names.join(", ") || "Nothing";

export const parentsText = (parents) => (parents ? listed(parents) : "Such that it has no effect");

const instrumentText = ({ node, given }) => (given.length ? `${node} (given ${listed(given)})` : node);

/** The facts of an effect that is not identified. */
export const obstacles = ({ path, instruments }) => [
  ["Open path", path?.join(" − ")],
  ["Instruments", instruments.length > 0 && instruments.map(instrumentText).join("; ")],
];
