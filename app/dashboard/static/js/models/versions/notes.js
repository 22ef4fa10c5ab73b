// The description and tags of a model or a version.

import { patch } from "../../api.js";
import { h } from "../../dom.js";
import { can } from "../../session.js";
import { draft, keepFields } from "../../state.js";
import { field, form, submit } from "../../ui/forms.js";
import { badge, card, toast } from "../../ui/parts.js";

export const notesOf = ({ description, tags }) => [description && h("p.comment.muted", description), tags.length > 0 && h("p.row.tight.tags", tags.map((tag) => badge(tag)))];

/** subject: as a title says it. Only what was changed is sent, so that another's change to the rest stays. */
export function notesCard(subject, route, notes, onSaved) {
  const title = `About ${subject}`;
  if (!can("write")) return (notes.description || notes.tags.length > 0) && card({ title }, notesOf(notes));
  const unsaved = draft("notes", route, notes.created_at);
  const description = h("textarea", { rows: 3, maxlength: 4000, value: notes.description ?? "" });
  const tags = h("textarea", { rows: 2, value: notes.tags.join("\n") });

  async function onSubmit() {
    const entered = { description: description.value.trim() || null, tags: tags.value.split("\n").map((tag) => tag.trim()).filter(Boolean) };
    const changed = Object.entries(entered).filter(([name, value]) => JSON.stringify(value) !== JSON.stringify(notes[name]));
    if (changed.length) await patch(route, Object.fromEntries(changed));
    notes = entered;
    unsaved.clear();
    toast(`Saved the description and tags of ${subject}.`);
    await onSaved?.();
  }
  const fields = [field("Description", description, { name: "description" }), field("Tags", tags, { name: "tags", hint: "One on each line." })];
  return card({ title }, keepFields(form({ onSubmit }, fields, h("div.row", submit("Save"))), unsaved));
}
