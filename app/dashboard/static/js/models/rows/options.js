// A choice of rows, with the options of a request that say how they are read.

import { fill, h } from "../../dom.js";
import { number } from "../../format.js";
import { entries } from "../../ui/asking.js";
import { field, refuse, select } from "../../ui/forms.js";
import { disclosure } from "../../ui/parts.js";
import { rowsField } from "./field.js";

const AS_FITTED = "As in the fit";
const WEIGHT_KINDS = [["", "Not said"], ["frequency", "Counts of rows"], ["sampling", "Sampling weights"]];
const OPTIONS = {
  weights: { label: "Weights", column: "None" },
  weight_kind: { label: "The weights are", choices: WEIGHT_KINDS },
  id_column: { label: "Name rows by", column: "No column", hint: "In downloads." },
  time: { label: "Time column", column: AS_FITTED },
  sequence: { label: "Series column", column: AS_FITTED },
  step: { label: "Step", hint: "Times are rounded to it, such as 1 day." },
  time_format: { label: "Time format", hint: "day_first, month_first, or a pattern such as %d/%m/%Y." },
  time_zone: { label: "Time zone", hint: "Such as Europe/Rome." },
};
export const OF_TIME = ["time", "sequence", "step", "time_format", "time_zone"];

/** The rows that a version was fitted on, counted as its fit counted them. */
export const trainingRows = ({ lineage, training }) => ({ dataset: lineage.dataset, weights: training?.weights, weight_kind: training?.weight_kind });

export const wasFittedOn = ({ lineage }, id) => (lineage.datasets ?? [lineage.dataset]).includes(id);

/** The fit's weights, for any dataset that has their column. */
export const weightsIn = (dataset, { weights, weight_kind }) => (dataset?.columns.some(({ name }) => name === weights) ? { weights, weight_kind } : {});

/** Open if any of them holds something, so that nothing out of sight changes an answer. */
export const moreOptions = (open, ...fields) => Object.assign(disclosure("More options", h("div.fields", fields)), { open });

/**
 * saved: the request's fields at first. names: those of `OPTIONS` that it takes, for `options`.
 * none: what a choice of no dataset means. Without it one is needed, and none is guessed.
 * training: the `trainingRows`, whose weights come with a choice of any dataset that has them.
 */
export function rowsWithOptions(datasets, saved, names, { label, none, training = {} } = {}) {
  const rows = rowsField(datasets, { label, none: none ?? "Choose a dataset", chosen: saved.dataset, onUnknown: saved.on_unknown });
  const options = h("div.contents");

  function option(name, value) {
    const { label: own, column, choices, hint } = OPTIONS[name];
    const offered = column ? [["", column], ...rows.dataset().columns.map((each) => each.name)] : choices;
    return field(own, offered ? select(offered, { value }) : h("input", { value, placeholder: AS_FITTED }), { name, hint });
  }
  let shownFor;
  function offer(values) {
    if (shownFor === rows.dataset()) return;
    shownFor = rows.dataset();
    fill(options, shownFor && names.map((name) => option(name, values[name])));
    if (Object.keys(entries(options)).length) options.closest("details")?.setAttribute("open", "");
  }
  offer(saved);
  rows.element.addEventListener("change", () => offer({ ...weightsIn(rows.dataset(), training), ...entries(options) }));

  return {
    element: rows.element,
    options,
    hasOptions: names.some((name) => saved[name]),
    dataset: rows.dataset,
    values() {
      const own = rows.values();
      if (!own.dataset && !none) throw refuse("dataset", "Choose a dataset, or upload one.");
      return { ...own, ...entries(options) };
    },
  };
}

/** Of an interval. A link may name a level that is not among the usual ones. */
export function levelChoice(value) {
  const levels = new Set([0.8, 0.9, 0.95, 0.99, Number(value)].filter((level) => level > 0 && level < 1).sort());
  return select([...levels].map((level) => [level, `${number(100 * level)}%`]), { value });
}
