import { h } from "../../dom.js";
import { field, select } from "../../ui/forms.js";
import { optionFields } from "../fields/options.js";

export function updateTask({ models }) {
  const choices = [["", "Choose a model"], ...models.map(({ name }) => name)];
  const chosen = select(choices, { required: true });
  const base = h("input", { placeholder: "latest" });
  const options = optionFields("UpdateJob", [
    { name: "decay", label: "Weight of the old rows", hint: "Below 1, the past fades." },
    { name: "missing", label: "Rows with missing cells" },
  ]);
  return {
    // Its base settles the model's name, its columns and their bins.
    continues: true,
    main: h(
      "div.fields",
      field("Model to update", chosen, { name: "model" }),
      field("From version", base, { name: "base", hint: "A number or an alias." }),
      options.fields,
    ),
    more: [],
    useColumns() {},
    request: () => ({ method: "update", model: chosen.value, base: base.value.trim() || "latest", ...options.values() }),
  };
}
