// What a form remembers, for one goal and one dataset.

import { draft } from "../state.js";

export const fitDraft = (dataset, goal) => draft("fit", dataset, goal);

/** Gives a function from a name to a part of that draft, which is read and written as a draft is. */
export function memoryOf(kept, parts = kept.read() ?? {}) {
  return (name) => ({
    read: () => parts[name],
    write(value) {
      parts[name] = value;
      kept.write(parts);
    },
  });
}

/** Set a control as the user would, so that the form follows and remembers it. */
export function enter(control, value) {
  control.value = value;
  for (const type of ["input", "change"]) control.dispatchEvent(new Event(type, { bubbles: true }));
}

/** Enter in a half-filled row adds that row, and does not start the fit. */
export const onEnter = (work) => (event) => {
  if (event.key !== "Enter") return;
  event.preventDefault();
  work();
};
