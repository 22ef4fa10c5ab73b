// The independences that a graph implies, tested on a dataset.

import { askVersion } from "../api.js";
import { h } from "../dom.js";
import { counted, fixed, number } from "../format.js";
import { UNKNOWN_CODES } from "../models/rows/field.js";
import { moreOptions, rowsWithOptions, trainingRows } from "../models/rows/options.js";
import { entries, questionForm } from "../ui/asking.js";
import { field, submit } from "../ui/forms.js";
import { warnings } from "../ui/notices.js";
import { card } from "../ui/parts.js";
import { paged, table } from "../ui/tables.js";
import { listed } from "./parts.js";

const REJECTED = [
  ["Should be independent", ({ x, y }) => h("span.wrapped", `${x} and ${y}`)],
  ["Given", ({ given }) => h("span.wrapped", listed(given))],
  ["Dependence, 0 to 1", ({ correlation }) => fixed(correlation, 2), "number"],
  ["Adjusted p-value", ({ adjusted_p_value: p }) => (p > 0 ? number(p) : "About 0"), "number wide-only"],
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

export function graphCheckCard(version, datasets, { saved, keep }) {
  const training = trainingRows(version);
  const rows = rowsWithOptions(datasets, saved.dataset ? saved : training, ["weights", "weight_kind"], { training });
  const alpha = h("input", { type: "number", step: "any", value: saved.alpha, placeholder: 0.05 });
  const { element, ask: askAgain } = questionForm(
    {
      answer: async (signal) => report(await askVersion(version, "check-graph", { ...entries(element), ...rows.values() }, signal)),
      codes: UNKNOWN_CODES,
      remember: (asked) => keep({ ...entries(element), asked }),
    },
    rows.element,
    moreOptions(rows.hasOptions || saved.alpha != null, field("Chance of any false rejection", alpha, { name: "alpha" }), rows.options),
    h("div.row", submit("Check the graph")),
  );
  if (saved.asked) askAgain();
  return card({ title: "Check the graph", about: "A missing edge implies an independence, which rows can contradict." }, element);
}
