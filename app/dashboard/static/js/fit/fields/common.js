// The options that every kind of fit has.

import { h } from "../../dom.js";
import { field, select } from "../../ui/forms.js";
import { experimentFields } from "./experiments.js";
import { columnChoice, optionFields } from "./options.js";

const VALIDATIONS = {
  folds5: ["5-fold cross-validation", { folds: 5 }],
  folds10: ["10-fold cross-validation", { folds: 10 }],
  holdout: ["Hold out 20% of the rows", { holdout: 0.2 }],
  none: ["None", null],
};
const BINS = [
  ["quantile", "Bins of equal counts"],
  ["width", "Bins of equal width"],
  ["mdl", "Bins that part the classes"],
];
const WEIGHT_KINDS = [
  ["frequency", "Counts of cases"],
  ["sampling", "Shares of a population"],
];

export function commonFields(dataset, { predicts, hasClass, continues }, memory) {
  const choices = Object.entries(VALIDATIONS).map(([value, [text]]) => [value, text]);
  const validation = select(choices, { value: predicts ? "folds5" : "none", onchange: update });
  const target = columnChoice("None");
  const targetField = field("Column to score", target, { name: "validate.target", hint: "For accuracy and calibration, or a number’s errors." });
  const binning = select([["", predicts ? "Automatic" : "Keep as numbers"], ...BINS], { onchange: update });
  const bins = h("input", { type: "number", min: 2, placeholder: "Automatic" });
  const binsField = field("Most bins", bins, { name: "discretize.bins" });
  const parted = columnChoice("Choose a column");
  const partedField = field("Column of the classes", parted, { name: "discretize.target" });
  const weights = columnChoice(continues ? "As before" : dataset.read.weights ? "The file's" : "None");
  weights.offer(dataset.columns.filter((column) => column.min != null).map(({ name }) => name));
  const weightKind = select([["", continues ? "As before" : "Counts, with a warning if in doubt"], ...WEIGHT_KINDS]);
  const experiments = experimentFields(dataset, continues ? "As before" : "None", memory("experiments"));
  const intervals = select([["", "Joint, if that is quick"], ["true", "Joint, however long it takes"], ["false", "None"]]);
  const plain = optionFields("MleJob", [
    { name: "time_limit", label: "Time limit in seconds", blank: "None" },
    { name: "seed", label: "Seed" },
  ]);

  function update() {
    targetField.hidden = predicts || validation.value === "none";
    binsField.hidden = !binning.value;
    partedField.hidden = hasClass || binning.value !== "mdl";
  }
  update();

  function values() {
    const [, split] = VALIDATIONS[validation.value];
    const binned = { ...(bins.value && { bins: bins.valueAsNumber }), ...(!partedField.hidden && parted.value && { target: parted.value }) };
    return {
      ...(split && { validate: { ...split, ...(target.value && !predicts && { target: target.value }) } }),
      ...(binning.value && { discretize: { method: binning.value, ...binned } }),
      ...(weights.value && { weights: weights.value }),
      ...(weightKind.value && { weight_kind: weightKind.value }),
      ...experiments.values(),
      ...(intervals.value && { intervals: intervals.value === "true" }),
      ...plain.values(),
    };
  }

  return {
    main: [field("Validation", validation, { name: "validate" }), targetField],
    more: [
      !continues && [field("Continuous columns", binning, { name: "discretize" }), binsField, partedField],
      field("Column of row weights", weights, { name: "weights" }),
      field("The weights are", weightKind, { name: "weight_kind" }),
      field("Intervals after missing cells", intervals, { name: "intervals" }),
      plain.fields,
      !predicts && experiments.field,
    ],
    experiments: !predicts && experiments.targets,
    useColumns(used) {
      const names = used.map(({ name }) => name);
      for (const choice of [target, parted]) choice.offer(names);
      experiments.useNames(names);
    },
    values,
  };
}

/** Whether the shared options take a column for weights or experiments, so that it is no node. */
export const describesRows = ({ weights, interventions }, name) => name === weights || name === interventions?.column;
