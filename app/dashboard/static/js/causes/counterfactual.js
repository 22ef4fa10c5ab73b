// What would have been in one case, had one node been set.

import { askVersion } from "../api.js";
import { h } from "../dom.js";
import { number, percent } from "../format.js";
import { mapOf } from "../links.js";
import { rowFields } from "../models/predict/row-fields.js";
import { formDraft, questionForm, valueOf } from "../ui/asking.js";
import { field, group, select, submit } from "../ui/forms.js";
import { warnings, warningsOf } from "../ui/notices.js";
import { card } from "../ui/parts.js";
import { paged, table } from "../ui/tables.js";
import { shareRange, valueControl } from "./parts.js";

const WOULD = [
  ["Node", ([name]) => h("span.wrapped", name)],
  ["Would have been", ([, text]) => text],
];

const byState = (figures, format) => [...mapOf(figures)].map(([state, figure]) => `${state}: ${format(figure)}`).join("; ");

function report(answer) {
  const { marginals, moments, bounds } = answer;
  const outcomes = [
    ...[...mapOf(moments)].map(([name, { mean, sd }]) => [name, sd > 0 ? `${number(mean)} ± ${number(sd)}` : number(mean)]),
    ...[...mapOf(marginals)].map(([name, own]) => [name, byState(own, percent)]),
    ...[...mapOf(bounds)].map(([name, own]) => [name, own ? byState(own, shareRange) : "Not determined"]),
  ];
  return [warnings(warningsOf(answer)), outcomes.length ? paged(outcomes, 10, (some) => table(WOULD, some)) : h("p.muted", "That node affects no other, so nothing else would have changed.")];
}

export function counterfactualCard(version, nodes) {
  const { saved, keep } = formDraft(version, "counterfactual");
  const seen = rowFields([...nodes.values()]);
  seen.set(mapOf(saved.evidence));
  const cause = nodes.has(saved.node) ? saved.node : version.network.edges.find(([parent]) => nodes.has(parent))?.[0];
  const node = select([...nodes.keys()], { value: cause, onchange: offerValue });
  let value = valueControl(nodes.get(node.value), null, cause === saved.node ? saved.value : null);
  let valueField = field("Set to", value, { name: "do" });

  function offerValue() {
    value = valueControl(nodes.get(node.value));
    valueField.replaceWith((valueField = field("Set to", value, { name: "do" })));
  }

  const evidence = () => Object.fromEntries(seen.values());
  function atItsNode(error) {
    if (error.option === "do" || !seen.blame(error)) throw error;
  }
  const answer = (signal) => askVersion(version, "counterfactual", { evidence: evidence(), do: { [node.value]: valueOf(value) } }, signal).then(report, atItsNode);
  const asker = questionForm(
    { answer, remember: (asked) => keep({ evidence: evidence(), node: node.value, value: valueOf(value), asked }) },
    group("evidence", h("h3", "What was seen"), seen.element),
    h("h3", "What is set instead"),
    h("div.inline", field("Node to set", node), valueField, submit("Ask what would have been")),
  );
  if (saved.asked && saved.node === node.value && saved.value === valueOf(value)) asker.ask();
  return card({ title: "Counterfactual", about: "What would have been in one case. Leave out whatever you do not know." }, asker.element);
}
