// Questions that are asked only once the user unfolds them.

import { askVersion } from "../../api.js";
import { bars, divergingBars } from "../../charts/bars.js";
import { fill, h } from "../../dom.js";
import { condition, fixed, number, percent } from "../../format.js";
import { field, select } from "../../ui/forms.js";
import { warnings, warningsOf } from "../../ui/notices.js";
import { disclosure } from "../../ui/parts.js";
import { answerPlace } from "../../ui/pending.js";
import { searchablePages, table } from "../../ui/tables.js";
import { nodeTitle, stateTitle } from "../annotations.js";

const SHOWN = 8;

/** node: the one that is asked about, if any. `refresh` asks again if the evidence has changed. */
function folded(title, node, given, answer, ...controls) {
  const place = answerPlace();
  const element = disclosure(title, controls, place);
  let asked;
  function ask() {
    place.giveUp();
    asked = JSON.stringify(given.used());
    if (!element.open) fill(place);
    else if (node && given.of(node.name)) fill(place, h("p.muted", `${nodeTitle(node)} is set. Clear it to ask this.`));
    else if (!given.isPlain()) fill(place, h("p.muted", "This needs observed values, not ranges or forced nodes."));
    else place.show((signal) => answer(signal, { target: node?.name, evidence: given.fields().evidence }));
  }
  element.addEventListener("toggle", ask);
  return { element, ask, refresh: () => asked === JSON.stringify(given.used()) || ask(), giveUp: place.giveUp };
}

export function explanation(version, { given, nodes }, nodeLink) {
  return folded("Most probable explanation", null, given, async (signal, body) => {
    const answer = await askVersion(version, "mpe", body, signal);
    const found = Object.entries(answer.assignment).map(([name, value]) => ({ name, value }));
    if (!found.length) return h("p.muted", "Every node is set, so nothing is left to explain.");
    const shown = ({ name, value }) => (typeof value === "string" ? stateTitle(nodes.get(name), value) : number(value));
    const chance = answer.probability > 0 ? `a probability of ${percent(answer.probability)}` : `a log-probability of ${number(answer.log_probability)}`;
    const said = [
      found.some(({ value }) => typeof value === "string") && `The likeliest states of all the other nodes together, with ${chance}. A node’s own likeliest state may differ.`,
      found.some(({ value }) => typeof value !== "string") && "A number is at its mean, given the states.",
    ];
    return [
      h("p.hint", said.filter(Boolean).join(" ")),
      warnings(warningsOf(answer)),
      searchablePages(found, 10, "Find in the explanation", (some) => table([["Node", ({ name }) => nodeLink(name)], ["Value", shown]], some)),
    ];
  });
}

export function information(version, node, given, nodeLink) {
  return folded("What to observe next", node, given, async (signal, body) => {
    const answer = await askVersion(version, "information", body, signal);
    const item = ({ variable, bits }) => [nodeLink(variable), bits / (answer.entropy_bits || 1), fixed(bits)];
    return [
      h("p.hint", `The bits that each node is expected to tell, of the ${fixed(answer.entropy_bits)} that are open.`),
      bars(answer.results.slice(0, SHOWN).map(item)),
      warnings(warningsOf(answer)),
    ];
  });
}

export function sensitivity(version, node, given) {
  const state = select(node.states, { onchange: () => own.ask() });
  async function ask(signal, body) {
    const answer = await askVersion(version, "sensitivity", { ...body, state: state.value, limit: SHOWN }, signal);
    function item(entry) {
      const parents = condition(entry.given);
      return [`P(${entry.node} = ${entry.state}${parents && ` | ${parents}`})`, entry.derivative];
    }
    return [
      h("p.hint", "How fast its probability moves with each entry of a table."),
      divergingBars(answer.results.map(item), Math.abs(answer.results[0]?.derivative)),
      warnings(warningsOf(answer)),
    ];
  }
  const own = folded("Which numbers matter most", node, given, ask, field("For the state", state));
  return own;
}
