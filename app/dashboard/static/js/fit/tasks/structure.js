import { fill, h } from "../../dom.js";
import { field, group } from "../../ui/forms.js";
import { disclosure } from "../../ui/parts.js";
import { edgeEditor } from "../fields/edge-editor.js";
import { merged, optionFields, priorFields } from "../fields/options.js";

const among = (...algorithms) => (value) => algorithms.includes(value("algorithm"));
const penalised = (value) => ["bic", "mdl", "aic"].includes(value("score")) && !among("pc", "fci")(value);
const resampled = (value) => value("bootstrap") > 0;

const MAIN = [
  { name: "algorithm", label: "Algorithm" },
  { name: "score", label: "Score" },
  { name: "max_parents", label: "Most parents", blank: "No limit" },
  { name: "bootstrap", label: "Bootstrap replicates", hint: "They give each edge a confidence." },
];
const MORE = [
  { name: "ess", label: "BDeu’s sample size", when: (value) => value("score") === "bdeu" },
  { name: "penalty", label: "Penalty factor", hint: "Above 1, it gives fewer edges.", when: penalised },
  { name: "effort", label: "Effort", when: among("order", "tabu", "anneal", "exact", "mcmc") },
  { name: "restarts", label: "Runs", when: among("hill_climb", "tabu", "anneal") },
  { name: "test", label: "Test of independence", when: among("pc", "fci") },
  { name: "alpha", label: "Significance level", when: among("pc", "fci") },
  { name: "max_conditioning", label: "Most variables given", blank: "No limit", when: among("pc", "fci") },
  { name: "chains", label: "Chains", when: among("mcmc") },
  { name: "samples", label: "Samples from each chain", when: among("mcmc") },
  { name: "edge_odds", label: "Prior odds of an edge", when: among("mcmc") },
  { name: "use_averaged", label: "Keep the averaged graph", when: resampled },
  { name: "min_confidence", label: "Least confidence of an edge", when: resampled },
];

function tierFields(kept) {
  const tiers = new Map(kept.read());
  const element = h("div.fields.narrow", { "data-unkept": true });
  let names = [];
  return {
    element,
    useNames(all) {
      names = all;
      const input = (name) =>
        h("input", { type: "number", min: 1, placeholder: "Any", value: tiers.get(name), oninput: ({ target }) => kept.write([...tiers.set(name, target.value)]) });
      fill(element, names.map((name) => field(name, input(name))));
    },
    tiers() {
      const byTier = Map.groupBy(names.filter((name) => tiers.get(name)), (name) => Number(tiers.get(name)));
      return [...byTier].sort(([a], [b]) => a - b).map(([, members]) => members);
    },
  };
}

export function structureTask({ memory }) {
  const main = optionFields("StructureJob", MAIN);
  const more = optionFields("StructureJob", MORE, main);
  const prior = priorFields("BDeu");
  const editor = edgeEditor("required", { required: "Require", forbidden: "Forbid" }, memory("edges"));
  const tiers = tierFields(memory("tiers"));
  let names = [];

  const constraints = disclosure("Required and forbidden edges", editor.element);
  constraints.open = memory("edges").read()?.length > 0;
  // A folded picture has no size, so it is drawn when it is opened.
  constraints.addEventListener("toggle", () => editor.useNodes(names));
  const order = h("p.hint", "Number the columns by when they happen. No edge runs back to a lower number.");
  return {
    findsLags: true,
    main: [h("div.fields", main.fields), constraints, disclosure("Tiers", group("tiers", order, tiers.element))],
    more: [more.fields, prior.fields],
    useColumns(used, inTime) {
      names = used.map(({ name }) => name);
      editor.allowLags(inTime);
      editor.useNodes(names);
      tiers.useNames(names);
    },
    check: editor.check,
    request: () => ({
      method: "structure",
      required: editor.edgesOf("required"),
      forbidden: editor.edgesOf("forbidden"),
      tiers: tiers.tiers(),
      ...merged(main, more, prior),
    }),
  };
}
