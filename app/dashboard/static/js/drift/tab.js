// Whether new rows differ from those that a version learned from.

import { datasetsToOffer } from "../datasets/choices.js";
import { h } from "../dom.js";
import { datasetName } from "../format.js";
import { askOnce, datasetQuestion } from "../models/rows/dataset-question.js";
import { matchingDataset, rowsField } from "../models/rows/field.js";
import { field, submit } from "../ui/forms.js";
import { card, disclosure } from "../ui/parts.js";
import { driftReport } from "./report.js";

export async function driftTab({ version, query, keep }) {
  const datasets = await datasetsToOffer(query.get("dataset"), query.get("reference"));
  const rows = rowsField(datasets, { label: "New rows", chosen: query.get("dataset") ?? matchingDataset(version, datasets), unknown: false });
  const none = version.fit.method === "import" ? "Choose a dataset" : "The version’s training rows";
  const reference = rowsField(datasets, { label: "Reference", name: "reference", none, chosen: query.get("reference"), unknown: false });
  const share = (name, placeholder) => h("input", { type: "number", min: 0, max: 1, step: "any", placeholder, value: query.get(name) });
  const limits = { alpha: share("alpha", "0.01"), min_size: share("min_size", "0.05") };

  function view() {
    const given = Object.entries(limits).filter(([, input]) => input.value);
    return { ...rows.values(), ...reference.values(), ...Object.fromEntries(given.map(([name, input]) => [name, Number(input.value)])) };
  }
  async function answer(asked, signal) {
    const names = [datasetName(rows.dataset(asked.dataset)), asked.reference ? datasetName(reference.dataset(asked.reference)) : "the training rows"];
    return driftReport(await askOnce(version, "drift", asked, signal), version, names);
  }
  const fields = card(
    { title: "Drift", about: "Whether new rows differ from those that the model learned from, and where." },
    h("div.halves", rows.element, reference.element),
    disclosure(
      "What counts as drift",
      h(
        "div.fields",
        field("Chance of a false alarm", limits.alpha, { name: "alpha", hint: "Over all the tests together." }),
        field("Smallest change", limits.min_size, { name: "min_size", hint: "A share that goes from 50% to 55% has a size of 0.05." }),
      ),
    ),
    h("div.row", submit("Check for drift")),
  );
  return datasetQuestion({ name: "drift", version, datasets, query, keep, view, answer, codes: { no_reference: "reference" } }, fields);
}
