import { h } from "../../dom.js";
import { field } from "../../ui/forms.js";
import { columnChoice, optionFields } from "../fields/options.js";

export function regressorTask() {
  const target = columnChoice("Choose a column", { required: true });
  const options = optionFields("RegressorJob", [
    { name: "scale", label: "Scale of the target" },
    { name: "pairs", label: "Most pairs of columns" },
  ]);
  return {
    predicts: true,
    main: h("div.fields", field("Number to predict", target, { name: "target" })),
    more: options.fields,
    useColumns: (used) => target.offer(used.filter(({ min }) => min != null).map(({ name }) => name)),
    request: () => ({ method: "regressor", target: target.value, ...options.values() }),
  };
}
