// Corrections of a column's kind. The service keeps them with the dataset, for every later fit.

import { patch, path } from "../api.js";
import { unpacked } from "../links.js";
import { can, needs } from "../session.js";
import { select } from "../ui/forms.js";
import { toast } from "../ui/parts.js";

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
 * Gives whether there were any.
 */
export async function handOver(dataset) {
  const key = `dagfit.kinds.${dataset.id}`;
  if (!can("write") || localStorage.getItem(key) == null) return false;
  for (const [name, kind] of unpacked(localStorage.getItem(key))) {
    try {
      if (!Object.hasOwn(dataset.kinds, name)) await save(dataset, name, kind);
    } catch (error) {
      toast(error.message, "bad");
      if (error.status !== 422) return true;
    }
  }
  localStorage.removeItem(key);
  return true;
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
    try {
      await save(this.#dataset, column.name, kind === column.kind ? null : kind);
    } catch (error) {
      toast(error.message, "bad");
    }
    if (this.#unsaved.get(column.name) === kind) this.#unsaved.delete(column.name);
  }

  /** onChange: is called once the service has taken or refused the change. */
  control(column, onChange) {
    return select(KINDS, {
      value: this.of(column),
      "aria-label": `Kind of ${column.name}`,
      "data-key": `kind ${column.name}`,
      ...needs("write"),
      onchange: async ({ target }) => {
        await this.#set(column, target.value);
        target.value = this.of(column);
        onChange();
      },
    });
  }
}
