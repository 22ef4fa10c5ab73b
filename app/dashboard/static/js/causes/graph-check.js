// The independences that a graph implies, tested on a dataset.

import { h } from "../dom.js";
import { counted, fixed, number } from "../format.js";
import { field, refuse, select, submit } from "../ui/forms.js";
import { warnings } from "../ui/notices.js";
import { card } from "../ui/parts.js";
import { paged, table } from "../ui/tables.js";
import { asking, listed } from "./parts.js";

const REJECTED = [
  ["Should be independent", ({ x, y }) => `${x} and ${y}`],
  ["Given", ({ given }) => listed(given)],
  ["Dependence, from 0 to 1", ({ correlation }) => fixed(correlation, 2), "number"],
  ["Adjusted p-value", ({ adjusted_p_value: p }) => (p < 0.0001 ? "<0.0001" : number(p)), "number"],
];

function report({ consistent, tested, rejections, rejected, warnings: notices }) {
  const verdict = `The rows reject ${consistent ? "none" : number(rejections)} of ${counted(tested, "independence")} tested.`;
  return [
    tested > 0 && h("p.notice", { role: "status", class: consistent ? "good" : "bad" }, verdict, consistent && " That does not prove the graph."),
    warnings(notices),
    rejected.length > 0 && paged(rejected, 10, (some) => table(REJECTED, some)),
    rejected.length < rejections && h("p.hint", `The clearest ${number(rejected.length)} are listed.`),
  ];
}

export function graphCheckCard(version, datasets) {
  const dataset = select([["", "Choose a dataset"], ...datasets], { value: version.lineage.dataset });
  function request() {
    if (!dataset.value) throw refuse("dataset", "Choose the rows to test the graph on.");
    return { dataset: dataset.value };
  }
  return card(
    { title: "Check the graph", about: "A missing edge implies an independence, which rows can contradict." },
    asking(version, "check-graph", request, report, h("div.inline", field("Dataset", dataset, { name: "dataset" }), submit("Check the graph"))),
  );
}
