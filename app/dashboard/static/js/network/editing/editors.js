// The controls that edit a node in place: the rows of its table, its name and its description.

import { fill, h } from "../../dom.js";
import { condition } from "../../format.js";
import { field } from "../../ui/forms.js";
import { disclosure } from "../../ui/parts.js";
import { shareOf, sharesOf, sumOf, sumsToOne } from "./unsaved-edits.js";

/** Four digits, unless they would show as certain what is not. */
const asTyped = (share) => String(Number((100 * share).toPrecision(share > 0.9999 ? 12 : 4)));

/** A box for each of `states`, and their sum. table: {node, initial}. */
export function editableRow(edits, table, { given, p }, states) {
  let row = edits.get({ ...table, given }) ?? { ...table, given, p, typed: {} };
  let lastTyped;
  const textOf = (state) => (Object.hasOwn(row.typed, state) ? row.typed[state] : asTyped(p[state]));
  const where = condition(given);

  function enter(texts) {
    const typed = Object.entries({ ...row.typed, ...Object.fromEntries(texts) }).filter(([state, text]) => text !== asTyped(p[state]));
    row = { ...row, typed: Object.fromEntries(typed) };
    edits.put(row, typed.length > 0);
    check();
  }

  /** What was typed stays if it can, and the other states share the rest in proportion. */
  function balance() {
    const shares = sharesOf(row);
    const untouched = shares.filter(([state]) => !Object.hasOwn(row.typed, state));
    const others = untouched.length ? untouched : shares.filter(([state]) => state !== lastTyped);
    const theirs = others.reduce((total, [, share]) => total + share, 0);
    const rest = 1 - (sumOf(row) - theirs);
    const [some, from, to] = others.length && rest > -1e-12 ? [others, theirs, Math.max(rest, 0)] : [shares, sumOf(row), 1];
    const [[largest], ...smaller] = some.toSorted(([, a], [, b]) => b - a);
    const texts = smaller.map(([state, share]) => [state, asTyped(from > 0 ? (share * to) / from : to / some.length)]);
    // The largest takes up what rounding leaves over.
    enter([...texts, [largest, asTyped(texts.reduce((left, [, text]) => left - shareOf(text), to))]]);
    boxes.forEach((box, at) => (box.value = textOf(states[at])));
    boxes[0].focus();
  }

  function check() {
    const [total, right] = [sumOf(row), sumsToOne(row)];
    boxes.forEach((box, at) => {
      box.ariaInvalid = String(Number.isNaN(shareOf(textOf(states[at]))));
      box.classList.toggle("changed", Object.hasOwn(row.typed, states[at]));
    });
    const mend = !right && !Number.isNaN(total) && h("button.link", { title: "Make the row add up to 100%", onclick: balance }, "Balance");
    fill(sum, h("span", { class: right ? "muted" : "wrong" }, Number.isNaN(total) ? "Not a percentage" : `${Number((100 * total).toFixed(2))}%`), mend);
  }

  const box = (state) =>
    h("input", { value: textOf(state), inputmode: "decimal", "aria-label": `Percent ${state}${where && ` given ${where}`}`, oninput: ({ target }) => enter([[(lastTyped = state), target.value]]) });
  const [boxes, sum] = [states.map(box), h("td.sum")];
  check();
  return [...boxes.map((each) => h("td.entry", each)), sum];
}

export function textFields(edits, node) {
  function control(tag, part) {
    const [edit, stored] = [{ node: node.name, part }, node[part] ?? ""];
    function oninput({ target }) {
      const text = target.value.trim();
      edits.put({ ...edit, text }, target.value !== stored && text !== stored && (text !== "" || part !== "name"));
    }
    return h(tag, { value: edits.get(edit)?.text ?? stored, placeholder: part === "comment" ? null : node.name, oninput });
  }
  const element = disclosure(
    "Name and description",
    h("div.fields.narrow", field("Name", control("input", "name"), { hint: "Later rows must use it." }), field("Shown as", control("input", "title"))),
    field("Description", control("textarea", "comment")),
  );
  element.open = node.family !== "table" || ["name", "title", "comment"].some((part) => edits.get({ node: node.name, part }));
  return element;
}
