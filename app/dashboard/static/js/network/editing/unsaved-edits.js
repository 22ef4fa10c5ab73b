// Edits to a version that are not saved yet, and saving them as its model's next version.

import { post, versionPath } from "../../api.js";
import { fill, h } from "../../dom.js";
import { condition } from "../../format.js";
import { go, links } from "../../links.js";
import { draft } from "../../state.js";
import { confirmed, toast } from "../../ui/parts.js";
import { action } from "../../ui/pending.js";
import { readNumbers } from "../evidence/values.js";

/** Three times 33.33% will do. */
const SUM_TOLERANCE = 1.5e-4;

/** NaN unless the text is a percentage from 0 to 100. */
export function shareOf(text) {
  const value = readNumbers(text.replace(/%\s*$/, ""));
  return typeof value === "number" && value >= 0 && value <= 100 ? value / 100 : NaN;
}

/** [state, probability]. A cell that was not typed in keeps all its digits. */
export const sharesOf = ({ p, typed }) => Object.entries(p).map(([state, own]) => [state, Object.hasOwn(typed, state) ? shareOf(typed[state]) : own]);
export const sumOf = (row) => sharesOf(row).reduce((sum, [, share]) => sum + share, 0);
export const sumsToOne = (row) => Math.abs(sumOf(row) - 1) <= SUM_TOLERANCE;

/** Renames come last, since the other changes know nodes by their old names. */
function changesOf(edits) {
  const wrong = edits.find((edit) => edit.typed && !sumsToOne(edit));
  if (wrong) {
    const given = condition(wrong.given);
    const fault = Number.isNaN(sumOf(wrong)) ? "must each be a percentage from 0 to 100" : "must add up to 100%";
    throw new Error(`The probabilities of ${wrong.node}${given && ` for ${given}`} ${fault}.`);
  }
  return [
    ...edits.filter(({ typed }) => typed).map((row) => ({ op: "set_row", node: row.node, given: row.given, p: Object.fromEntries(sharesOf(row)), initial: row.initial })),
    ...edits.filter(({ part }) => part && part !== "name").map(({ node, part, text }) => ({ op: "describe", node, [part]: text || null })),
    ...edits.filter(({ part }) => part === "name").map(({ node, text }) => ({ op: "rename_node", node, to: text })),
  ];
}

/**
 * An edit is a table's row, {node, given, initial, p, typed: texts by state}, or a node's text,
 * {node, part: "name", "title" or "comment", text}. `element` offers to save them, while there are any.
 */
export function unsavedEdits(version, nodeLink, onDiscard) {
  const kept = draft("edits", version.model, version.version, version.created_at);
  const edits = new Map(kept.read());
  const keyOf = ({ node, given, initial, part }) => JSON.stringify([node, given, initial, part]);
  const names = () => [...new Set([...edits.values()].map(({ node }) => node))];
  const said = h("p");

  function changed() {
    kept.write([...edits]);
    element.hidden = !edits.size;
    element.querySelector(".notice.bad")?.remove();
    fill(said, "Unsaved edits to ", names().map((name, at) => [at > 0 && ", ", nodeLink(name)]), ". The graph does not use them yet.");
  }

  async function save() {
    const [sent, from] = [JSON.stringify([...edits]), location.hash.split("?")[0]];
    const saved = await post(`${versionPath(version)}/edit`, { changes: changesOf([...edits.values()]) }, { cpds: false });
    // What was typed in the meantime was not saved, so it stays.
    if (JSON.stringify(kept.read()) === sent) kept.clear();
    toast(`The edits are saved as version ${saved.version}.`);
    if (location.hash.split("?")[0] === from) go(links.version(saved));
  }

  async function discard() {
    if (!(await confirmed("Discard the edits?", "They are not saved in any version.", "Discard them"))) return;
    edits.clear();
    changed();
    onDiscard();
  }

  const buttons = h("div.row", action("Save as a new version", save, { class: "primary small" }), h("button.button.small", { onclick: discard }, "Discard"));
  const element = h("section.stack.edits", { "aria-label": "Unsaved edits" }, said, buttons);
  changed();
  return {
    element,
    touch: (name) => names().includes(name),
    get: (edit) => edits.get(keyOf(edit)),
    /** differs: whether it changes anything. */
    put(edit, differs) {
      if (differs) edits.set(keyOf(edit), edit);
      else edits.delete(keyOf(edit));
      changed();
    },
  };
}
