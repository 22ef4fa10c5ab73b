// The pieces that pages are made of.

import { h } from "../dom.js";
import { icon } from "./icons.js";

const TOAST_MILLISECONDS = 6000;

export const heading = (title, { above, about, actions } = {}) =>
  h(
    "header.heading",
    h("div", above && h("p.above", above), h("h1", title), about && h("p.muted", about)),
    actions && h("div.row", actions),
  );

export const card = ({ title, about, actions }, ...content) =>
  h(
    "section.card",
    { "aria-label": title },
    h(
      "header",
      h("div", h("h2", title), about && h("p.muted", about)),
      actions && h("div.row", actions),
    ),
    content,
  );

export const badge = (text, tone) => h("span.badge", { class: tone }, text);

export const empty = (title, text, ...actions) =>
  h("div.empty", h("h2", title), h("p", text), actions.length > 0 && h("div.row", actions));

/** items: [label, value, a note]. One without a value is left out. */
export const tiles = (items) =>
  h(
    "dl.tiles",
    items
      .filter((item) => item && item[1] != null)
      .map(([label, value, note]) => h("div", h("dt", label), h("dd", value), note && h("dd.note", note))),
  );

/** items: [label, value]. One without a value is left out. */
export const facts = (items) =>
  h(
    "dl.facts",
    items
      .filter(([, value]) => value != null && value !== false)
      .map(([label, value]) => h("div", h("dt", label), h("dd", value))),
  );

export const disclosure = (title, ...content) =>
  h("details.disclosure", h("summary", title), h("div.stack", content));

/** Only to say that something was done. Warnings and failures stay on the page. */
export function toast(message) {
  const note = h("p.toast", message);
  document.getElementById("toasts").append(note);
  setTimeout(() => note.remove(), TOAST_MILLISECONDS);
}

export const iconButton = (name, label, onclick, attributes) =>
  h(
    "button.button.quiet.square",
    { type: "button", "aria-label": label, title: label, onclick, ...attributes },
    icon(name),
  );

/** Whether the user agreed. */
export function confirmed(question, consequence, verb) {
  const dialog = h(
    "dialog.card",
    { "aria-label": question },
    h("h2", question),
    h("p.muted", consequence),
    h(
      "div.row.end",
      h("button.button", { onclick: () => dialog.close() }, "Keep it"),
      h("button.button.danger", { onclick: () => dialog.close("yes") }, verb),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    }),
  );
}
