// Tables, and two ways to show a long one a page at a time.

import { get } from "../api.js";
import { h, refill } from "../dom.js";
import { number } from "../format.js";
import { iconButton, toast } from "./parts.js";

/** A wide table scrolls by itself, by keyboard too. */
export const scrolling = (table) => h("div.scrolling", { tabindex: 0 }, table);

/** columns: [title, the cell of an item, a class: `number` or `wide-only`]. */
export function table(columns, items) {
  const head = columns.map(([title, , kind]) => h("th", { scope: "col", class: kind }, title));
  const row = (item) => h("tr", columns.map(([, cell, kind]) => h("td", { class: kind }, cell(item))));
  return scrolling(h("table", h("thead", h("tr", head)), h("tbody", items.map(row))));
}

const pager = (text, back, forward) =>
  (back || forward) &&
  h(
    "div.pager",
    h("span.muted", text),
    iconButton("left", "Previous page", back, { disabled: !back, "data-key": "back" }),
    iconButton("right", "Next page", forward, { disabled: !forward, "data-key": "forward" }),
  );

/** Items that are all at hand. `draw` is given one page of them. */
export function paged(items, size, draw) {
  const place = h("div.paged");
  function show(start) {
    const end = Math.min(start + size, items.length);
    refill(
      place,
      draw(items.slice(start, end)),
      pager(
        `${number(start + 1)}–${number(end)} of ${number(items.length)}`,
        start > 0 && (() => show(start - size)),
        end < items.length && (() => show(end)),
      ),
    );
  }
  show(0);
  return place;
}

/** `paged`, with a box that narrows a long list by the items' `name`. */
export function searched(items, size, label, draw) {
  if (items.length <= size) return draw(items);
  const place = h("div", paged(items, size, draw));
  function oninput({ target }) {
    const found = items.filter(({ name }) => name.toLowerCase().includes(target.value.toLowerCase()));
    refill(place, found.length ? paged(found, size, draw) : h("p.muted", "No name matches."));
  }
  const box = h("input.filter", { type: "search", placeholder: label, "aria-label": label, oninput });
  return h("div.stack", box, place);
}

/** One of the API's lists. `refresh` fetches the page that is shown again. */
export async function listed(route, query, draw) {
  const element = h("div.paged");
  let shown = [null];
  async function show(cursors) {
    shown = cursors;
    const { items, next } = await get(route, { ...query, cursor: cursors.at(-1) });
    const content = await draw(items);
    if (shown !== cursors) return;
    const turn = (to) => () => show(to).catch((error) => toast(error.message, "bad"));
    const back = cursors.length > 1 && turn(cursors.slice(0, -1));
    refill(element, content, pager(`Page ${cursors.length}`, back, next && turn([...cursors, next])));
  }
  await show(shown);
  return { element, refresh: () => show(shown) };
}
