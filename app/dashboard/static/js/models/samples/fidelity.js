// A version's samples, drawn over real rows.

import { askVersion } from "../../api.js";
import { binLabels, overlaid } from "../../charts/overlay.js";
import { scatter } from "../../charts/scatter.js";
import { h } from "../../dom.js";
import { counted, fixed, percent } from "../../format.js";
import { entries, questionForm } from "../../ui/asking.js";
import { field, submit } from "../../ui/forms.js";
import { warnings, warningsOf } from "../../ui/notices.js";
import { card, tiles } from "../../ui/parts.js";
import { paged, searchablePages, table } from "../../ui/tables.js";
import { UNKNOWN_CODES } from "../rows/field.js";
import { moreOptions, rowsWithOptions, trainingRows, wasFittedOn } from "../rows/options.js";

const PAIRS = [
  ["Pair", ({ columns }) => h("span.wrapped", columns.join(" and "))],
  ["Distance", ({ distance }) => fixed(distance), "number"],
  ["By chance", ({ chance }) => fixed(chance), "number"],
];

const columnChart = ({ name, states, edges, real, sampled, distance, chance, outside }) =>
  h(
    "section.stack",
    { "aria-label": name },
    h("div", h("h4", name), h("p.hint", `Distance ${fixed(distance)}, and ${fixed(chance)} by chance.`, outside > 0 && ` ${percent(outside)} of samples lie beyond the data.`)),
    overlaid(states ?? binLabels(edges.slice(1, -1)), [{ name: "Real", shares: real }, { name: "Sampled", shares: sampled }], { bins: !states }),
  );

function pairCharts(pairs) {
  const axes = { x: "Association in real rows", y: "In samples", diagonal: true };
  return [
    h("div", h("h3", "Pairs of columns"), h("p.hint", "A pair on the diagonal is as strongly associated in samples as in real rows (Cramér’s V).")),
    h("div.halves", scatter(pairs.map(({ real, sampled, columns }) => [real, sampled, null, null, columns.join(" and ")]), axes), paged(pairs, 7, (some) => table(PAIRS, some))),
  ];
}

function report(answer, trainedOn) {
  const { rows, samples, mean_column: column, mean_pair: pair, nearness, columns, pairs, privacy } = answer;
  const distance = (title, own) => own && [title, fixed(own.distance), `${fixed(own.chance)} by chance`];
  const caution = trainedOn && " The model was fitted on these rows, so they show copying well, but flatter its faithfulness.";
  return [
    warnings(warningsOf(answer)),
    h("p.muted", `${counted(samples, "sample")} beside ${counted(rows, "real row")}.`, caution),
    tiles([
      distance("Distance of columns", column),
      distance("Distance of pairs", pair),
      ["Copies of real rows", percent(nearness.copies), `${percent(nearness.chance_copies)} by chance`],
      nearness.real && ["To the nearest real row", fixed(nearness.sampled.median), `${fixed(nearness.real.median)} from a real one`],
    ]),
    h("p.notice.warn", privacy),
    h("div", h("h3", "Columns"), h("p.hint", "The least faithful come first.")),
    searchablePages(columns, 6, "Find a column", (some) => h("div.overlays", some.map(columnChart))),
    pairs.length > 0 && pairCharts(pairs),
  ];
}

export function fidelityCard(version, datasets, { saved, keep }) {
  const first = saved.dataset ? saved : trainingRows(version);
  const rows = rowsWithOptions(datasets, first, ["weights"], { label: "Real rows", training: trainingRows(version) });
  const count = field("Samples to draw", h("input", { type: "number", min: 1, value: saved.n, placeholder: 10000 }), { name: "n" });

  async function answer(signal) {
    const body = { ...entries(element), ...rows.values() };
    return report(await askVersion(version, "fidelity", body, signal), wasFittedOn(version, body.dataset));
  }
  const { element, ask } = questionForm(
    { answer, codes: UNKNOWN_CODES, remember: (asked) => keep({ ...entries(element), asked }) },
    rows.element,
    moreOptions(rows.hasOptions || saved.n != null, count, rows.options),
    h("div.row", submit("Compare")),
  );
  if (saved.asked) ask();
  return card({ title: "Fidelity", about: "How far samples are from real rows, from 0 to 1." }, element);
}
