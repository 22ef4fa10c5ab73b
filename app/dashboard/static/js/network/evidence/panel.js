// The nodes that are set, and what the service said of them.

import { h, refill } from "../../dom.js";
import { number, percent } from "../../format.js";
import { radios } from "../../ui/forms.js";
import { warnings, warningsOf } from "../../ui/notices.js";
import { iconButton } from "../../ui/parts.js";
import { nodeTitle, stateTitle } from "../annotations.js";
import { evidenceValue, isRange } from "./values.js";

function chance(given, { log_evidence: log }) {
  const observed = given.used().filter(({ forced }) => !forced);
  if (!observed.length) return null;
  const counted = observed.every(({ name, value }) => given.nodes.get(name).states || isRange(value));
  if (!counted) return `This evidence has a log-density of ${number(log)}.`;
  return `This evidence has a ${Math.exp(log) > 0 ? `probability of ${percent(Math.exp(log))}` : `log-probability of ${number(log)}`}.`;
}

export function remarks(given, answer) {
  const used = given.used();
  const said = [
    chance(given, answer),
    used.some(({ forced }) => forced) && "A forced node is cut from its parents.",
    used.length > 0 && "In the graph, ticks and dashed curves show how it was with nothing set.",
  ].filter(Boolean);
  return [said.length > 0 && h("p.hint", { role: "status" }, said.join(" ")), warnings(warningsOf(answer))];
}

function setting(node, text) {
  const sign = !isRange(evidenceValue(node, text)) ? "= " : /^[<>≤≥]/.test(text) ? "" : "from ";
  return `${nodeTitle(node)} ${sign}${stateTitle(node, text)}`;
}

/** below: what follows the chips. `refresh` draws them again. */
export function evidencePanel({ given, nodes, dynamic }, { onEvidence, onClear, onMode }, ...below) {
  const [list, title] = [h("div.stack"), h("h2", { tabindex: -1 }, "Evidence")];
  const nodeOf = (name) => nodes.get(name) ?? { name, states: [] };

  function clear(name, at) {
    onEvidence(name, null);
    const left = [...list.querySelectorAll(".chip .square")];
    (left[at] ?? left.at(-1) ?? title).focus();
  }

  function chip([name, { text, forced }], at) {
    const [node, unused] = [nodeOf(name), given.fault(name)];
    const turn = h(
      "button.how",
      {
        "data-key": `how ${name}`,
        title: forced ? "Observe it instead" : "Force it instead",
        "aria-label": `Force ${nodeTitle(node)}`,
        "aria-pressed": forced,
        disabled: given.fault(name, { text, forced: !forced }) != null,
        onclick: () => onEvidence(name, text, !forced),
      },
      forced ? "forced" : "observed",
    );
    const look = unused ? "unused" : forced ? "forced" : "evidence";
    return h("li.chip", { class: look }, h("span", setting(node, text)), !unused && turn, iconButton("close", `Clear ${nodeTitle(node)}`, () => clear(name, at)));
  }

  function refresh() {
    const all = given.all.size > 1 && h("li", h("button.button.quiet.small", { onclick: () => (onClear(), title.focus()) }, "Clear all"));
    const unused = [...given.all].filter(([name]) => given.fault(name));
    refill(
      list,
      given.all.size > 0 ? h("ul.chips", [...given.all].map(chip), all) : h("p.muted", "Click a state in the graph, and every other node shows what follows from it."),
      warnings(unused.map(([name, { text }]) => ({ message: `${setting(nodeOf(name), text)} is left out. ${given.fault(name)}` }))),
    );
    element.hidden = dynamic && !given.all.size;
  }

  const mode = !dynamic && radios("segments", "What setting a node means", [[false, "Observe"], [true, "Intervene"]], given.forcing, onMode);
  const element = h("section.stack.given", { "aria-label": "Evidence" }, h("header", title, mode), list, below);
  return { element, refresh };
}
