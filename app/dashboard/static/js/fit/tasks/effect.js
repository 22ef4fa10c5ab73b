// A graph that is drawn for the sake of one effect.

import { h } from "../../dom.js";
import { field, refuse } from "../../ui/forms.js";
import { multiSelect } from "../fields/multi-select.js";
import { columnChoice } from "../fields/options.js";
import { drawnTask } from "./drawn.js";

export function effectTask(given) {
  const { dataset, memory } = given;
  const drawn = drawnTask(given);
  const [treatment, outcome] = [0, 1].map(() => columnChoice("Choose a column", { required: true, "data-unkept": true, onchange: changed }));
  const hint = "All that affects both, and came before the treatment. One that is left out biases the effect.";
  const causes = multiSelect("Common causes", { hint }, memory("causes"), changed);
  let names = [];

  const purpose = () => ({ tab: "causes", query: { treatment: treatment.value, outcome: outcome.value, dataset: dataset.id } });
  const offerCauses = () => causes.offer(names.filter((name) => name !== treatment.value && name !== outcome.value).map((name) => [name, name]));

  function changed() {
    memory("purpose").write(purpose());
    offerCauses();
    const ends = [...new Set([treatment.value, outcome.value])].filter(Boolean);
    drawn.supply("question", [...(ends.length > 1 ? [ends] : []), ...causes.values().flatMap((cause) => ends.map((end) => [cause, end]))]);
  }

  return {
    ...drawn,
    isStatic: true,
    purpose,
    main: [
      h(
        "div.fields",
        field("Treatment", treatment, { hint: "What could be changed." }),
        field("Outcome", outcome, { name: "outcome", hint: "What it may affect." }),
        causes.element,
      ),
      drawn.main,
    ],
    useColumns(used) {
      names = used.map(({ name }) => name);
      const asked = memory("purpose").read()?.query;
      treatment.offer(names, asked?.treatment);
      outcome.offer(names, asked?.outcome);
      offerCauses();
      drawn.useColumns(used, false);
    },
    check() {
      if (treatment.value === outcome.value) throw refuse("outcome", "Choose another column than the treatment.");
      drawn.check();
    },
  };
}
