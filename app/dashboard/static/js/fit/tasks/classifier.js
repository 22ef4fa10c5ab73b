// A task gives its `main` and `more` fields, is told the columns in use, and makes the request.
// Its `check` refuses what is only half entered.

import { h } from "../../dom.js";
import { field, refuse } from "../../ui/forms.js";
import { columnChoice, merged, optionFields, priorFields } from "../fields/options.js";

export function classifierTask({ kinds }) {
  let columns = [];
  const target = columnChoice("Choose a column", { required: true, onchange: askForCuts });
  const cuts = h("input", { required: true, placeholder: "12, 30" });
  const cutsField = field("Cut points", cuts, {
    name: "discretize.cuts",
    hint: "This column is continuous. Give the numbers that part its classes, with commas between, or choose “Predict a number”.",
  });
  const options = optionFields("ClassifierJob", [
    { name: "algorithm", label: "Algorithm" },
    { name: "k", label: "Parents beside the class", when: (value) => value("algorithm") === "kdb" },
  ]);
  const prior = priorFields("Smoothed");

  function askForCuts() {
    const column = columns.find(({ name }) => name === target.value);
    cutsField.hidden = !column || kinds.of(column) !== "continuous";
  }

  const points = () => cuts.value.split(",").map((text) => (text.trim() ? Number(text) : NaN));

  return {
    predicts: true,
    hasClass: true,
    main: h("div.fields", field("Column to predict", target, { name: "target" }), cutsField, options.fields),
    more: prior.fields,
    useColumns(used) {
      columns = used;
      target.offer(used.map(({ name }) => name));
      askForCuts();
    },
    check() {
      if (!cutsField.hidden && !points().every(Number.isFinite)) throw refuse("discretize.cuts", "Give numbers, such as 12, 30.");
    },
    request: () => ({
      method: "classifier",
      target: target.value,
      ...(!cutsField.hidden && { discretize: { cuts: Object.fromEntries([[target.value, points()]]) } }),
      ...merged(options, prior),
    }),
  };
}
