// The one way that warnings are shown: open, beside their figure, until they are dismissed.

import { h } from "../dom.js";
import { number } from "../format.js";
import { draft } from "../state.js";
import { iconButton } from "./parts.js";
import { worded } from "./wording.js";

const MOST_REMEMBERED = 200;

export const failure = (error, ...actions) => h("div.notice.bad", { role: "alert" }, h("p", worded(error)), actions);

/** Those of an answer and of each of its rows, and that its figures were sampled. */
export function warningsOf(answer) {
  const all = [answer, ...(answer?.results ?? [])].flatMap((part) => part?.warnings ?? []);
  const sampled = answer?.method === "likelihood_weighting" && !all.some(({ code }) => code === "sampled");
  const draws = answer?.effective_sample_size ? `, from about ${number(Math.round(answer.effective_sample_size))} draws` : "";
  return sampled ? [...all, { code: "sampled", message: `These figures are sampled${draws}, not exact.` }] : all;
}

/**
 * subject: what they are about, such as a version. One that is dismissed stays so for that subject.
 * Without one, it comes back with the next answer.
 */
export function warnings(list, subject) {
  const dismissed = subject && draft("dismissed", subject);
  const messages = new Map((list ?? []).map((notice) => [notice.message, notice]));
  for (const message of dismissed?.read() ?? []) messages.delete(message);
  if (!messages.size) return null;

  function item(notice) {
    function dismiss() {
      dismissed?.write([...(dismissed.read() ?? []), notice.message].slice(-MOST_REMEMBERED));
      const next = (own.nextElementSibling ?? own.previousElementSibling)?.lastElementChild;
      (next ?? element.closest("main"))?.focus({ preventScroll: true });
      (next ? own : element).remove();
    }
    const own = h("li", h("p", worded(notice)), iconButton("close", "Dismiss this warning", dismiss));
    return own;
  }
  const element = h("ul.notice.warn.warnings", { role: "status", "aria-label": "Warnings" }, [...messages.values()].map(item));
  return element;
}
