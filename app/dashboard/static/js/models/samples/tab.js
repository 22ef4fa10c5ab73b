// Rows that a version draws or fills in, and how faithful its draws are.

import { chosenNodes } from "../../causes/chosen-nodes.js";
import { valueControl } from "../../causes/parts.js";
import { hasCauses } from "../../causes/tab.js";
import { datasetsToOffer } from "../../datasets/choices.js";
import { h } from "../../dom.js";
import { isDynamic } from "../../graph/lags.js";
import { measuredNodes } from "../../graph/nodes.js";
import { mapOf } from "../../links.js";
import { entries, formDraft, valueOf } from "../../ui/asking.js";
import { field, form, select, submit } from "../../ui/forms.js";
import { icon } from "../../ui/icons.js";
import { card } from "../../ui/parts.js";
import { savedRows } from "../rows/download.js";
import { UNKNOWN_CODES } from "../rows/field.js";
import { OF_TIME, moreOptions, rowsWithOptions } from "../rows/options.js";
import { fidelityCard } from "./fidelity.js";

const FILLS = [["", "Automatic"], ["joint", "The likeliest whole row"], ["marginal", "Each cell by itself"]];

const whole = (value, attributes) => h("input", { type: "number", min: 1, value, ...attributes });

/** One value for each node that is chosen. title: from a node's name to its field's label. */
function nodeValues(nodes, name, label, title, chosen) {
  function controls(node, value) {
    const control = valueControl(node, null, value);
    return { fields: field(title(node.name), control), read: () => valueOf(control) };
  }
  return chosenNodes(nodes, { name, label, controls, chosen: mapOf(chosen) });
}

function keptForm(onSubmit, remember, ...content) {
  const element = form({ onSubmit, codes: UNKNOWN_CODES }, content);
  for (const type of ["input", "change"]) element.addEventListener(type, remember);
  return element;
}

function syntheticCard(version) {
  const { saved, keep } = formDraft(version, "sample");
  const [dynamic, nodes] = [isDynamic(version.network), measuredNodes(version.network)];
  const given = dynamic ? null : nodeValues(nodes, "evidence", "Only rows with", (name) => `${name} is`, saved.evidence);
  const set = hasCauses(version) ? nodeValues(nodes, "do", "Intervene on", (name) => `Set ${name} to`, saved.do) : null;
  const file = savedRows(version, "sample");
  const sizes = h(
    "div.inline",
    field(dynamic ? "Steps" : "Rows", whole(saved.n ?? 1000, { required: true }), { name: "n" }),
    dynamic && [
      field("Number of series", whole(saved.series, { placeholder: 1 }), { name: "series" }),
      field("First time", h("input", { value: saved.start, placeholder: "As in the fit" }), { name: "start", hint: "Such as 2025-01-31." }),
    ],
    field("Seed", whole(saved.seed, { min: 0, placeholder: 0 }), { name: "seed", hint: "Another seed gives other rows." }),
  );
  const request = () => ({ ...entries(sizes), evidence: Object.fromEntries(given?.values() ?? []), do: Object.fromEntries(set?.values() ?? []) });
  const draw = () => file.save("sample", { ...request(), numbers: true }, "samples");
  return card(
    { title: "Synthetic rows", about: "New rows, drawn from the model." },
    keptForm(draw, () => keep(request()), sizes, given?.element, set?.element, h("div.row", submit([icon("download"), "Download samples"]))),
    file.element,
  );
}

function fillCard(version, datasets, { saved, keep }) {
  const dynamic = isDynamic(version.network);
  const rows = rowsWithOptions(datasets, { dataset: version.lineage.dataset, ...saved }, dynamic ? OF_TIME : [], { label: "Dataset to fill" });
  const file = savedRows(version, "impute");
  const save = () => file.save("impute", { ...entries(element), ...rows.values(), numbers: true }, "filled", rows.dataset());
  const element = keptForm(
    save,
    () => keep(entries(element)),
    rows.element,
    moreOptions(
      rows.hasOptions || Boolean(saved.fill ?? saved.draws),
      field("Fill with", select(FILLS, { value: saved.fill }), { name: "fill" }),
      field("Random completions", whole(saved.draws, { placeholder: "None" }), { name: "draws", hint: "So many of each row, in its place." }),
      rows.options,
    ),
    h("div.row", submit([icon("download"), "Download filled rows"])),
  );
  return card({ title: "Fill in missing cells", about: "The same rows and columns, with the model’s estimate in each gap." }, element, file.element);
}

export async function samplesTab({ version }) {
  const [filling, comparing] = ["impute", "fidelity"].map((name) => formDraft(version, name));
  const datasets = await datasetsToOffer(version.lineage.dataset, filling.saved.dataset, comparing.saved.dataset);
  return [syntheticCard(version), fillCard(version, datasets, filling), !isDynamic(version.network) && fidelityCard(version, datasets, comparing)];
}
