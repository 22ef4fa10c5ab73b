// Whether the graph lets an effect be known, and by which rule.

import { h } from "../dom.js";
import { words } from "../format.js";
import { warnings } from "../ui/notices.js";
import { facts } from "../ui/parts.js";
import { paged, table } from "../ui/tables.js";
import { causalGraph } from "./marks.js";
import { listed, obstacles, parentsText } from "./parts.js";

const sets = (all, column) => all.length > 0 && paged(all, 8, (some) => table([column], some));

export function identifyReport(network, answer) {
  const { treatment, outcome, identified, rule, mediators, formula, efficient_adjustment: efficient } = answer;
  const verdict = rule === "no_causal_path" ? "is zero" : `${identified ? "can" : "cannot"} be known from rows that show every measured node`;
  return [
    h("p.verdict", { role: "status" }, h("strong", identified ? "Identified" : "Not identified")),
    h("p.muted", `By the graph, the effect of ${treatment} on ${outcome} ${verdict}.`),
    warnings(answer.warnings),
    facts([
      ["Rule", rule && words(rule)],
      ["Efficient adjustment set", efficient && listed(efficient)],
      ["Mediators", mediators && listed(mediators)],
      ["Formula", formula && h("code", formula)],
      ...obstacles(answer),
    ]),
    causalGraph(network, answer, { adjustment: efficient, parents: answer.possible_parents }),
    sets(answer.adjustment, ["Minimal adjustment sets", listed]),
    sets(answer.possible_parents, ["The treatment’s causes may be", parentsText]),
  ];
}
