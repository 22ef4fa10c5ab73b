// Corrections of a column's kind. The service keeps them with the dataset, for every later fit.

import { patch, path } from "../api.js";
import { unpacked } from "../links.js";
import { can, needs } from "../session.js";
import { select } from "../ui/forms.js";

const KINDS = [
  ["categorical", "Categorical"],
  ["continuous", "Continuous"],
  ["ignored", "Ignored"],
];

/** One change at a time, so that the service's last is the user's last. */
let saving = Promise.resolve();

function save(dataset, name, kind) {
  const saved = saving.then(async () => {
    ({ kinds: dataset.kinds } = await patch(path`/datasets/${dataset.id}`, { kinds: { [name]: kind } }));
  });
  saving = saved.catch(() => {});
  return saved;
}

/**
 * Earlier releases kept corrections in the browser. They move to the service, unless it has its own.
 * Gives null if there were none, and else the refusals.
 */
export async function migrateLocalKinds(dataset) {
  const key = `dagfit.kinds.${dataset.id}`;
  if (!can("write") || localStorage.getItem(key) == null) return null;
  const refusals = [];
  for (const [name, kind] of unpacked(localStorage.getItem(key))) {
    try {
      if (!Object.hasOwn(dataset.kinds, name)) await save(dataset, name, kind);
    } catch (error) {
      refusals.push(error);
      if (error.status !== 422) return refusals;
    }
  }
  localStorage.removeItem(key);
  return refusals;
}

function obstacle({ holds }, kind) {
  if (holds === "nothing" && kind !== "ignored") return "it is empty";
  return holds === "text" && kind === "continuous" ? "it holds text" : null;
}

export class Kinds {
  #dataset;
  #unsaved = new Map();

  constructor(dataset) {
    this.#dataset = dataset;
  }

  of = ({ name, kind }) =>
    this.#unsaved.get(name) ?? (Object.hasOwn(this.#dataset.kinds, name) ? this.#dataset.kinds[name] : kind);

  /** A job takes the saved corrections by itself. These are those of its columns that are still on their way. */
  asked = (columns) => Object.fromEntries(columns.filter((c) => this.#unsaved.has(c.name)).map((c) => [c.name, this.of(c)]));

  async #set(column, kind) {
    this.#unsaved.set(column.name, kind);
    const refusal = await save(this.#dataset, column.name, kind === column.kind ? null : kind).catch((error) => error);
    if (this.#unsaved.get(column.name) === kind) this.#unsaved.delete(column.name);
    return refusal;
  }

  /** onChange: is called once the service has taken the change, or with its refusal. */
  control(column, onChange) {
    const choice = select(KINDS, {
      value: this.of(column),
      "aria-label": `Kind of ${column.name}`,
      "data-key": `kind ${column.name}`,
      ...needs("write"),
      onchange: async ({ target }) => {
        const refusal = await this.#set(column, target.value);
        target.value = this.of(column);
        onChange(refusal);
      },
    });
    for (const option of choice.options) {
      const reason = obstacle(column, option.value);
      if (reason) Object.assign(option, { disabled: true, title: `It cannot be, since ${reason}.` });
    }
    return choice;
  }
}
