// The one way that work is shown as pending, and tried again. `api.js` makes a retry safe.

import { latestOnly } from "../api.js";
import { h, refill } from "../dom.js";
import { failure } from "./notices.js";

const isTransient = ({ status }) => status === 0 || status === 429 || status >= 500;

/**
 * A place for an answer. `show(work)` marks it as busy, and then fills it with what `work` gives or
 * why it failed. `work` is given a signal, which fires when a later one replaces it.
 */
export function answerPlace(...content) {
  const place = h("div.stack.answer", content);
  const latest = latestOnly(async (signal, work) => work(signal));

  place.show = async (work) => {
    place.ariaBusy = "true";
    const again = h("button.button.small", { type: "button", onclick: () => place.show(work) }, "Try again");
    refill(place, await latest(work).catch((error) => failed(error, again)));
    place.ariaBusy = "false";
  };
  place.giveUp = () => {
    latest.giveUp();
    place.ariaBusy = "false";
  };
  return place;
}

function failed(error, again) {
  if (error instanceof TypeError) console.error(error);
  return failure(error, isTransient(error) && again);
}

/** An `answerPlace` that starts on its work at once. */
export function later(work) {
  const place = answerPlace();
  place.show(work);
  return place;
}

/** A button whose work takes time. A failure stays beside it until it is pressed again. */
export function action(label, work, attributes) {
  let shown;
  async function onclick() {
    if (button.ariaBusy === "true") return;
    shown?.remove();
    button.ariaBusy = "true";
    try {
      await work();
    } catch (error) {
      shown = failed(error);
      (button.closest(".heading, .card > header, .scrolling, .menu, .row") ?? button).after(shown);
    }
    button.ariaBusy = "false";
  }
  const button = h("button.button", { type: "button", onclick, ...attributes }, label);
  return button;
}
