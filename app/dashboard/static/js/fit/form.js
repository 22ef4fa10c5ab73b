// One goal's form, for one dataset.

import { post } from "../api.js";
import { datasetOption } from "../datasets/choices.js";
import { Kinds, migrateLocalKinds } from "../datasets/kinds.js";
import { fill, h, refill } from "../dom.js";
import { number } from "../format.js";
import { go, links } from "../links.js";
import { keepFields } from "../state.js";
import { NAME_RULE, clearErrors, field, form, group, nameInput, select, showError, submit } from "../ui/forms.js";
import { warnings } from "../ui/notices.js";
import { card, disclosure } from "../ui/parts.js";
import { searchablePages } from "../ui/tables.js";
import { extraOptions } from "./extra-options.js";
import { commonFields, describesRows } from "./fields/common.js";
import { multiSelect } from "./fields/multi-select.js";
import { placesRows, seriesFields } from "./fields/series.js";
import { GOALS, purposeOf } from "./goals.js";
import { enter, fitDraft, memoryOf } from "./saved-state.js";

const BLAMED = { constant_target: "target", cycle: "graph", unknown_version: "base", no_columns: "kinds", datasets_conflict: "datasets", kinds_conflict: "datasets" };

function nameFor({ name }) {
  const stem = (name ?? "").replace(/\..*/, "").replace(/[^\w-]+/g, "-");
  return stem.replace(/^[^a-z]+|-+$/gi, "").slice(0, 64) || "model";
}

function tableFields({ dataset, datasets, onDataset }, memory) {
  const choice = select(datasets.map(datasetOption), { value: dataset.id, "data-unkept": true, "data-key": "dataset", onchange: () => onDataset(choice.value) });
  const hint = [h("a", { href: links.dataset(dataset.id) }, "See its columns"), " or ", h("a", { href: links.datasets }, "upload another"), "."];
  const more = multiSelect("More rows from", { name: "datasets", hint: "They are fitted as one table. Columns are matched by name." }, memory("datasets"));
  more.offer(datasets.filter(({ id }) => id !== dataset.id).map(datasetOption));
  return {
    element: h("div.fields.broad", field("Dataset", choice, { name: "dataset", hint }), more.element),
    value: () => (more.values().length ? [dataset.id, ...more.values()] : dataset.id),
  };
}

/** entries: a field's name and its value, or a list of them for fields that share a name. */
function enterAll(element, entries) {
  for (const [name, values] of entries) {
    const controls = element.querySelectorAll(`.field[data-field="${CSS.escape(name)}"] > :is(input, select)`);
    [values].flat().forEach((value, at) => {
      const control = controls[at];
      if (control && (!control.options || [...control.options].some((option) => option.value === String(value)))) enter(control, value);
    });
  }
}

/** start: what `prefillFrom` gives. `shown` is to be called whenever the form joins the page. */
export function taskForm(goal, make, given) {
  const { dataset, models, start, signal } = given;
  const memory = memoryOf(fitDraft(dataset.id, goal), start?.parts);
  const kinds = new Kinds(dataset);
  const table = tableFields(given, memory);
  const task = make({ dataset, kinds, models, memory });
  const common = commonFields(dataset, task, memory);
  const series = task.predicts || task.isStatic ? null : seriesFields(dataset, task, useColumns);
  const included = multiSelect("Ignored columns to put back", { name: "include", hint: "For this fit only." }, memory("include"), useColumns);
  const carried = extraOptions(memory("carried"), request);
  const timing = () => series?.values() ?? {};
  const variables = (options = timing()) => dataset.columns.filter((column) => !placesRows(options, column.name));
  const used = (back = included.values()) => variables().filter((column) => kinds.of(column) !== "ignored" || back.includes(column.name));
  const [count, nameHint, columns, notes] = [h("span"), h("span"), h("div", { "data-unkept": true }), h("div.contents")];
  const kindsGroup = group("kinds", h("p.hint", "A corrected kind is saved with the dataset."), columns);
  const name = nameInput(nameFor(dataset));

  function useColumns() {
    included.offer(variables().filter((column) => kinds.of(column) === "ignored" && column.holds !== "nothing").map(({ name }) => [name, name]));
    fill(count, `Columns: ${number(used().length)} of ${number(dataset.columns.length)} in use`);
    for (const part of [task, common]) part.useColumns(used(), "time" in timing());
  }

  function onKind(error) {
    clearErrors(kindsGroup);
    if (error) showError(kindsGroup, error);
    useColumns();
  }

  function showKinds() {
    const kindFields = (some) => h("div.fields.narrow", some.map((c) => field(c.name, kinds.control(c, onKind))));
    refill(columns, searchablePages(dataset.columns, 48, "Find a column", kindFields));
    useColumns();
  }

  function describeName() {
    const known = models.some((each) => each.name === name.value.trim());
    fill(nameHint, known ? "This model exists, so the fit becomes its next version." : NAME_RULE);
  }
  name.addEventListener("input", describeName);
  describeName();

  function request() {
    const shared = { ...common.values(), ...timing() };
    if (shared.validate) shared.validate = { ...shared.validate, ...series?.validation() };
    const own = task.request(shared);
    const all = { model: name.value.trim(), dataset: table.value(), ...shared, ...own };
    if (own.discretize) all.discretize = { ...shared.discretize, ...own.discretize };
    if (task.continues) return all;
    if (included.values().length) all.include = included.values();
    return { ...all, kinds: kinds.asked(variables().filter((c) => !describesRows(shared, c.name))) };
  }

  async function onSubmit() {
    task.check?.();
    const asked = { ...request(), ...carried.values() };
    // The dataset's own corrections may be newer than those which an earlier job copied.
    if (asked.kinds) asked.kinds = { ...uncorrected(asked.kinds), ...request().kinds };
    const { id } = await post("/jobs", asked);
    purposeOf(id).write(task.purpose?.() ?? memory("purpose").read() ?? null);
    if (!signal.aborted) go(links.job(id));
  }
  const uncorrected = (earlier) => Object.fromEntries(Object.entries(earlier ?? {}).filter(([column]) => !Object.hasOwn(dataset.kinds, column)));

  const element = form(
    { onSubmit, codes: BLAMED, look: "stack.loose" },
    notes,
    card({ title: GOALS.get(goal)[0] }, table.element, series?.main, task.main),
    card(
      { title: "Settings" },
      h("div.fields", !task.continues && field("Model name", name, { name: "model", hint: nameHint }), common.main),
      !task.continues && disclosure(count, h("div.fields", included.element), kindsGroup),
      disclosure("More options", h("div.fields", series?.more, task.more, common.more), common.experiments),
      carried.element,
    ),
    h("div", submit("Start the fit", { class: "large" })),
  );
  showKinds();
  keepFields(element, memory("fields"));
  if (start) enterAll(element, start.entries);
  if (start?.request) carried.takeFrom({ ...start.request, kinds: uncorrected(start.request.kinds) });
  // The form is not on the page yet, and a field that is not cannot be scrolled to.
  if (start?.error) setTimeout(() => element.refuse({ ...start.error, message: `The earlier fit failed. ${start.error.detail}` }));
  for (const type of ["change", "click"]) element.addEventListener(type, carried.draw);
  carried.draw();
  return {
    element,
    async shown() {
      const lost = await migrateLocalKinds(dataset);
      if (lost) fill(notes, warnings(lost));
      // Another goal's form may have corrected a kind.
      if (!signal.aborted) showKinds();
    },
  };
}
