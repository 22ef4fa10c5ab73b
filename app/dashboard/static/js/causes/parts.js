// What the three cards about causes share.

import { question, versionPath } from "../api.js";
import { fill, h } from "../dom.js";
import { form, select } from "../ui/forms.js";

export const ask = (version, route, body) => question(`${versionPath(version)}/${route}`, body);

/** A form, and under it what `report` gives for the button that was pressed. */
export function reporting(report, ...fields) {
  const place = h("div.stack.answer");
  async function onSubmit(button) {
    fill(place);
    fill(place, await report(button));
  }
  return [form({ onSubmit }, fields), place];
}

/** A form, and under it what `draw` makes of the answer to `request()`. */
export const asking = (version, route, request, draw, ...fields) => reporting(async () => draw(await ask(version, route, request())), fields);

export const measuredNodes = ({ nodes }) => new Map(nodes.filter(({ latent, auxiliary }) => !latent && !auxiliary).map((node) => [node.name, node]));

/** blank: what it means to give no value. Without it, one is needed. */
export const valueControl = ({ states }, blank, value) =>
  states
    ? select(blank ? [["", blank], ...states] : states, { value })
    : h("input", { type: "number", step: "any", placeholder: blank, required: !blank, value });

export const valueOf = (control) => (control.type === "number" && control.value ? control.valueAsNumber : control.value || null);

export const range = (ends, format) => ends && ends.map((end) => format(end)).join(" to ");

export const listed = (names) => names.join(", ") || "Nothing";

export const parentsText = (parents) => (parents ? listed(parents) : "Such that it has no effect");

const instrumentText = ({ node, given }) => (given.length ? `${node} (given ${listed(given)})` : node);

/** The facts of an effect that is not identified. */
export const obstacles = ({ path, instruments }) => [
  ["Open path", path?.join(" − ")],
  ["Instruments", instruments.length > 0 && instruments.map(instrumentText).join("; ")],
];
