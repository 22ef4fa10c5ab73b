import { fetchAllPages } from "../api.js";
import { datasetsToOffer } from "../datasets/choices.js";
import { samplesCard } from "../datasets/samples.js";
import { uploadForm } from "../datasets/upload.js";
import { fill, h } from "../dom.js";
import { go, links } from "../links.js";
import { can } from "../session.js";
import { draft, keepView } from "../state.js";
import { radios } from "../ui/forms.js";
import { warnings } from "../ui/notices.js";
import { empty, heading } from "../ui/parts.js";
import { loadSchemas } from "./fields/options.js";
import { taskForm } from "./form.js";
import { GOALS } from "./goals.js";
import { prefillFrom } from "./prefill.js";
import { fitDraft } from "./saved-state.js";
import { classifierTask } from "./tasks/classifier.js";
import { drawnTask } from "./tasks/drawn.js";
import { effectTask } from "./tasks/effect.js";
import { jointTask, seriesTask } from "./tasks/joint.js";
import { regressorTask } from "./tasks/regressor.js";
import { structureTask } from "./tasks/structure.js";
import { updateTask } from "./tasks/update.js";

const TASKS = {
  classifier: classifierTask,
  regressor: regressorTask,
  structure: structureTask,
  joint: jointTask,
  series: seriesTask,
  effect: effectTask,
  graph: drawnTask,
  update: updateTask,
};
const DELETED = { message: "A dataset of the earlier fit has been deleted. Check the table that is chosen below." };

/** For a graph that has no dataset of its own: the first with the most columns among its nodes. */
function bestFor(graph, datasets) {
  const nodes = new Set(graph?.nodes.map(({ name }) => name));
  const shared = ({ columns }) => columns.filter(({ name }) => nodes.has(name)).length;
  return nodes.size ? datasets.toSorted((a, b) => shared(b) - shared(a))[0]?.id : null;
}

export async function fitPage({ query, signal }) {
  const top = heading("New fit", { about: "Each fit makes a new version of a model. Earlier versions stay as they are." });
  if (!can("write")) return [top, empty("This key can only read", "Sign in with a write key to start a fit.")];
  const [origin, models] = await Promise.all([prefillFrom(query), fetchAllPages("/models"), loadSchemas()]);
  const last = draft("fit");
  const before = last.read() ?? {};
  let goal = [origin?.goal, query.get("task"), before.goal, "classifier"].find((name) => GOALS.has(name));
  const wanted = origin?.datasets ?? query.getAll("dataset");
  const datasets = await datasetsToOffer(...wanted, ...(fitDraft(wanted[0], goal).read()?.datasets ?? []));
  const found = wanted.filter((id) => datasets.some((dataset) => dataset.id === id));
  if (signal.aborted) return null;
  if (!origin && found.length < wanted.length) throw Object.assign(new Error("There is no such dataset."), { status: 404 });

  // The dataset of the last visit, unless there has been an upload since.
  const chosen = found[0] ?? bestFor(origin?.parts.copied, datasets) ?? (before.newest === datasets[0]?.id && before.dataset);
  const dataset = datasets.find(({ id }) => id === chosen) ?? datasets[0];
  const [forms, place] = [new Map(), h("div.stack.loose", !dataset && [uploadForm(signal), samplesCard(signal)])];

  function onDataset(id) {
    const [own, other] = [fitDraft(dataset.id, goal), fitDraft(id, goal)];
    if (own.read()) other.write({ ...own.read(), datasets: [] });
    go(links.fit({ dataset: id, task: goal }));
  }

  // Forms are kept, so that a look at another goal loses nothing.
  function show(name, start) {
    goal = name;
    last.write({ goal, dataset: dataset?.id, newest: datasets[0]?.id });
    if (!dataset) return;
    keepView(links.fit({ dataset: dataset.id, task: goal }));
    if (!forms.has(goal)) forms.set(goal, taskForm(goal, TASKS[goal], { dataset, datasets, models, start, onDataset, signal }));
    fill(place, forms.get(goal).element);
    forms.get(goal).shown();
  }
  const named = query.get("model") && { entries: [["model", query.get("model")]] };
  show(goal, origin ? { ...origin, parts: { ...origin.parts, datasets: found.slice(1) } } : named);

  const goals = [...GOALS].map(([name, texts]) => [name, ...texts]);
  return [
    dataset ? top : heading("New fit", { about: "Choose a goal. It then needs a table to learn from." }),
    found.length < wanted.length && warnings([DELETED]),
    radios("choices", "What to do", goals, goal, show),
    place,
  ];
}
