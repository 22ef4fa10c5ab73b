// What an effect rests on, or what stands in its way, marked on the graph.

import { h } from "../dom.js";
import { markedGraph } from "../graph/marked.js";

/** answer: of `identify` or `effect`. parents: the sets that may be the treatment's. */
export function causalGraph(network, answer, { adjustment, parents = [] }) {
  const { treatment, outcome, identified, mediators, instruments } = answer;
  const path = answer.path ?? [];
  const possible = parents.flatMap((own) => own ?? []);
  // A node with several parts shows the last of them.
  const parts = [
    [instruments.map(({ node }) => node), "good", "Instrument"],
    [possible, "warn", "May be a cause"],
    [path, "bad", "On the open path"],
    [mediators ?? [], "good", "Mediator"],
    [adjustment ?? [], "good", "Adjusted for"],
    [[treatment], "accent", "Treatment"],
    [[outcome], "accent", "Outcome"],
  ];
  const marks = new Map(parts.flatMap(([names, tone, badge]) => names.map((name) => [name, { tone, badge }])));
  const edges = [...path.slice(1).map((name, at) => [path[at], name]), ...possible.map((name) => [name, treatment])];
  const label = identified ? "What the effect rests on" : "Why it cannot be known";
  const why = path.length > 0 ? "The thick edges are a path that nothing measured blocks." : parents.length > 0 && "The search could not tell which way the treatment’s edges run.";
  return h("div.stack", h("div", h("h3", label), !identified && h("p.hint", why)), markedGraph(network, marks, { label, edges }));
}
