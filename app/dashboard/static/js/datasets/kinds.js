// Corrections of a column's kind. A dataset never changes, so they are kept in this browser and
// sent with each fit, whose version records them.

import { packed, unpacked } from "../links.js";
import { select } from "../ui/forms.js";

const KINDS = [
  ["categorical", "Categorical"],
  ["continuous", "Continuous"],
  ["ignored", "Ignored"],
];

export class Kinds {
  #key;
  #corrected;

  constructor(dataset) {
    this.#key = `dagfit.kinds.${dataset.id}`;
    this.load();
  }

  load() {
    this.#corrected = unpacked(localStorage.getItem(this.#key));
  }

  of = (column) => this.#corrected.get(column.name) ?? column.kind;

  /** The corrections of those columns, as a job takes them. */
  asked = (columns) =>
    Object.fromEntries(columns.filter((c) => this.of(c) !== c.kind).map((c) => [c.name, this.of(c)]));

  #set(column, kind) {
    if (kind === column.kind) this.#corrected.delete(column.name);
    else this.#corrected.set(column.name, kind);
    if (this.#corrected.size) localStorage.setItem(this.#key, packed(this.#corrected));
    else localStorage.removeItem(this.#key);
  }

  control(column, onChange) {
    return select(KINDS, {
      value: this.of(column),
      "aria-label": `Kind of ${column.name}`,
      "data-key": `kind ${column.name}`,
      onchange: ({ target }) => {
        this.#set(column, target.value);
        onChange();
      },
    });
  }
}
