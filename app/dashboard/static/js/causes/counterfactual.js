// What would have been in one case, had one node been set.

import { h } from "../dom.js";
import { number, percent } from "../format.js";
import { mapOf } from "../links.js";
import { rowFields } from "../models/row-fields.js";
import { field, group, select, submit } from "../ui/forms.js";
import { warnings } from "../ui/notices.js";
import { card } from "../ui/parts.js";
import { paged, table } from "../ui/tables.js";
import { asking, range, valueControl, valueOf } from "./parts.js";

const WOULD = [
  ["Node", ([name]) => name],
  ["Would have been", ([, text]) => text],
];

const byState = (figures, format) => [...mapOf(figures)].map(([state, figure]) => `${state}: ${format(figure)}`).join("; ");

function report({ marginals, moments, bounds, warnings: notices }) {
  const outcomes = [
    ...[...mapOf(moments)].map(([name, { mean, sd }]) => [name, sd > 0 ? `${number(mean)} ± ${number(sd)}` : number(mean)]),
    ...[...mapOf(marginals)].map(([name, own]) => [name, byState(own, percent)]),
    ...[...mapOf(bounds)].map(([name, own]) => [name, own ? byState(own, (ends) => range(ends, percent)) : "Not determined"]),
  ];
  return [warnings(notices), outcomes.length ? paged(outcomes, 10, (some) => table(WOULD, some)) : h("p.muted", "That node affects no other, so nothing else would have changed.")];
}

export function counterfactualCard(version, nodes) {
  const seen = rowFields([...nodes.values()]);
  const cause = version.network.edges.find(([parent]) => nodes.has(parent))?.[0];
  const node = select([...nodes.keys()], { value: cause, onchange: offerValue });
  let value = valueControl(nodes.get(node.value));
  let valueField = field("Set to", value, { name: "do" });

  function offerValue() {
    value = valueControl(nodes.get(node.value));
    valueField.replaceWith((valueField = field("Set to", value, { name: "do" })));
  }

  const request = () => ({ evidence: Object.fromEntries(seen.values()), do: { [node.value]: valueOf(value) } });
  return card(
    { title: "Counterfactual", about: "What would have been in one case. Leave out whatever you do not know." },
    asking(
      version,
      "counterfactual",
      request,
      report,
      group("evidence", h("h3", "What was seen"), seen.element),
      h("h3", "What is set instead"),
      h("div.inline", field("Node to set", node), valueField, submit("Ask what would have been")),
    ),
  );
}
