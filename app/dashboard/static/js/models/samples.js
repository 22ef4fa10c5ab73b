// Rows that a version draws or fills in, and how faithful its draws are.

import { download, question, versionPath } from "../api.js";
import { chosenNodes } from "../causes/chosen-nodes.js";
import { measuredNodes, valueControl, valueOf } from "../causes/parts.js";
import { hasCauses } from "../causes/tab.js";
import { datasetOption, datasetsToOffer } from "../datasets/choices.js";
import { fill, h } from "../dom.js";
import { fixed, percent } from "../format.js";
import { isDynamic } from "../graph/lags.js";
import { field, form, select, submit } from "../ui/forms.js";
import { warnings } from "../ui/notices.js";
import { card, tiles, toast } from "../ui/parts.js";
import { paged, table } from "../ui/tables.js";

const DISTANCES = [
  ["Distance", ({ distance }) => fixed(distance), "number"],
  ["By chance", ({ chance }) => fixed(chance), "number"],
];
const COLUMNS = [["Column", ({ name }) => name], ...DISTANCES, ["Beyond the data", ({ outside }) => percent(outside), "number"]];
const PAIRS = [["Pair", ({ columns }) => columns.join(" and ")], ...DISTANCES];

function fidelity({ mean_column: column, mean_pair: pair, nearness, columns, pairs, privacy, warnings: found }) {
  const distance = (title, own) => own && [title, fixed(own.distance), `${fixed(own.chance)} by chance`];
  return [
    tiles([
      distance("Distance of columns", column),
      distance("Distance of pairs", pair),
      ["Copies of real rows", percent(nearness.copies), `${percent(nearness.chance_copies)} by chance`],
      nearness.real && ["To the nearest real row", fixed(nearness.sampled.median), `${fixed(nearness.real.median)} from a real one`],
    ]),
    h("p.notice.warn", privacy),
    warnings(found),
    h("div.halves", paged(columns, 10, (some) => table(COLUMNS, some)), pairs.length > 0 && paged(pairs, 10, (some) => table(PAIRS, some))),
  ];
}

function setting(node) {
  const control = valueControl(node);
  return { fields: field(`Set ${node.name} to`, control), read: () => valueOf(control) };
}

export async function samplesTab({ version }) {
  const datasets = await datasetsToOffer();
  const dynamic = isDynamic(version.network);
  const choice = () => select(datasets.map(datasetOption), { value: version.lineage.dataset });
  const [count, gappy, real, report] = [h("input", { type: "number", min: 1, value: 1000, required: true }), choice(), choice(), h("div.stack")];
  const settings = hasCauses(version) ? chosenNodes(measuredNodes(version.network), { name: "do", label: "Intervene on", controls: setting }) : null;

  async function save(name, route, body) {
    const options = { body: { ...body, numbers: true }, headers: { Accept: "text/csv" } };
    const { warnings: warned } = await download(`${version.model}-${name}.csv`, `${versionPath(version)}/${route}`, options);
    for (const { message } of warned) toast(message);
  }
  const compare = async () => fill(report, fidelity(await question(`${versionPath(version)}/fidelity`, { dataset: real.value })));
  const draw = () => save("samples", "sample", { n: count.valueAsNumber, do: Object.fromEntries(settings?.values() ?? []) });
  const asking = (onSubmit, control, verb, above) => form({ onSubmit }, above, h("div.inline", control, submit(verb)));
  return [
    card({ title: "Synthetic rows" }, asking(draw, field(dynamic ? "Steps" : "Rows", count, { name: "n" }), "Download samples", settings?.element)),
    datasets.length > 0 && [
      card({ title: "Fill in missing cells" }, asking(() => save("filled", "impute", { dataset: gappy.value }), field("Dataset to fill", gappy), "Download filled rows")),
      !dynamic &&
        card(
          { title: "Fidelity", about: "How far samples are from real rows, from 0 to 1." },
          asking(compare, field("Real rows", real), "Compare"),
          report,
        ),
    ],
  ];
}
