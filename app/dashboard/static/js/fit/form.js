// One task's form, for one dataset.

import { post } from "../api.js";
import { Kinds, handOver } from "../datasets/kinds.js";
import { fill, h } from "../dom.js";
import { number } from "../format.js";
import { go, links } from "../links.js";
import { NAME_RULE, field, form, group, nameInput, submit } from "../ui/forms.js";
import { card, disclosure } from "../ui/parts.js";
import { searched } from "../ui/tables.js";
import { commonFields, describesRows } from "./common.js";
import { placesRows, seriesFields } from "./series.js";

const BLAMED = { constant_target: "target", cycle: "graph", unknown_version: "base", no_columns: "kinds" };

function nameFor({ name }) {
  const stem = (name ?? "").replace(/\..*/, "").replace(/[^\w-]+/g, "-");
  return stem.replace(/^[^a-z]+|-+$/gi, "").slice(0, 64) || "model";
}

/** `shown` is to be called whenever the form joins the page. */
export function taskForm({ title, make }, { dataset, models, model }) {
  const kinds = new Kinds(dataset);
  const task = make({ dataset, kinds, models, model });
  const common = commonFields(dataset, task);
  const series = task.predicts ? null : seriesFields(dataset, task, useColumns);
  const timing = () => series?.values() ?? {};
  const variables = (options = timing()) => dataset.columns.filter((column) => !placesRows(options, column.name));
  const used = () => variables().filter((column) => kinds.of(column) !== "ignored");
  const [count, nameHint, columns] = [h("span"), h("span"), h("div")];
  const name = nameInput(model ?? nameFor(dataset));

  function useColumns() {
    fill(count, `Columns: ${number(used().length)} of ${number(dataset.columns.length)} in use`);
    for (const part of [task, common]) part.useColumns(used(), "time" in timing());
  }

  function showKinds() {
    fill(columns, searched(dataset.columns, 48, "Find a column", kindFields));
    useColumns();
  }

  function describeName() {
    const known = models.some((each) => each.name === name.value.trim());
    fill(nameHint, known ? "This model exists, so the fit becomes its next version." : NAME_RULE);
  }
  name.addEventListener("input", describeName);
  describeName();

  async function onSubmit() {
    const shared = { ...common.values(), ...timing() };
    if (shared.validate) shared.validate = { ...shared.validate, ...series?.validation() };
    const own = task.request(shared);
    const request = { model: name.value.trim(), dataset: dataset.id, ...shared, ...own };
    if (own.discretize) request.discretize = { ...shared.discretize, ...own.discretize };
    if (!task.continues) request.kinds = kinds.asked(variables().filter((c) => !describesRows(shared, c.name)));
    go(links.job((await post("/jobs", request)).id));
  }

  const kindFields = (some) => h("div.fields.narrow", some.map((c) => field(c.name, kinds.control(c, useColumns))));
  const element = form(
    { onSubmit, codes: BLAMED, look: "stack.loose" },
    card({ title }, series?.main, task.main),
    card(
      { title: "Settings" },
      h("div.fields", !task.continues && field("Model name", name, { name: "model", hint: nameHint }), common.main),
      !task.continues && disclosure(count, group("kinds", columns)),
      disclosure("More options", h("div.fields", series?.more, task.more, common.more)),
    ),
    h("div", submit("Start the fit", { class: "large" })),
  );
  return {
    element,
    shown() {
      showKinds();
      handOver(dataset).then((moved) => moved && showKinds());
    },
  };
}
