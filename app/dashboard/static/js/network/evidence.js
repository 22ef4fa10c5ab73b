// The evidence that is set, and what the service said of it.

import { h } from "../dom.js";
import { number, percent } from "../format.js";
import { radios } from "../ui/forms.js";
import { failure, warnings } from "../ui/notices.js";
import { iconButton } from "../ui/parts.js";
import { nodeTitle, stateTitle } from "./annotations.js";

export const modeSwitch = (view, onChange) =>
  radios("segments", "What setting a node means", [[false, "Observe"], [true, "Intervene"]], view.intervene, onChange);

function remark(view, answer) {
  const sampled = answer.method === "exact" ? "" : " The figures are sampled, not exact.";
  if (!view.evidence.size) return sampled;
  const ticks = "A tick on a bar marks where it was without";
  if (view.intervene) return `These nodes are forced, so only their descendants move. ${ticks}.${sampled}`;
  const counted = [...view.evidence.keys()].every((name) => view.nodes.get(name)?.states);
  const chance = counted
    ? `This evidence has a probability of ${percent(Math.exp(answer.log_evidence))}.`
    : `This evidence has a log-density of ${number(answer.log_evidence)}.`;
  return `${chance} ${ticks} it.${sampled}`;
}

export function evidenceList(view, { answer, error }, { onEvidence, onClear }) {
  function chip([name, value]) {
    const node = view.nodes.get(name) ?? { name };
    const clear = iconButton("close", `Clear ${nodeTitle(node)}`, () => onEvidence(name, null));
    return h("li.chip.evidence", h("span", `${nodeTitle(node)} = ${stateTitle(node, value)}`), clear);
  }
  const clear = view.evidence.size > 1 && h("li", h("button.button.quiet.small", { onclick: onClear }, "Clear all"));
  return [
    view.evidence.size > 0
      ? h("ul.chips", [...view.evidence].map(chip), clear)
      : h("p.muted", "Click a state in the graph, and every other node shows what follows from it."),
    error && failure(error),
    answer && h("p.hint", { role: "status" }, remark(view, answer)),
    warnings(answer?.warnings),
  ];
}
