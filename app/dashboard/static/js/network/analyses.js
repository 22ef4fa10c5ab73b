// Questions about one node that are asked only once the user unfolds them.

import { latestOnly, question, versionPath } from "../api.js";
import { bars, divergingBars } from "../charts/bars.js";
import { fill, h } from "../dom.js";
import { fixed } from "../format.js";
import { field, select } from "../ui/forms.js";
import { warnings } from "../ui/notices.js";
import { disclosure } from "../ui/parts.js";
import { later } from "../ui/pending.js";

const SHOWN = 8;

function folded(title, node, view, answer, ...controls) {
  const place = h("div");
  const element = disclosure(title, controls, place);
  const ask = latestOnly(answer);
  function refresh() {
    ask.giveUp();
    if (!element.open) return;
    if (view.evidence.has(node.name)) fill(place, h("p.muted", `${node.name} is set. Clear it to ask this.`));
    else if (view.intervene && view.evidence.size) fill(place, h("p.muted", "This needs observations, not interventions."));
    else fill(place, later(() => ask({ target: node.name, evidence: Object.fromEntries(view.evidence) })));
  }
  element.addEventListener("toggle", refresh);
  return { element, refresh, giveUp: ask.giveUp };
}

export function information(version, node, view, nodeLink) {
  return folded("What to observe next", node, view, async (signal, body) => {
    const answer = await question(`${versionPath(version)}/information`, body, signal);
    const item = ({ variable, bits }) => [nodeLink(variable), bits / (answer.entropy_bits || 1), fixed(bits)];
    return [
      h("p.hint", `The bits that each node is expected to tell, of the ${fixed(answer.entropy_bits)} that are open.`),
      bars(answer.results.slice(0, SHOWN).map(item)),
      warnings(answer.warnings),
    ];
  });
}

export function sensitivity(version, node, view) {
  const state = select(node.states, { onchange: () => own.refresh() });
  async function ask(signal, body) {
    const answer = await question(`${versionPath(version)}/sensitivity`, { ...body, state: state.value, limit: SHOWN }, signal);
    function item(entry) {
      const given = Object.entries(entry.given).map((pair) => pair.join(" = ")).join(", ");
      return [`P(${entry.node} = ${entry.state}${given && ` | ${given}`})`, entry.derivative];
    }
    return [
      h("p.hint", "How fast its probability moves with each entry of a table."),
      divergingBars(answer.results.map(item), Math.abs(answer.results[0]?.derivative)),
      warnings(answer.warnings),
    ];
  }
  const own = folded("Which numbers matter most", node, view, ask, field("For the state", state));
  return own;
}
