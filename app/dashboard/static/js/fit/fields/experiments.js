// Rows from experiments: the column that marks them, and what each of its values set.

import { fill, h } from "../../dom.js";
import { field, fieldset, select } from "../../ui/forms.js";
import { columnChoice } from "./options.js";

/** With more, each value must be the name of the column that it set. */
const MOST_VALUES = 100;

export function experimentFields(dataset, blank, kept) {
  const chosen = new Map(kept.read());
  const column = columnChoice(blank, { onchange: draw });
  column.offer(dataset.columns.filter(({ states }) => states).map(({ name }) => name));
  const list = h("div.fields.narrow", { "data-unkept": true });
  const targets = fieldset("What each value set", "interventions.targets", list);
  let names = [];

  const nodes = () => names.filter((name) => name !== column.value);
  const states = () => dataset.columns.find(({ name }) => name === column.value)?.states ?? [];
  function targetOf(state) {
    const wanted = chosen.get(state) ?? state;
    return nodes().find((name) => name === wanted) ?? nodes().find((name) => name.toLowerCase() === wanted.toLowerCase()) ?? "";
  }

  function draw() {
    targets.hidden = !column.value || states().length > MOST_VALUES;
    const choice = (state) =>
      select([["", "Nothing"], ...nodes()], { value: targetOf(state), onchange: ({ target }) => kept.write([...chosen.set(state, target.value)]) });
    fill(list, !targets.hidden && states().map((state) => field(`“${state}” set`, choice(state))));
  }

  return {
    field: field("Column of interventions", column, { name: "interventions", hint: "It says which experiment each row is from." }),
    targets,
    useNames(all) {
      names = all;
      draw();
    },
    values() {
      const pairs = targets.hidden ? null : states().map((state) => [state, targetOf(state)]).filter(([, node]) => node);
      return column.value ? { interventions: { column: column.value, ...(pairs && { targets: Object.fromEntries(pairs) }) } } : {};
    },
  };
}
