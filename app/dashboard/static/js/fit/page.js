import { everything } from "../api.js";
import { datasetOption, datasetsToOffer } from "../datasets/choices.js";
import { uploadForm } from "../datasets/upload.js";
import { fill, h } from "../dom.js";
import { go, links } from "../links.js";
import { can } from "../session.js";
import { keepView } from "../state.js";
import { field, radios, select } from "../ui/forms.js";
import { empty, heading } from "../ui/parts.js";
import { classifierTask } from "./classifier.js";
import { drawnTask } from "./drawn.js";
import { taskForm } from "./form.js";
import { jointTask } from "./joint.js";
import { loadSchemas } from "./options.js";
import { regressorTask } from "./regressor.js";
import { structureTask } from "./structure.js";
import { updateTask } from "./update.js";

const TASKS = new Map([
  ["classifier", { title: "Predict a column", summary: "A classifier that explains its answers.", make: classifierTask }],
  ["regressor", { title: "Predict a number", summary: "Readable curves, with intervals.", make: regressorTask }],
  ["joint", { title: "Model the whole table", summary: "To fill gaps and draw new rows.", make: jointTask }],
  ["structure", { title: "Discover a graph", summary: "Find what depends on what.", make: structureTask }],
  ["graph", { title: "Draw a graph", summary: "Give the edges, and learn the numbers.", make: drawnTask }],
  ["update", { title: "Update a model", summary: "Add new rows to what it has learnt.", make: updateTask }],
]);

export async function fitPage({ query, signal }) {
  const top = heading("New fit", { about: "Each fit makes a new version of a model. Earlier versions stay as they are." });
  if (!can("write")) return [top, empty("This key can only read", "Sign in with a write key to start a fit.")];
  const [datasets, models] = await Promise.all([datasetsToOffer(query.get("dataset")), everything("/models"), loadSchemas()]);
  if (!datasets.length) return [heading("New fit", { about: "A fit needs a table to learn from." }), uploadForm(signal)];

  const dataset = datasets.find(({ id }) => id === query.get("dataset")) ?? datasets[0];
  const view = { dataset: dataset.id, model: query.get("model"), task: TASKS.has(query.get("task")) ? query.get("task") : "classifier" };
  const [forms, place] = [new Map(), h("div")];

  // Forms are kept, so that a look at another task loses nothing.
  function show(task) {
    if (!forms.has(task)) forms.set(task, taskForm(TASKS.get(task), { dataset, models, model: view.model }));
    view.task = task;
    fill(place, forms.get(task).element);
    forms.get(task).shown();
  }
  show(view.task);

  const choice = select(datasets.map(datasetOption), { value: dataset.id, onchange: () => go(links.fit({ ...view, dataset: choice.value })) });
  const hint = [h("a", { href: links.dataset(dataset.id) }, "See its columns"), " or ", h("a", { href: links.datasets }, "upload another"), "."];
  const tasks = [...TASKS].map(([name, { title, summary }]) => [name, title, summary]);
  return [
    top,
    h("div.fields.broad", field("Dataset", choice, { hint })),
    radios("choices", "What to do", tasks, view.task, (task) => [show(task), keepView(links.fit(view))]),
    place,
  ];
}
